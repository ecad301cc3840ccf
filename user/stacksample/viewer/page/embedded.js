/* Answers the page's questions from the data that html.c wrote into it. */
import { Tree, Weights } from "./tree.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./source.js").Filter} Filter */
/**
 * @typedef {object} Slices
 * @property {number} thinnedTo
 * @property {number[]} starts the first entry of each slice of time, and the end of the last
 * @property {number[]} entries a process, a node and a weight, in turn
 */
/**
 * @typedef {object} PageData
 * @property {import("./source.js").Info} info
 * @property {number} from when the first slice starts
 * @property {[number, number][]} losses when a slice starts, and how many samples it lost
 * @property {import("./tree.js").TreeData} tree
 * @property {import("./source.js").Task[]} processes
 * @property {Record<string, Slices & import("./tree.js").Unit>} layers by mode
 */

const MOST_TASKS = 200;

export class EmbeddedSource {
    /** @param {PageData} data */
    constructor(data) {
        this.isLive = false;
        this.data = data;
        this.tree = new Tree(data.tree);
    }

    /**
     * Visits the entries that pass the filter, in the slices that start within `span`.
     * @param {Filter} filter
     * @param {Span} span
     * @param {(weight: number, node: number, task: number, time: number) => void} visit
     */
    scan({ mode, process, cgroup }, span, visit) {
        const { data, tree } = this;
        const { starts, entries } = data.layers[mode];
        const isPid = /^\d+$/.test(process);
        const inCgroup = data.processes.map((task) => task.cgroup.includes(cgroup));
        const isNamed = data.processes.map(
            (task) => !process || (isPid ? task.pid === Number(process) : task.comm === process));
        // A name may also be a thread's, whose stacks are one run of nodes.
        let thread = 1;
        while (thread < tree.size && (isPid || tree.names[tree.frame[thread]] !== process))
            thread = tree.end[thread];
        const threadEnd = tree.end[thread] ?? 0;

        const [first, end] = [span.from, span.to].map((time) => Math.max(0,
            Math.min(starts.length - 1, Math.ceil((time - data.from) / data.info.step))));
        for (let slice = first; slice < end; slice++) {
            const time = data.from + slice * data.info.step;
            for (let i = 3 * starts[slice]; i < 3 * starts[slice + 1]; i += 3) {
                const task = entries[i];
                const node = entries[i + 1];
                if (inCgroup[task] && (isNamed[task] || (node >= thread && node < threadEnd)))
                    visit(entries[i + 2], node, task, time);
            }
        }
    }

    async info() {
        return this.data.info;
    }

    /** @param {Filter} filter @param {import("./grid.js").Grid} grid */
    async heat(filter, { from, step, rows, columns }) {
        const squares = new Float64Array(rows * columns);
        const unitUs = this.data.layers[filter.mode].unitNs / 1000;
        this.scan(filter, { from, to: from + step * squares.length }, (weight, _n, _t, time) => {
            squares[Math.floor((time - from) / step)] += weight * unitUs;
        });
        return squares;
    }

    /** @param {Filter} filter @param {Span} range @param {Span | null} before */
    async profile(filter, range, before) {
        const layer = this.data.layers[filter.mode];
        /** @param {Span} span */
        const weigh = (span) => {
            const self = new Float64Array(this.tree.size);
            this.scan(filter, span, (weight, node) => {
                self[node] += weight;
            });
            return new Weights(this.tree, self, layer);
        };
        const lost = this.data.losses
            .filter(([time]) => [range, before].some(
                (span) => span && time >= span.from && time < span.to))
            .reduce((sum, [, count]) => sum + count, 0);
        return { tree: this.tree, after: weigh(range), before: before && weigh(before), lost,
            thinnedTo: layer.thinnedTo };
    }

    /** @param {Filter} filter @param {Span} range */
    async processes(filter, range) {
        const unitUs = this.data.layers[filter.mode].unitNs / 1000;
        const all = this.data.processes.map((task) => ({ ...task, weight: 0 }));
        this.scan(filter, range, (weight, _node, task) => {
            all[task].weight += weight * unitUs;
        });
        const seen = all.filter((task) => task.weight).sort((a, b) => b.weight - a.weight);
        const total = seen.reduce((sum, task) => sum + task.weight, 0);
        return { count: seen.length, total, top: seen.slice(0, MOST_TASKS) };
    }
}
