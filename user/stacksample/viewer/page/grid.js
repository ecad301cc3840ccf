/* The heat map's squares: time runs down each column, and from one column to the next. */
import { DAY, HOUR, MINUTE, SECOND, zoneOffset } from "./format.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {{from: number, step: number, rows: number, columns: number}} Grid */

/** A square's length, the rows, and the most columns. Every column is a round length of time. */
const SHAPES = [
    [10, 10, 30], [20, 10, 40], [50, 10, 40], [50, 20, 60], [100, 10, 60], [100, 20, 90],
    [200, 25, 90], [500, 20, 90], [SECOND, 10, 40], [SECOND, 30, 90], [2 * SECOND, 30, 90],
    [5 * SECOND, 24, 90], [10 * SECOND, 12, 40], [10 * SECOND, 30, 90], [MINUTE, 10, 60],
    [MINUTE, 15, 100], [MINUTE, 30, 130], [MINUTE, 60, 200], [2 * MINUTE, 60, 200],
    [5 * MINUTE, 72, 200], [10 * MINUTE, 72, 200], [HOUR, 6, 40], [HOUR, 24, 400], [DAY, 28, 400],
];

/**
 * The finest grid that shows `span`, in squares that are whole multiples of `resolution`.
 * @param {Span} span
 * @param {number} resolution
 * @returns {Grid}
 */
export function gridFor(span, resolution) {
    const length = span.to - span.from;
    const [step, rows] = SHAPES.find(([square, height, width]) =>
        square % resolution === 0 && length <= square * height * width) ??
        [Math.ceil(length / 10000 / resolution) * resolution, 50];
    const column = step * rows;
    // Columns start on the local hour, as far as the data's own slices of time allow.
    const shift = Math.round(zoneOffset(span.from) / resolution) * resolution;
    const from = Math.floor((span.from - shift) / column) * column + shift;
    return { from, step, rows, columns: Math.max(1, Math.ceil((span.to - from) / column)) };
}

/** @param {Grid} grid @returns {Span} */
export function spanOf({ from, step, rows, columns }) {
    return { from, to: from + step * rows * columns };
}

/** The length of a strip's buckets: whole multiples of `resolution`, and at most about 300.
 * @param {Span} span @param {number} resolution */
export function usageStep(span, resolution) {
    const least = (span.to - span.from) / 320;
    const unit = Math.max(resolution, DAY);
    return [1, 2, 10, 30, 60, 120, 600, 1800, 3600, 7200, 21600].map((seconds) => seconds * SECOND)
        .find((step) => step >= least && step % resolution === 0) ?? Math.ceil(least / unit) * unit;
}

/**
 * How many milliseconds of each square were recorded.
 * @param {Grid} grid
 * @param {Span[]} recorded
 */
export function coverage(grid, recorded) {
    const covered = new Float64Array(grid.rows * grid.columns);
    for (const { from, to } of recorded) {
        const last = Math.min(covered.length, Math.ceil((to - grid.from) / grid.step));
        for (let i = Math.max(0, Math.floor((from - grid.from) / grid.step)); i < last; i++) {
            const start = grid.from + i * grid.step;
            covered[i] += Math.min(to, start + grid.step) - Math.max(from, start);
        }
    }
    return covered;
}

/** How many milliseconds of `span` were recorded. @param {Span} span @param {Span[]} recorded */
export function recordedTime(span, recorded) {
    return coverage({ from: span.from, step: span.to - span.from, rows: 1, columns: 1 },
        recorded)[0];
}

/** `span`, grown to whole multiples of `step`. @param {Span} span @param {number} step */
export function widened(span, step) {
    return { from: Math.floor(span.from / step) * step, to: Math.ceil(span.to / step) * step };
}
