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
 * @property {Span | null} before its baseline, which may be earlier or later
 * @property {string} shares whether a comparison is of shares, and not of rates
 * @property {string} fn the function to highlight
 * @property {string} search
 * @property {string} zoom the frame that fills the graph, as Tree.pathKey() names it
 * @property {string} flip
 * @property {string} scripts whether stacks with a script in them lose their native frames
 * @property {string} kernel "1" or "0": whether the table lists kernel functions
 * @property {string} sort a column, with "-" before it for the reverse order
 * @property {string} tab
 * @property {string} by the column that the processes are sorted by
 * @property {string} slow the least and the most milliseconds of the requests to list
 * @property {string} request the one that is explained
 */

const LATEST_TIME = 8e12;

/** @param {string | null} text */
function parseSpan(text) {
    const [from, to] = /^(\d+)-(\d+)$/.exec(text ?? "")?.slice(1).map(Number) ?? [0, 0];
    return from < to && to < LATEST_TIME ? { from, to } : null;
}

/** A state's `slow`. @param {string} text */
export function parseDurations(text) {
    const [least, most] = text.split("-").map(Number);
    return least >= 0 && least < 1e9 && most > least ?
        { least, most: most < 1e9 ? most : Infinity } : { least: 0, most: Infinity };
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
        shares: text("shares"),
        fn: text("fn"),
        search: text("search"),
        zoom: text("zoom"),
        flip: text("flip"),
        scripts: text("scripts"),
        kernel: text("kernel"),
        sort: text("sort"),
        tab: text("tab"),
        by: text("by"),
        slow: text("slow"),
        request: /^\d{1,16}$/.test(text("request")) ? text("request") : "",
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
