/* What the user must know before believing the figures, and what to do when there are none. */
import { byId, make } from "./dom.js";
import { MINUTE, SECOND, counted, formatClock, formatDay, formatDuration, formatSpan }
    from "./format.js";
import { formatAmount } from "./functions.js";
import { recordedTime } from "./grid.js";
import { MODES } from "./heatmap.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./source.js").Info} Info */
/**
 * What a profile was asked for.
 * @typedef {{filter: import("./source.js").Filter, range: Span, before: Span | null}} Question
 */

/** @param {Info} info @param {string} mode */
export function runsOf(info, mode) {
    return info.spans.filter((run) => run.modes.includes(mode));
}

/** @param {Info} info */
export function showWarnings({ warnings, olderWarnings }) {
    byId("warnings", HTMLElement).hidden = !warnings.length;
    const count = counted(warnings.length + olderWarnings, "warning");
    byId("warning-count", HTMLElement).textContent =
        `${count} while recording${warnings.length > 1 ? ". The last" : ""}: ` +
        `${warnings.at(-1)?.text}`;
    const items = warnings.map(({ time, text }) =>
        make("li", "", make("time", "", `${formatDay(time)} ${formatClock(time, MINUTE)}`), text));
    byId("warning-list", HTMLElement).replaceChildren(...items.reverse());
}

/** @param {Info} info @param {Question} question @param {import("./source.js").Profile} profile */
function caveats(info, { filter, range, before }, profile) {
    const ranges = before ? [before, range] : [range];
    const runs = runsOf(info, filter.mode).filter(
        (run) => ranges.some(({ from, to }) => run.to > from && run.from < to));
    const rates = [...new Set(runs.map((run) => run.hertz))].sort((a, b) => a - b);
    const notes = [];
    for (const span of ranges) {
        const [length, recorded] = [span.to - span.from, recordedTime(span, runs)];
        if (recorded && length - recorded > Math.max(2 * SECOND, length / 100))
            notes.push(`Only ${formatDuration(recorded)} of ${formatDuration(length)} recorded`);
    }
    if (rates.length > 1)
        notes.push(`Runs at ${rates.join(" and ")} Hz are weighted by time`);
    for (const only of new Set(runs.map((run) => run.only).filter(Boolean))) {
        const isAll = runs.every((run) => run.only === only);
        notes.push(`${isAll ? "Recorded" : "Partly recorded"} with ${only} frames only`);
    }
    if (profile.lost)
        notes.push(`${counted(profile.lost, "sample")} lost`);
    if (profile.thinnedTo) {
        notes.push(`Thinned to ${profile.thinnedTo} stacks per ${formatDuration(info.step)} to ` +
            "fit one file: small shares are estimates");
    }
    return notes;
}

/** @param {Info} info @param {Question} question */
function whyEmpty(info, { filter, range }) {
    if (!recordedTime(range, runsOf(info, filter.mode))) {
        return ["Nothing was recorded in this range.",
            "The recorder was not running in this mode. Drag over squares that are not hatched."];
    }
    if (filter.process || filter.cgroup) {
        return ["No samples match the filters.",
            "Clear them, or pick from the Processes tab. A process is a PID or a whole name."];
    }
    return [`No thread was ${MODES[filter.mode].time.replace("of thread time", "alive")} here.`,
        "Drag over coloured squares, or try another mode."];
}

/** @param {Info} info @param {Question} question @param {import("./source.js").Profile} profile */
export function showSummary(info, question, profile) {
    const { time } = MODES[question.filter.mode];
    /** @param {string} name @param {Span} span @param {import("./tree.js").Weights} weights */
    const part = (name, span, weights) => make("span", `range ${name.toLowerCase()}`,
        make("i", "", name), make("b", "", formatSpan(span)),
        make("span", "muted", formatAmount(weights, weights.sum).replace(/,\s|$/, ` ${time}$&`)));
    const parts = question.before && profile.before ?
        [part("Before", question.before, profile.before),
            part("After", question.range, profile.after)] :
        [part("", question.range, profile.after)];
    byId("summary", HTMLElement).replaceChildren(...parts,
        ...caveats(info, question, profile).map((note) => make("span", "caveat", note)));

    const [what, remedy] = whyEmpty(info, question);
    const empty = byId("empty", HTMLElement);
    empty.hidden = Boolean(profile.after.sum || profile.before?.sum);
    empty.replaceChildren(make("b", "", what), make("p", "", remedy));
}
