/* Weights as text, in whatever a mode measures: time, bytes, or what another tool counted. */
import { counted, formatBytes, formatChange, formatDuration, formatNumber, formatShare }
    from "./format.js";

/** @typedef {import("./source.js").Info} Info */
/** @typedef {import("./source.js").Profile} Profile */
/** @typedef {import("./tree.js").Unit} Unit */
/** @typedef {import("./tree.js").Weights} Weights */

/** For each mode: its title, what its colour counts, and what follows an amount of it. */
export const MODES = /** @type {Record<string, {title: string, rate: string, of: string}>} */ ({
    cpu: { title: "On CPU", rate: "CPUs busy", of: "on CPU" },
    stall: { title: "Stalled", rate: "threads stalled", of: "stalled" },
    offcpu: { title: "Off CPU", rate: "threads waiting", of: "off CPU" },
    wall: { title: "Wall clock", rate: "threads", of: "of thread time" },
    faults: { title: "New pages", rate: "", of: "of new pages" },
    memory: { title: "Memory held", rate: "", of: "held" },
});

/** Another tool's measure keeps its own name. @param {Info} info @param {string} mode */
export function wordsOf(info, mode) {
    const { unit, measure } = info.units[mode];
    if (unit === "count")
        return { title: measure || "Counts", rate: "", of: "" };
    return measure ? { ...MODES[mode], title: measure, of: `of ${measure}` } : MODES[mode];
}

/** @param {Unit} unit @param {number} weight in microseconds, bytes or counts */
export function formatWeight({ unit, measure }, weight) {
    if (unit === "count")
        return `${formatNumber(weight)} ${measure || (weight === 1 ? "count" : "counts")}`;
    return unit === "bytes" ? formatBytes(weight) : formatDuration(weight / 1000);
}

/** What one of a profile's values is in microseconds, bytes or counts. @param {Unit} unit */
export function weightOfOne({ unit, unitNs }) {
    return unit === "time" ? unitNs / 1000 : 1;
}

/** "1.2 s, 119 samples". @param {Weights} weights @param {number} value */
export function formatAmount({ unit }, value, of = "") {
    const amount = `${formatWeight(unit, value * weightOfOne(unit))} ${of}`.trim();
    return unit.isSamples ? `${amount}, ${counted(Math.round(value), "sample")}` : amount;
}

/** What to multiply values by for their rate: one busy thread is 1, and the rest is by the second.
 * @param {Unit} unit @param {number} recordedMs */
export function rateScale(unit, recordedMs) {
    return recordedMs && (unit.unit === "time" ? unit.unitNs / 1e6 : 1000) / recordedMs;
}

/** A value that was multiplied by its weights' scale. @param {Profile} profile
 * @param {number} level */
export function formatLevel({ after, isByRate }, level, isChange = false) {
    if (!isByRate || after.unit.unit === "time")
        return isChange ? formatChange(level) : formatShare(level);
    const size = Math.abs(level);
    const sign = !isChange || !level ? "" : level < 0 ? "−" : "+";
    return `${sign}${after.unit.unit === "bytes" ? formatBytes(size) : formatNumber(size)}/s`;
}
