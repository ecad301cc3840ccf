/* The table of processes. A click on a name, a PID or a cgroup filters by it. */
import { byId, make } from "./dom.js";
import { shareCell } from "./functions.js";

/** @typedef {import("./functions.js").Change} Change */

/** @param {import("./source.js").Tasks} tasks @param {Change} change */
export function showProcesses({ count, total, top }, change) {
    const rows = top.map((task, row) => {
        /** @param {"process" | "cgroup"} filter @param {string} text @param {string} className */
        const link = (filter, text, className) => {
            const button = make("button", className, text);
            button.title = `Show only ${text}`;
            button.dataset.key = `${className} ${row}`;
            button.hidden = !text;
            button.onclick = () => change({ [filter]: text });
            return button;
        };
        const command = make("div", "command", task.cmdline);
        command.title = task.cmdline;
        return make("tr", "", shareCell(task.weight / (total || 1)), make("td", "task",
            make("div", "", link("process", task.comm, "comm"),
                link("process", String(task.pid), "pid"), link("cgroup", task.cgroup, "cgroup")),
            command));
    });
    const head = make("tr", "", make("th", "share", "Share"),
        make("th", "", "Process, PID and cgroup"));
    const rest = count - rows.length;
    byId("processes", HTMLElement).replaceChildren(
        make("table", "", make("thead", "", head), make("tbody", "", ...rows)),
        make("p", "foot", rest ? `and ${rest.toLocaleString("en")} more` : ""));
}
