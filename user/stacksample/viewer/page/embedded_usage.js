/* A saved page's disks and memory, from the slices that page_usage.c wrote into it. */
import { usageStep } from "./grid.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./source.js").Filter} Filter */
/** @typedef {import("./source.js").Process} Process */
/**
 * An entry is five numbers: a process, or -1 for all the lightest; bytes read; bytes written; and
 * KiB resident at the slice's start and at its end.
 * @typedef {object} UsageData
 * @property {number} from
 * @property {number} step
 * @property {{hasResident: boolean, entries: number[]}[]} slices
 * @property {Process[]} processes
 */

/** @param {{pid: number, comm: string, cgroup?: string}} task @param {Filter} filter */
export function passes(task, { process, cgroup }) {
    const isNamed = /^\d+$/.test(process) ? task.pid === Number(process) : task.comm === process;
    return (task.cgroup ?? "").includes(cgroup) && (!process || isNamed);
}

/**
 * The sums of each process that passes, over the slices that `span` touches.
 * @param {UsageData} data @param {Filter} filter @param {Span} span
 */
export function sumUsage({ from, step, slices, processes }, filter, span) {
    const first = Math.max(0, Math.floor((span.from - from) / step));
    const end = Math.max(first, Math.min(slices.length, Math.ceil((span.to - from) / step)));
    /** @type {Map<Process | undefined, import("./source.js").Usage>} */
    const sums = new Map();
    const touched = slices.slice(first, end);
    const last = touched.filter((slice) => slice.hasResident).at(-1);
    let isPartial = false;
    for (const slice of touched) {
        for (let i = 0; i < slice.entries.length; i += 5) {
            const [number, read, written, before, after] = slice.entries.slice(i, i + 5);
            const task = processes[number];
            isPartial ||= !task;
            if (task ? !passes(task, filter) : filter.process || filter.cgroup)
                continue;
            const sum = sums.get(task) ?? { read: 0, written: 0, growth: 0, resident: 0 };
            sum.read += read;
            sum.written += written;
            sum.growth += 1024 * (after - before);
            sum.resident = slice === last ? 1024 * after : 0;
            sums.set(task, sum);
        }
    }
    return { sums, isPartial, hasResident: Boolean(last),
        from: from + first * step, to: from + end * step };
}

/** @param {UsageData} data @param {Filter} filter @param {Span} span
 * @returns {import("./source.js").Series} */
export function usageSeries(data, filter, span) {
    const step = usageStep(span, data.step);
    const from = Math.floor(span.from / step) * step;
    const buckets = Array.from({ length: Math.ceil((span.to - from) / step) }, (_, i) => {
        const { sums, hasResident } =
            sumUsage(data, filter, { from: from + i * step, to: from + (i + 1) * step });
        const [read, written, resident] = /** @type {const} */ (["read", "written", "resident"])
            .map((name) => [...sums.values()].reduce((total, sum) => total + sum[name], 0));
        return { read, written, resident: hasResident ? resident : null };
    });
    const isFiltered = Boolean(filter.process || filter.cgroup);
    return { from, step, buckets, isPartial: isFiltered && sumUsage(data, filter, span).isPartial };
}
