/* Where the page's data comes from: `stacksample serve` here, or the file itself in embedded.js. */
import { Tree, Weights } from "./tree.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./grid.js").Grid} Grid */
/** @typedef {import("./tree.js").Unit} Unit */

/** @typedef {Span & {modes: string[], hertz: number, only: string, host: string}} Run */
/**
 * @typedef {object} Info
 * @property {string} title
 * @property {string} mode the one to show first
 * @property {number} step the finest there is
 * @property {number} detailFrom before this, there are only whole minutes
 * @property {Run[]} spans
 * @property {{time: number, text: string}[]} warnings
 * @property {number} olderWarnings
 */
/** @typedef {{mode: string, process: string, cgroup: string}} Filter */
/**
 * @typedef {object} Profile
 * @property {Tree} tree
 * @property {Weights} after
 * @property {Weights | null} before
 * @property {number} lost samples of any mode, in either range
 * @property {number} thinnedTo stacks for each step; 0 if none were left out
 */
/** @typedef {{pid: number, comm: string, cmdline: string, cgroup: string, weight: number}} Task */
/** Weights are in microseconds. @typedef {{count: number, total: number, top: Task[]}} Tasks */
/**
 * @typedef {object} Source
 * @property {boolean} isLive
 * @property {() => Promise<Info>} info
 * @property {(filter: Filter, grid: Grid) => Promise<Float64Array>} heat
 * @property {(filter: Filter, range: Span, before: Span | null) => Promise<Profile>} profile
 * @property {(filter: Filter, range: Span) => Promise<Tasks>} processes
 */

/** @param {string} question @param {Record<string, string | number>} parameters */
async function askServer(question, parameters) {
    const query = new URLSearchParams(
        Object.entries(parameters).map(([name, value]) => [name, String(value)]));
    const response = await fetch(`${question}?${query}`).catch(() => {
        throw new Error("The server does not answer. Run `stacksample serve` again, and open the " +
            "address that it prints.");
    });
    if (!response.ok)
        throw new Error(`The server says: ${await response.text()}`);
    return response.json();
}

/** @param {Tree} tree @param {Unit & {entries: number[]}} data a node and a weight, in turn */
function weightsOf(tree, data) {
    const self = new Float64Array(tree.size);
    for (let i = 0; i < data.entries.length; i += 2)
        self[data.entries[i]] += data.entries[i + 1];
    return new Weights(tree, self, data);
}

/** @type {Source} */
export const serverSource = {
    isLive: true,

    info: () => askServer("info", {}),

    async heat(filter, { from, step, rows, columns }) {
        const to = from + step * rows * columns;
        return Float64Array.from(await askServer("heat", { ...filter, from, to, step }));
    },

    async profile(filter, range, before) {
        const other = before && { beforeFrom: before.from, beforeTo: before.to };
        const data = await askServer("profile", { ...filter, ...range, ...other });
        const tree = new Tree(data.tree);
        return { tree, after: weightsOf(tree, data.after), lost: data.lost, thinnedTo: 0,
            before: before && weightsOf(tree, data.before) };
    },

    processes: (filter, range) => askServer("processes", { ...filter, ...range }),
};
