/* The list of slow requests, the table of all requests, and one request's explanation. */
import { byId, make, makeTable } from "./dom.js";
import { counted, formatClock, formatDay, formatDuration, formatSpan } from "./format.js";
import { nameRequest } from "./scatter.js";
import { parseDurations } from "./state.js";

/** @typedef {import("./functions.js").Change} Change */
/** @typedef {import("./source.js").Explanation} Explanation */

/** As enum request_part. */
const PARTS = [["cpu", "on CPU"], ["queue", "waiting for a CPU"], ["disk", "waiting for the disk"],
    ["asleep", "asleep"], ["shared", "serving other connections"], ["handed", "between threads"]];
/** @type {Record<string, string>} */
const WAKERS = { timer: "a timer", disk: "the disk", network: "the network",
    interrupt: "an interrupt", outside: "a thread outside the namespace" };

/** Lighter stacks are only in the graph. */
const LEAST_PART = 0.05;

/** @param {{label: string, isClient: boolean}} request */
function labelOf({ label, isClient }) {
    return [make("span", "", label), ...(isClient ? [make("small", "", "sent")] : [])];
}

/** @param {import("./source.js").Dots} found @param {import("./state.js").State} state
 * @param {Change} change */
export function showSlowRequests({ count, dots, isPartial }, state, change) {
    const rows = dots.map((dot) => {
        const button = make("button", "name", ...labelOf(dot));
        const row = make("tr", "", make("td", "share", formatDuration(dot.duration)),
            make("td", "when muted", formatClock(dot.time, 100)),
            make("td", dot.isError ? "status failed" : "status", dot.status || "none"),
            make("td", "", button));
        row.cells[0].style.setProperty("--share", `${100 * dot.duration / dots[0].duration}%`);
        button.title = `${nameRequest(dot)}\n${formatDay(dot.time)}, ${dot.comm} (${dot.pid})`;
        button.dataset.key = String(dot.id);
        row.onclick = () => change({ request: button.dataset.key, zoom: "" });
        return row;
    });
    const { least, most } = parseDurations(state.slow);
    const bounds = [least && `at least ${formatDuration(least)}`,
        most < Infinity && `at most ${formatDuration(most)}`].filter(Boolean).join(" and ");
    const foot = `${dots.length < count ? `The slowest ${dots.length} of ` : ""}` +
        `${counted(count, "slow request")}${bounds && ` that took ${bounds}`}.` +
        (isPartial ? " This file holds only some of the recording's." : "");
    byId("slow", HTMLElement).replaceChildren(
        makeTable([make("th", "share", "Duration"), make("th", "when", "Ended"),
            make("th", "status", "Status"), make("th", "", "Request")], rows),
        make("p", "foot", foot));
}

/** @param {import("./source.js").Labels | null} labels @param {boolean} isFiltered */
export function showLabels(labels, isFiltered) {
    const rows = (labels?.top ?? []).map((sum) => {
        const name = make("div", "name", ...labelOf(sum));
        name.title = sum.label;
        return make("tr", "", make("td", "share", sum.count.toLocaleString("en")),
            make("td", sum.errors ? "share failed" : "share", sum.errors.toLocaleString("en")),
            ...[sum.p50, sum.p99, sum.most].map((ms) => make("td", "share", formatDuration(ms))),
            make("td", "", name));
    });
    const notes = !labels ? ["A file that was saved with filters does not have these."] : [
        labels.count > rows.length ? `And ${labels.count - rows.length} more.` : "",
        labels.count ? "All that were answered, the most time first." : "None in this range.",
        isFiltered ? "These are of all processes." : "",
        labels.span ? `This file has them only for ${formatSpan(labels.span)} as a whole.` : "",
    ];
    byId("labels", HTMLElement).replaceChildren(
        makeTable([...["Count", "Errors", "p50", "p99", "Max"].map(
            (title) => make("th", "share", title)), make("th", "", "Request")], rows),
        make("p", "foot", notes.join(" ").trim()));
}

/** @param {import("./source.js").RequestStack} stack */
function describeStack({ kind, place, wakers }) {
    /** @param {string[]} names */
    const within = (names) => (names.length ? [" in ", make("code", "", names.join(" › "))] : []);
    return [kind === "cpu" ? "on CPU" : "waiting", ...within(place),
        ...wakers.flatMap((waker, i) => [i ? ", itself woken by " : ", woken by ",
            WAKERS[waker.kind] ?? `${waker.comm} (${waker.pid})`,
            ...within(waker.place.slice(-1))])];
}

/** Its calls and its heaviest stacks, the longest first. @param {Explanation} request */
function causesOf({ duration: whole, calls, callCount, callTime, stacks }) {
    /** @type {{duration: number, words: (string | Node)[]}[]} */
    const causes = stacks.filter((stack, i) => !i || stack.duration >= LEAST_PART * whole)
        .map((stack) => ({ ...stack, words: describeStack(stack) }));
    for (const call of calls) {
        causes.push({ duration: call.duration, words: [`${call.protocol} `,
            make("code", call.isError ? "failed" : "", nameRequest(call)),
            call.peer && ` at ${call.peer}`] });
    }
    if (callCount > calls.length) {
        causes.push({ duration: calls.reduce((rest, call) => rest - call.duration, callTime),
            words: [`${counted(callCount - calls.length, "other request")} that it made`] });
    }
    return causes.sort((a, b) => b.duration - a.duration).map(({ duration, words }) =>
        make("li", "", make("b", "", formatDuration(Math.max(0, duration))),
            make("span", "", ...words)));
}

/** @param {Explanation | null} request @param {boolean} isWanted @param {Change} change */
export function showExplanation(request, isWanted, change) {
    const box = byId("explanation", HTMLElement);
    const close = make("button", "tool", "Close");
    close.title = "Back to the selection (Esc)";
    close.onclick = () => change({ request: "", zoom: "" });
    box.hidden = !isWanted;
    if (!request) {
        box.replaceChildren(make("div", "bar", "That request is not in this recording any more.",
            make("span", "spring"), close));
        return;
    }
    const parts = PARTS.map(([name, title], i) => ({ name, title, ms: request.parts[i] }))
        .filter(({ ms }) => ms);
    const split = make("div", "split", ...parts.map(({ name, ms }) => {
        const piece = make("i", `part-${name}`);
        piece.style.flexGrow = String(1000 * ms / request.duration);
        return piece;
    }));
    const title = make("code", request.isError ? "failed" : "", nameRequest(request));
    const peer = request.peer && `${request.isClient ? "to" : "from"} ${request.peer}`;
    title.title = nameRequest(request);
    box.replaceChildren(
        make("div", "bar", make("h2", "", formatDuration(request.duration), " ", title), close),
        make("p", "muted", [`${request.comm} (${request.pid}), thread ${request.tid}`, peer,
            `ended ${formatDay(request.time)} ${formatClock(request.time, 1)}`]
            .filter(Boolean).join(" · ")),
        split,
        make("div", "key parts", ...parts.map((part) => make("span", "",
            make("i", `part-${part.name}`), `${formatDuration(part.ms)} ${part.title}`))),
        make("ul", "", ...causesOf(request)));
    // On a small screen it lies below the list.
    if (box.getBoundingClientRect().top > innerHeight - 100)
        box.scrollIntoView({ block: "nearest" });
}
