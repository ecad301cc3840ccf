/* The time axis, which the heat maps, the strips and the scatter share. */
import { snap, themed } from "./canvas.js";
import { DAY, clock, formatClock, formatDay, zoneOffset } from "./format.js";

/** @typedef {import("./grid.js").Grid} Grid */

export const PLOT_LEFT = 58;
const PLOT_RIGHT = 2;

/** @param {Grid} grid @param {number} width the canvas's @param {number} column */
export function columnX(grid, width, column) {
    return snap(PLOT_LEFT + column * (width - PLOT_LEFT - PLOT_RIGHT) / grid.columns);
}

/** With its fraction. @param {Grid} grid @param {number} width @param {number} x */
export function columnAt(grid, width, x) {
    return (x - PLOT_LEFT) / (width - PLOT_LEFT - PLOT_RIGHT) * grid.columns;
}

/** Whether marks this far apart fall on times that people would choose. @param {number} ms */
function isRound(ms) {
    const unit = [1000, 60000, 3600000, DAY].find((size) => ms <= size);
    return unit ? unit % ms === 0 : ms % DAY === 0;
}

/**
 * Also leaves the context set for other labels.
 * @param {CanvasRenderingContext2D} context
 * @param {Grid} grid
 * @param {number} width
 * @param {number} y
 */
export function paintTimeAxis(context, grid, width, y) {
    const { from, step, rows, columns } = grid;
    const length = step * rows;
    context.font = `11px ${themed("sans")}`;
    context.fillStyle = themed("muted");
    context.textAlign = "left";
    const every = [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 24, 30, 48, 60, 96, 120].find((count) =>
        columnX(grid, width, count) - PLOT_LEFT >= 76 &&
        (length >= DAY || isRound(count * length))) ?? columns;
    const period = every * length;
    for (let column = 0; column < columns; column++) {
        const time = from + column * length;
        const local = time - zoneOffset(time);
        if (local % period >= length)
            continue;
        const isDay = !clock.isElapsed && local % DAY < length;
        const text = isDay ? formatDay(time) : formatClock(time, period);
        const x = columnX(grid, width, column);
        context.fillRect(x, y, 1, 4);
        if (x + context.measureText(text).width < width - 3)
            context.fillText(text, x + 3, y + 11);
    }
}

/** What shows where nothing was recorded.
 * @param {CanvasRenderingContext2D} context
 * @param {number} right @param {number} top @param {number} height */
export function paintHatching(context, right, top, height) {
    context.save();
    context.beginPath();
    context.rect(PLOT_LEFT, top, right - PLOT_LEFT, height);
    context.clip();
    context.beginPath();
    for (let x = PLOT_LEFT; x < right + height; x += 6) {
        context.moveTo(x, top);
        context.lineTo(x - height, top + height);
    }
    context.strokeStyle = themed("hatch");
    context.stroke();
    context.restore();
}
