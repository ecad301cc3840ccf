/* Where the page's data comes from: `stacksample serve` here, or the file itself in embedded.js. */
import { spanOf, usageStep, widened } from "./grid.js";
import { Tree, Weights } from "./tree.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./grid.js").Grid} Grid */
/** @typedef {import("./tree.js").Unit} Unit */

/**
 * @typedef {Span & {modes: string[], hertz: number, only: string, host: string, hasUsage: boolean,
 *     hasRequests: boolean}} Run
 */
/** @typedef {{time: number, pid: number, comm: string, resident: number}} Kill */
/**
 * @typedef {object} Info
 * @property {string} title
 * @property {string} mode the one to show first
 * @property {number} step the finest there is
 * @property {number} detailFrom before this, there are only whole minutes
 * @property {boolean} isRecording and not another tool's file, which may lack the next three
 * @property {boolean} hasTimes
 * @property {boolean} hasDates
 * @property {boolean} hasProcesses
 * @property {Record<string, Unit>} units by mode
 * @property {Run[]} spans
 * @property {{time: number, text: string}[]} warnings
 * @property {number} olderWarnings
 * @property {Kill[]} kills newest first
 * @property {number} olderKills
 */
/** @typedef {{mode: string, process: string, cgroup: string}} Filter */
/**
 * @typedef {object} Profile
 * @property {Tree} tree
 * @property {Weights} after the selection's
 * @property {Weights | null} before the baseline's
 * @property {number} lost samples of any mode, in either range
 * @property {number} thinnedTo stacks for each step; 0 if none were left out
 * @property {boolean} [isByRate]
 */

/**
 * @typedef {{id: number, pid: number, comm: string, cmdline: string, cgroup: string,
 *     cgroupLabel: string}} Process
 */
/** In bytes. @typedef {{read: number, written: number, growth: number, resident: number}} Usage */
/**
 * Weights are microseconds, bytes or counts: the filter's mode's, and with usage every mode's.
 * @typedef {Process & Usage & {weight: number, weights: Record<string, number>}} Task
 */
/**
 * @typedef {{count: number, total: number, top: Task[],
 *     usage?: Span & {hasResident: boolean, isPartial?: boolean}}} Tasks
 */
/**
 * It is partial if some processes could not be told apart, and may be missing.
 * @typedef {{from: number, step: number, isPartial?: boolean,
 *     buckets: {read: number, written: number, resident: number | null}[]}} Series
 */

/**
 * Durations are milliseconds, and `time` is when a request ended.
 * @typedef {{label: string, status: string, isError: boolean, isClient: boolean, time: number,
 *     duration: number}} RequestHead
 */
/** @typedef {RequestHead & {id: number, pid: number, comm: string}} Dot */
/** The slowest first. @typedef {{count: number, dots: Dot[], isPartial?: boolean}} Dots */
/** @typedef {RequestHead & {protocol: string, peer: string}} Call */
/**
 * @typedef {{kind: string, duration: number, place: string[],
 *     wakers: {kind: string, pid: number, comm: string, place: string[]}[]}} RequestStack
 */
/**
 * @typedef {Call & {pid: number, tid: number, comm: string, parts: number[], calls: Call[],
 *     callCount: number, callTime: number, stacks: RequestStack[],
 *     tree: import("./tree.js").TreeData, values: Unit & {entries: number[]}}} Explanation
 */
/**
 * With a `span` if they are not of the range that was asked for.
 * @typedef {{count: number, span?: Span, top: {label: string, isClient: boolean, count: number,
 *     errors: number, p50: number, p99: number, most: number}[]}} Labels
 */

/**
 * @typedef {object} Source
 * @property {boolean} isLive
 * @property {() => Promise<Info>} info
 * @property {(filter: Filter, grid: Grid) => Promise<Float64Array>} heat
 * @property {(filter: Filter, range: Span, before: Span | null) => Promise<Profile>} profile
 * @property {(filter: Filter, range: Span) => Promise<Tasks>} processes
 * @property {(filter: Filter, span: Span, resolution: number) => Promise<Series>} usage
 * @property {(filter: Filter, span: Span) => Promise<Dots>} dots
 * @property {(filter: Filter, range: Span, least: number, most: number) => Promise<Dots>} slowest
 * @property {(filter: Filter, range: Span, id: string) => Promise<Explanation | null>} explanation
 * @property {(filter: Filter, range: Span) => Promise<Labels | null>} labels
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

/** A request's own flame graph. @param {Explanation} request @returns {Profile} */
export function profileOfRequest(request) {
    const tree = new Tree(request.tree);
    return { tree, after: weightsOf(tree, request.values), before: null, lost: 0, thinnedTo: 0 };
}

/** @type {Source} */
export const serverSource = {
    isLive: true,

    info: () => askServer("info", {}),

    async heat(filter, grid) {
        const { step } = grid;
        return Float64Array.from(await askServer("heat", { ...filter, ...spanOf(grid), step }));
    },

    async profile(filter, range, before) {
        const other = before && { beforeFrom: before.from, beforeTo: before.to };
        const data = await askServer("profile", { ...filter, ...range, ...other });
        const tree = new Tree(data.tree);
        return { tree, after: weightsOf(tree, data.after), lost: data.lost, thinnedTo: 0,
            before: before && weightsOf(tree, data.before) };
    },

    processes: (filter, range) => askServer("processes", { ...filter, ...range }),

    async usage(filter, span, resolution) {
        const step = usageStep(span, resolution);
        const { from, to } = widened(span, step);
        return { from, step, buckets: await askServer("usage", { ...filter, from, to, step }) };
    },

    dots: (filter, span) => askServer("dots", { ...filter, ...span }),

    slowest: (filter, range, least, most) => askServer("slowest", { ...filter, ...range,
        leastNs: Math.round(least * 1e6), mostNs: Math.round(Math.min(most, 1e12) * 1e6) }),

    explanation: (filter, range, id) => askServer("explanation", { ...filter, ...range, id }),

    labels: (filter, range) => askServer("labels", { ...filter, ...range }),
};
