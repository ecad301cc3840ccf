/* Starts the page, and connects its buttons and keys. */
import { App, TABS, showError } from "./app.js";
import { byId } from "./dom.js";
import { EmbeddedSource } from "./embedded.js";
import { clock } from "./format.js";
import { serverSource } from "./source.js";
import { parseState } from "./state.js";

const THEME_KEY = "stacksample-theme";

/** Some browsers refuse storage to a file. The theme then lasts only until a reload. */
function themeStorage() {
    try {
        return localStorage;
    } catch {
        return null;
    }
}

/** A choice is kept only while it differs from the system's. @param {App} app */
function connectTheme(app) {
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const { dataset } = document.documentElement;
    const usual = () => (prefersDark.matches ? "dark" : "light");
    const apply = (theme = themeStorage()?.getItem(THEME_KEY) ?? usual()) => {
        dataset.theme = theme;
        app.timeline.paint();
        app.graph.draw();
    };
    prefersDark.onchange = () => apply();
    byId("theme", HTMLElement).onclick = () => {
        const theme = dataset.theme === "dark" ? "light" : "dark";
        apply(theme);
        if (theme === usual())
            themeStorage()?.removeItem(THEME_KEY);
        else
            themeStorage()?.setItem(THEME_KEY, theme);
    };
    apply();
}

/** @param {App} app */
function connectControls(app) {
    /** @type {Record<string, () => void>} */
    const actions = {
        "zoom-in": () => app.zoomIn(),
        "zoom-out": () => app.zoomOut(),
        "compare": () => app.toggleCompare(),
        "clear": () => {
            app.isPickingOther = false;
            app.change({ range: null, before: null, slow: "", request: "" });
        },
        "download": () => app.download(),
        "flip": () => app.change({ flip: app.state.flip ? "" : "1" }),
        "scripts": () => app.change({ scripts: app.state.scripts ? "" : "1", zoom: "" }),
        "kernel": () => app.change({ kernel: app.listsKernel() ? "0" : "1" }),
        "unzoom": () => app.change({ zoom: "" }),
        "swap": () => app.swap(),
        "by-rate": () => app.change({ shares: "" }),
        "by-share": () => app.change({ shares: "1" }),
        "show-help": () => byId("help", HTMLDialogElement).showModal(),
        "close-help": () => byId("help", HTMLDialogElement).close(),
    };
    for (const [id, action] of Object.entries(actions))
        byId(id, HTMLElement).onclick = action;
    for (const tab of TABS)
        byId(`tab-${tab}`, HTMLElement).onclick = () => app.change({ tab });
    for (const button of byId("periods", HTMLElement).querySelectorAll("button"))
        button.onclick = () => app.change({ last: button.value, view: null });

    for (const name of ["process", "cgroup"]) {
        const input = byId(name, HTMLInputElement);
        input.onchange = () => app.change({ [name]: input.value.trim() });
        input.oninput = () => input.value || app.change({ [name]: "" });
    }
    const search = byId("search", HTMLInputElement);
    search.oninput = () => app.change({ search: search.value, fn: "" }, false);
}

/** Up and down move between the rows of a table. @param {KeyboardEvent} event */
function moveInTable(event) {
    const row = event.target instanceof Element ? event.target.closest("tbody tr") : null;
    const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
    next?.querySelector("button")?.focus();
    return Boolean(row);
}

/** @param {App} app @param {KeyboardEvent} event @returns {boolean} whether the key was ours */
function onPageKey(app, event) {
    /** @type {Record<string, string>} */
    const focused = { "/": "#search", "h": ".map.active canvas", "g": "#graph",
        "t": ".list:not([hidden]) tbody button" };
    const button = Array.from(document.querySelectorAll("button")).find(
        (candidate) => candidate.getAttribute("aria-keyshortcuts") === event.key);
    const modes = app.modes();
    if (event.key === "ArrowUp" || event.key === "ArrowDown")
        return moveInTable(event);
    if (button)
        button.click();
    else if (event.key in focused)
        /** @type {HTMLElement | null} */ (document.querySelector(focused[event.key]))?.focus();
    else if (event.key === "m" && modes.length)
        app.change({ mode: modes[(modes.indexOf(app.mode()) + 1) % modes.length], zoom: "" });
    else if (event.key === "Escape")
        app.escape();
    else
        return false;
    return true;
}

/** @param {App} app */
function connectKeys(app) {
    addEventListener("keydown", (event) => {
        if (event.ctrlKey || event.metaKey || event.altKey || byId("help", HTMLDialogElement).open)
            return;
        if (!(event.target instanceof HTMLInputElement && event.target.type === "search")) {
            if (onPageKey(app, event))
                event.preventDefault();
        } else if (event.key === "Enter" || (event.key === "Escape" && !event.target.value)) {
            event.target.blur();
        }
    });
}

async function startPage() {
    const embedded = document.getElementById("data");
    if (!embedded && location.protocol === "file:")
        throw new Error("This file has no data. Write it with `stacksample report -o FILE.html`.");
    const source = embedded ?
        new EmbeddedSource(JSON.parse(embedded.textContent ?? "")) : serverSource;
    embedded?.remove();

    const app = new App(source, await source.info());
    clock.isElapsed = !app.info.hasDates;
    connectTheme(app);
    connectControls(app);
    connectKeys(app);
    addEventListener("popstate", () => {
        Object.assign(app.state, parseState(location.hash));
        app.update();
    });
    app.showHeader();
    await app.update();
    if (source.isLive && app.info.isRecording)
        await app.follow();
}

startPage().catch((error) => {
    showError(error instanceof SyntaxError ? "This file is cut short. Write it again." : error);
    document.body.setAttribute("aria-busy", "false");
});
