/* Answers the page's questions from the data that html.c wrote into it. */
import { weightOfOne } from "./amounts.js";
import { passes, sumUsage, usageSeries } from "./embedded_usage.js";
import { recordedTime } from "./grid.js";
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
 * @property {import("./source.js").Process[]} processes
 * @property {Record<string, Slices & import("./tree.js").Unit>} layers by mode
 * @property {import("./embedded_usage.js").UsageData} usage
 * @property {{count: number, dots: (import("./source.js").Dot &
 *     {cgroup: string, explanation: import("./source.js").Explanation})[]}} requests
 * @property {import("./source.js").Labels} [labels]
 */

const MOST_LISTED = 200;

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
        const isNamed = data.processes.map((task) => passes(task, { mode, process, cgroup }));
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
        const one = weightOfOne(this.data.layers[filter.mode]);
        this.scan(filter, { from, to: from + step * squares.length }, (weight, _n, _t, time) => {
            squares[Math.floor((time - from) / step)] += weight * one;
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
        const { info, layers, processes } = this.data;
        const hasUsage = recordedTime(range, info.spans.filter((run) => run.hasUsage));
        /** @type {Map<number, import("./source.js").Task>} */
        const tasks = new Map();
        /** @param {import("./source.js").Process} process */
        const taskOf = (process) => {
            const task = tasks.get(process.id) ??
                { ...process, weight: 0, weights: {}, read: 0, written: 0, growth: 0, resident: 0 };
            tasks.set(process.id, task);
            return task;
        };
        for (const mode of hasUsage ? Object.keys(layers) : [filter.mode]) {
            const sums = new Float64Array(processes.length);
            this.scan({ ...filter, mode }, range, (weight, _node, number) => {
                sums[number] += weight;
            });
            sums.forEach((sum, number) => {
                if (sum)
                    taskOf(processes[number]).weights[mode] = sum * weightOfOne(layers[mode]);
            });
        }
        const usage = hasUsage ? sumUsage(this.data.usage, filter, range) : undefined;
        for (const [process, sum] of usage?.sums ?? []) {
            if (process)
                Object.assign(taskOf(process), sum);
        }
        const top = Array.from(tasks.values(),
            (task) => ({ ...task, weight: task.weights[filter.mode] ?? 0 }));
        top.sort((a, b) => b.weight - a.weight || b.resident - a.resident || a.id - b.id);
        const total = top.reduce((sum, task) => sum + task.weight, 0);
        return { count: top.length, total, top, usage };
    }

    /** @param {Filter} filter @param {Span} span */
    async usage(filter, span) {
        return usageSeries(this.data.usage, filter, span);
    }

    /** @param {Filter} filter @param {Span} span */
    async dots(filter, { from, to }) {
        const { requests } = this.data;
        const dots = requests.dots.filter(
            (dot) => dot.time >= from && dot.time < to && passes(dot, filter));
        return { count: dots.length, dots, isPartial: requests.count > requests.dots.length };
    }

    /** @param {Filter} filter @param {Span} range @param {number} least @param {number} most */
    async slowest(filter, range, least, most) {
        const found = await this.dots(filter, range);
        const dots = found.dots.filter(({ duration }) => duration >= least && duration <= most);
        return { ...found, count: dots.length, dots: dots.slice(0, MOST_LISTED) };
    }

    /** @param {Filter} _filter @param {Span} _range @param {string} id */
    async explanation(_filter, _range, id) {
        return this.data.requests.dots.find((dot) => dot.id === Number(id))?.explanation ?? null;
    }

    /** @param {Filter} _filter @param {Span} range */
    async labels(_filter, range) {
        const { labels, info: { spans } } = this.data;
        const span = { from: spans[0].from, to: Math.max(...spans.map((run) => run.to)) };
        const isAll = range.from <= span.from && range.to >= span.to;
        return labels ? { ...labels, span: isAll ? undefined : span } : null;
    }
}
