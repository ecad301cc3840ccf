/* Everything that the user has chosen. It lives in the URL's fragment, so a view can be shared. */

/** @typedef {import("./format.js").Span} Span */
/**
 * @typedef {object} State
 * @property {string} mode
 * @property {string} process a PID or a name
 * @property {string} cgroup
 * @property {string} last the heat map shows this many seconds up to the end, if there is no `view`
 * @property {Span | null} view what the heat map shows; everything by default
 * @property {Span | null} range the selection; the whole view by default
 * @property {Span | null} before the range to compare it with
 * @property {string} fn the function to highlight
 * @property {string} search
 * @property {string} zoom the frame that fills the graph, as Tree.pathKey() names it
 * @property {string} flip
 * @property {string} kernel "1" or "0": whether the table lists kernel functions
 * @property {string} sort a column, with "-" before it for the reverse order
 * @property {string} tab
 */

const LATEST_TIME = 8e12;

/** @param {string | null} text */
function parseSpan(text) {
    const [from, to] = /^(\d+)-(\d+)$/.exec(text ?? "")?.slice(1).map(Number) ?? [0, 0];
    return from < to && to < LATEST_TIME ? { from, to } : null;
}

/** What cannot be understood is left at its default. @param {string} fragment @returns {State} */
export function parseState(fragment) {
    const values = new URLSearchParams(fragment.replace(/^#/, ""));
    /** @param {string} name */
    const text = (name) => values.get(name) ?? "";
    return {
        mode: text("mode"),
        process: text("process"),
        cgroup: text("cgroup"),
        last: /^[1-9]\d{0,8}$/.test(text("last")) ? text("last") : "",
        view: parseSpan(values.get("view")),
        range: parseSpan(values.get("range")),
        before: parseSpan(values.get("before")),
        fn: text("fn"),
        search: text("search"),
        zoom: text("zoom"),
        flip: text("flip"),
        kernel: text("kernel"),
        sort: text("sort"),
        tab: text("tab"),
    };
}

/** @param {State} state */
export function formatState(state) {
    const values = new URLSearchParams();
    for (const [name, value] of Object.entries(state)) {
        if (value)
            values.set(name, typeof value === "string" ? value : `${value.from}-${value.to}`);
    }
    return `#${values}`;
}
