/* What the user must know before believing the figures, and what to do when there are none. */
import { formatAmount, wordsOf } from "./amounts.js";
import { byId, make } from "./dom.js";
import { MINUTE, SECOND, counted, formatClock, formatDay, formatDuration, formatSpan }
    from "./format.js";
import { recordedTime } from "./grid.js";
import { describeKill } from "./strips.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./source.js").Info} Info */
/**
 * What a profile was asked for.
 * @typedef {{filter: import("./source.js").Filter, range: Span, before: Span | null}} Question
 */

const MOST_KILL_NOTES = 2;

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
        if (before && !recorded)
            notes.push(`Nothing was recorded in the ${span === before ? "baseline" : "selection"}`);
        else if (recorded && length - recorded > Math.max(2 * SECOND, length / 100))
            notes.push(`Only ${formatDuration(recorded)} of ${formatDuration(length)} recorded`);
    }
    if (rates.length > 1 && info.units[filter.mode].unit === "time")
        notes.push(`Runs at ${rates.join(" and ")} Hz are weighted by time`);
    for (const only of new Set(runs.map((run) => run.only).filter(Boolean))) {
        const isAll = runs.every((run) => run.only === only);
        notes.push(`${isAll ? "Recorded" : "Partly recorded"} with ${only} frames only`);
    }
    if (profile.lost)
        notes.push(`${counted(profile.lost, "sample")} lost${info.isRecording ? "" : " in all"}`);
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
    const { of } = wordsOf(info, filter.mode);
    if (!info.hasTimes)
        return ["This file has no samples.", ""];
    return [info.units[filter.mode].unit === "time" && !of.startsWith("of ") ?
        `No thread was ${of} here.` : "There are no samples here.",
    "Drag over coloured squares, or try another mode."];
}

/** A click on one narrows the page to its victim.
 * @param {Info} info @param {Span} range @param {import("./functions.js").Change} change */
function killNotes({ kills, olderKills }, range, change) {
    const found = kills.filter(({ time }) => time >= range.from && time < range.to);
    const notes = found.slice(0, MOST_KILL_NOTES).map((kill) => {
        const button = make("button", "caveat alarm",
            `Out of memory at ${formatClock(kill.time, SECOND)}: ${describeKill(kill)}`);
        button.title = `${formatDay(kill.time)}. Show only this process`;
        button.onclick = () => change({ process: String(kill.pid) });
        return button;
    });
    const rest = found.length - notes.length;
    const mayLack = olderKills && range.from < kills[kills.length - 1].time;
    if (!rest && !mayLack)
        return notes;
    return [...notes, make("span", "caveat alarm", rest ?
        `${mayLack ? "At least " : ""}${rest} more killed` : "Kills this old are not shown")];
}

/**
 * @param {Info} info
 * @param {Question} question
 * @param {import("./source.js").Profile} profile
 * @param {import("./functions.js").Change} change
 */
export function showSummary(info, question, profile, change) {
    const { of } = wordsOf(info, question.filter.mode);
    /** @param {string} name @param {Span} span @param {import("./tree.js").Weights} weights */
    const part = (name, span, weights) => make("span", `range ${name.toLowerCase()}`,
        make("i", "", name), make("b", "", info.hasTimes ? formatSpan(span) : ""),
        make("span", "muted", formatAmount(weights, weights.sum, of)));
    const parts = question.before && profile.before ?
        [part("Selection", question.range, profile.after),
            part("Baseline", question.before, profile.before)] :
        [part("", question.range, profile.after)];
    byId("summary", HTMLElement).replaceChildren(...parts,
        ...caveats(info, question, profile).map((note) => make("span", "caveat", note)),
        ...killNotes(info, question.range, change));
}

/**
 * Says why the graph is empty, if it is.
 * @param {Info} info
 * @param {Question | null} question nothing for a request's graph
 * @param {import("./source.js").Profile} profile
 */
export function showEmpty(info, question, profile) {
    const [what, remedy] = question ? whyEmpty(info, question) :
        ["This request has no stacks.", "No sample or long wait fell within it."];
    const empty = byId("empty", HTMLElement);
    empty.hidden = Boolean(profile.after.sum || profile.before?.sum);
    empty.replaceChildren(make("b", "", what), make("p", "", remedy));
}
