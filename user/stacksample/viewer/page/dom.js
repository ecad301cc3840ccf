/* Building the page's elements. Strings always become text, never markup. */

/**
 * The element with this id, which the page is known to have.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
    const found = document.getElementById(id);
    if (!(found instanceof type))
        throw new Error(`the page has no #${id}`);
    return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
    const element = document.createElement(tag);
    if (className)
        element.className = className;
    element.append(...children);
    return element;
}

/** @param {HTMLElement[]} heads @param {HTMLElement[]} rows */
export function makeTable(heads, rows) {
    return make("table", "", make("thead", "", make("tr", "", ...heads)),
        make("tbody", "", ...rows));
}

/**
 * Runs `rebuild`, and gives the focus to whatever has taken the focused element's `data-key`.
 * @param {() => void} rebuild
 */
export function keepingFocus(rebuild) {
    const focused = document.activeElement;
    const key = focused?.getAttribute("data-key");
    const area = focused?.closest("[id]");
    rebuild();
    if (!key || focused?.isConnected)
        return;
    const buttons = Array.from(area?.querySelectorAll("button") ?? []);
    (buttons.find((button) => button.dataset.key === key) ?? buttons[0])
        ?.focus({ preventScroll: true });
}
