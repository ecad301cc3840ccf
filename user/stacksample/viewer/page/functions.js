/* The table of top functions, and the figures of whatever is highlighted. */
import { formatAmount, formatLevel } from "./amounts.js";
import { byId, make, makeTable } from "./dom.js";
import { formatShare } from "./format.js";
import { KIND } from "./tree.js";

/** @typedef {import("./source.js").Profile} Profile */
/** @typedef {import("./state.js").State} State */
/** @typedef {import("./tree.js").Tree} Tree */
/** @typedef {import("./tree.js").Weights} Weights */
/** @typedef {(change: Partial<State>) => void} Change */
/** @typedef {{id: string, title: string, hint: string, value: (frame: number) => number}} Column */

const MOST_ROWS = 100;
const MOST_CALLERS = 4;
const KIND_TAGS = ["", "kernel", "JIT", "inlined", "", "thread", ""];

/** @param {Tree} tree @param {number} frame */
function tagOf({ kinds, runtimes }, frame) {
    return (kinds[frame] === KIND.jit && runtimes[frame]) || KIND_TAGS[kinds[frame]];
}

/** The functions with `text` in their names, in any case.
 * @param {Tree} tree @param {string} text */
function framesFound(tree, text) {
    const lower = text.toLowerCase();
    return tree.markFunctions((frame) => tree.names[frame].toLowerCase().includes(lower));
}

/** The frames to highlight, if any. @param {Tree} tree @param {State} state */
export function markedFrames(tree, { fn, search }) {
    if (!fn)
        return search ? framesFound(tree, search) : null;
    return tree.markFunctions((frame) => tree.names[frame] === fn);
}

/** "9.03%", or in a comparison "19.05% to 9.03%".
 * @param {Profile} profile @param {(weights: Weights) => number} weightIn */
function formatShares(profile, weightIn) {
    const { before, after } = profile;
    return (before ? [before, after] : [after])
        .map((weights) => formatLevel(profile, weights.level(weightIn(weights)))).join(" to ");
}

/** The lines of a frame's tooltip. @param {Profile} profile @param {number} node */
export function describeNode(profile, node) {
    const { tree, after, before } = profile;
    const frame = tree.frame[node];
    /** @param {string} title @param {(weights: Weights) => number} weightIn */
    const line = (title, weightIn) => `${title} ${formatShares(profile, weightIn)}` +
        (before ? "" : ` (${formatAmount(after, weightIn(after))})`);
    const origin = [node ? tagOf(tree, frame) : "", tree.modules[frame]];
    return [tree.label(frame), line("Total", (weights) => weights.total[node]),
        line("Self", (weights) => weights.self[node]),
        origin.filter((part) => part && part !== "[kernel]").join(" · ")].filter(Boolean);
}

/** Self first, then total. @param {Profile} profile @param {boolean} listsKernel
 * @returns {Column[]} */
function columnsOf({ after, before }, listsKernel) {
    /** @param {Weights} weights @param {Float64Array} sums @returns {Column["value"]} */
    const shares = (weights, sums) => (frame) => weights.level(sums[frame]);
    /** @param {Weights} weights */
    const self = (weights) =>
        shares(weights, listsKernel ? weights.frameSelf : weights.frameSelfWithKernel());
    /** @param {Weights} weights */
    const total = (weights) => shares(weights, weights.frameTotal);
    if (!before) {
        return [
            { id: "self", title: "Self", hint: "In the function itself", value: self(after) },
            { id: "total", title: "Total", hint: "With all that it calls", value: total(after) },
        ];
    }
    const [now, then] = [self(after), self(before)];
    return [
        { id: "self", title: "Δ Self", hint: "The selection's self, less the baseline's",
            value: (frame) => now(frame) - then(frame) },
        { id: "total", title: "Δ Total", hint: "The same, with all that it calls",
            value: (frame) => total(after)(frame) - total(before)(frame) },
        { id: "before", title: "Baseline", hint: "Self in the baseline", value: then },
        { id: "after", title: "Selection", hint: "Self in the selection", value: now },
    ];
}

/** A figure with a bar behind it. @param {string} text @param {number} share the bar's length */
export function barCell(text, share, isChange = false) {
    const cell = make("td", "share", text);
    cell.style.setProperty("--share", `${Math.abs(share) * 100}%`);
    if (isChange)
        cell.classList.add(share < 0 ? "less" : "more");
    return cell;
}

/** @param {Tree} tree @param {number} frame @param {State} state @param {Change} change */
function functionButton(tree, frame, state, change) {
    const name = tree.names[frame];
    const tag = tagOf(tree, frame);
    const button = make("button", "name", make("span", "", tree.label(frame)));
    if (tag && frame)
        button.append(make("small", "", tag));
    button.title = [tree.label(frame), tree.modules[frame]].join("\n").trim();
    button.dataset.key = name;
    button.disabled = tree.kinds[frame] === KIND.thread;
    button.onclick = () => change({ fn: name === state.fn ? "" : name });
    return button;
}

/** @param {{id: string, title: string, hint: string}} column @param {string} sort
 * @param {(sort: string) => void} onSort */
