/* The table of processes. A click on a row, a name or a cgroup narrows the whole page to it. */
import { MODES, formatWeight } from "./amounts.js";
import { byId, make, makeTable } from "./dom.js";
import { SECOND, formatBytes, formatShare, formatSpan } from "./format.js";
import { barCell, headCell } from "./functions.js";

/** @typedef {import("./functions.js").Change} Change */
/** @typedef {import("./source.js").Task} Task */
/** @typedef {import("./source.js").Tasks} Tasks */
/**
 * @typedef {object} TaskColumn
 * @property {string} id
 * @property {string} title
 * @property {string} hint
 * @property {(task: Task) => number} value
 * @property {(value: number) => string} format
 */

const MOST_TASK_ROWS = 200;

/** @param {import("./source.js").Info} info @param {Tasks} tasks @returns {TaskColumn[]} */
function taskColumns(info, { total, usage }) {
    if (!usage) {
        return [{ id: "share", title: "Share", hint: "Of the selection",
            value: (task) => task.weight / (total || 1), format: formatShare }];
    }
    const modes = Object.keys(MODES).filter((mode) => mode in info.units);
    return [
        ...modes.map((mode) => ({ id: mode, title: MODES[mode].title, hint: "In the selection",
            value: (/** @type {Task} */ task) => task.weights[mode] ?? 0,
            format: (/** @type {number} */ weight) => formatWeight(info.units[mode], weight) })),
        { id: "read", title: "Read", hint: "Fetched from a disk",
            value: (task) => task.read, format: formatBytes },
        { id: "written", title: "Written", hint: "To a disk, or to the page cache for it",
            value: (task) => task.written, format: formatBytes },
        { id: "growth", title: "Δ Memory", hint: "Resident memory at the end, less at the start",
            value: (task) => (usage.hasResident ? task.growth : NaN),
            format: (bytes) => `${bytes < 0 ? "−" : "+"}${formatBytes(Math.abs(bytes))}` },
    ];
}

/** @param {Task} task @param {Change} change */
function taskCell(task, change) {
    /** @param {"process" | "cgroup"} filter @param {string} text @param {string} className */
    const link = (filter, text, className, value = text) => {
        const button = make("button", className, text);
        button.title = `Show only ${className === "cgroup" ? task.cgroup : text}`;
        button.dataset.key = `${className} ${task.id}`;
        button.hidden = !text;
        button.onclick = (event) => {
            event.stopPropagation();
            change({ [filter]: value });
        };
        return button;
    };
    const { cgroup, cgroupLabel } = task;
    const command = make("div", "command", task.cmdline);
    command.title = task.cmdline;
    return make("td", "task", make("div", "", link("process", task.comm, "comm"),
        link("process", task.pid ? String(task.pid) : "", "pid"),
        link("cgroup", cgroup === "/" ? "" : cgroupLabel, "cgroup",
            cgroup.includes(cgroupLabel) ? cgroupLabel : cgroup)),
    command);
}

/**
 * @param {import("./source.js").Info} info
 * @param {Tasks} tasks
 * @param {import("./notes.js").Question} question
 * @param {string} by the column to sort by
 * @param {Change} change
 */
export function showProcesses(info, tasks, { filter, range }, by, change) {
    const columns = taskColumns(info, tasks);
    const sorted = [by, filter.mode].map((id) => columns.find((column) => column.id === id))
        .find(Boolean) ?? columns[0];
    const top = tasks.top.slice().sort((a, b) => sorted.value(b) - sorted.value(a));
    const peaks = columns.map(({ id, value }) =>
        (id === "share" ? 1 : Math.max(1, ...top.map((task) => Math.abs(value(task)) || 0))));
    // What shrank most, perhaps by being killed, is last and must not be cut.
    top.splice(MOST_TASK_ROWS / 2, Math.max(0, top.length - MOST_TASK_ROWS));
    const rows = top.map((task) => {
        const cells = columns.map(({ id, value, format }, i) => {
            const amount = value(task);
            const cell = barCell(amount ? format(amount) : amount === 0 ? "0" : "–",
                amount / peaks[i] || 0, id === "growth");
            cell.classList.toggle("muted", !amount);
            if (id === "growth" && task.resident)
                cell.title = `${formatBytes(task.resident)} resident at the end`;
            return cell;
        });
        const row = make("tr", "", ...cells, taskCell(task, change));
        row.onclick = () => change({ process: String(task.pid || task.comm) });
        return row;
    });
    const { usage } = tasks;
    const rest = tasks.count - rows.length;
    const isWider = usage && Math.max(range.from - usage.from, usage.to - range.to) >= SECOND;
    const table = makeTable([
        ...columns.map((column) => headCell(column, sorted.id, () => change({ by: column.id }))),
        make("th", "", info.isRecording ? "Process, PID and cgroup" : "Process"),
    ], rows);
    table.classList.toggle("many", columns.length > 1);
    byId("processes", HTMLElement).replaceChildren(table,
        make("p", "foot", [rest ? `And ${rest.toLocaleString("en")} more.` : "",
            usage?.isPartial ? "This file leaves out the lightest users of disk and memory." : "",
            isWider ? `Disk and memory are for ${formatSpan(usage)}.` : "",
        ].filter(Boolean).join(" ")));
}