export function headCell({ id, title, hint }, sort, onSort) {
    const button = make("button", "", title);
    const cell = make("th", id === "name" ? "" : "share", button);
    button.title = hint;
    button.dataset.key = `sort ${id}`;
    button.onclick = () => onSort(sort === id ? `-${id}` : id);
    const isAscending = (sort === id) === (id === "name");
    if (sort.replace(/^-/, "") === id)
        cell.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    return cell;
}

/** @param {Profile} profile @param {State} state @param {Column[]} columns @param {string} sort */
function sortedFrames({ tree, after, before }, state, columns, sort) {
    const found = framesFound(tree, state.search);
    const frames = Array.from(tree.names.keys()).filter((frame) => found[frame] &&
        (after.frameTotal[frame] || before?.frameTotal[frame]));
    const column = columns.find(({ id }) => id === sort.replace(/^-/, ""));
    const [values, totals] = [column ?? columns[0], columns[1]].map(
        ({ value }) => Float64Array.from(tree.names, (_, frame) => Math.abs(value(frame))));
    /** @param {number} a @param {number} b */
    const byName = (a, b) => (tree.names[a] < tree.names[b] ? -1 : 1);
    // Of a rise and a fall of one size, the rise is what the user is looking for.
    /** @param {number} a @param {number} b */
    const bySize = (a, b) => values[b] - values[a] || totals[b] - totals[a] ||
        columns[0].value(b) - columns[0].value(a) || byName(a, b);
    frames.sort(column ? bySize : byName);
    return sort.startsWith("-") ? frames.reverse() : frames;
}

/** @param {Profile} profile @param {State} state @param {boolean} listsKernel
 * @param {Change} change */
export function showFunctions(profile, state, listsKernel, change) {
    const columns = columnsOf(profile, listsKernel);
    const heads = [...columns, { id: "name", title: "Function", hint: "By name" }];
    const sort = heads.some(({ id }) => id === state.sort.replace(/^-/, "")) ? state.sort : "self";
    const frames = sortedFrames(profile, state, columns, sort).filter((frame) => listsKernel ||
        state.search || profile.tree.kinds[frame] !== KIND.kernel || columns[0].value(frame));
    const { after, before } = profile;
    const whole = Math.max(after.level(after.sum), before?.level(before.sum) ?? 0);
    const rows = frames.slice(0, MOST_ROWS).map((frame) => {
        const button = functionButton(profile.tree, frame, state, change);
        const cells = columns.map(({ title, value }) => {
            const [level, isChange] = [value(frame), title.startsWith("Δ")];
            return barCell(formatLevel(profile, level, isChange), level / whole, isChange);
        });
        for (const cell of cells)
            cell.onclick = () => button.click();
        return make("tr", "", ...cells, make("td", "", button));
    });
    const rest = frames.length - rows.length;
    const foot = rest ? `and ${rest.toLocaleString("en")} more: search to find one` :
        !rows.length && profile.after.sum && state.search ? "No function has such a name." : "";
    byId("functions", HTMLElement).replaceChildren(
        makeTable(heads.map((head) => headCell(head, sort, (id) => change({ sort: id }))), rows),
        make("p", "foot", foot));
}

/** Marks the row that has this key. @param {string} list @param {string} name */
export function showChosen(list, name) {
    for (const row of byId(list, HTMLElement).querySelectorAll("tbody tr")) {
        const button = row.querySelector("button");
        if (row.classList.contains("chosen") !== (button?.dataset.key === name))
            button?.setAttribute("aria-pressed", String(row.classList.toggle("chosen")));
    }
}

/** @param {Profile} profile */
function explainColours({ after, isByRate }) {
    const scale = !isByRate ? "Shares of each range" :
        after.unit.unit === "time" ? "Time per second; 100% is one thread" : "Per second";
    return `${scale}. Red is above the baseline, blue below. Widths are the mean of the two.`;
}

/** The share of what is highlighted, and who calls it.
 * @param {Profile} profile @param {Uint8Array | null} marked
 * @param {State} state @param {Change} change */
export function showMatch(profile, marked, state, change) {
    const bar = byId("match", HTMLElement);
    const { tree, after, before } = profile;
    if (!marked) {
        bar.replaceChildren(make("span", "muted", before ? explainColours(profile) :
            "Click a frame to zoom in. Pick a function in the table to see who calls it."));
        return;
    }
    const { weight, callers } = after.match(marked);
    const shares = formatShares(profile,
        (weights) => (weights === after ? weight : weights.match(marked).weight));
    const chip = make("button", "chip", make("mark", "", state.fn || `“${state.search}”`));
    chip.title = "Clear the highlight (Esc)";
    chip.onclick = () => change({ fn: "", search: "" });
    bar.replaceChildren(chip, make("b", "", shares),
        make("span", "muted", callers.size ? "called by" : "not in this range"));
    const heaviest = [...callers].sort((a, b) => b[1] - a[1]).slice(0, MOST_CALLERS);
    for (const [frame, part] of heaviest) {
        bar.append(make("span", "caller", functionButton(tree, frame, state, change),
            make("span", "muted", formatShare(part / weight))));
    }
    if (callers.size > heaviest.length)
        bar.append(make("span", "muted", `and ${callers.size - heaviest.length} more`));
}
