/* The disk's throughput, and resident memory with the kills for want of it. */
import { themed } from "./canvas.js";
import { make } from "./dom.js";
import { SECOND, formatBytes, formatClock, formatSpan } from "./format.js";
import { recordedTime, spanOf } from "./grid.js";
import { Lane } from "./lane.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./lane.js").Spot} Spot */
/** @typedef {import("./source.js").Kill} Kill */
/** @typedef {import("./source.js").Series} Series */
/** `column` is the one to sort the processes by.
 * @typedef {(span: Span, isOther: boolean, column: string) => void} OnSelect */

const STRIP_HEIGHT = 44;
/** Without a floor, a few stray writes would fill the strip. */
const LEAST_DISK_RATE = 1 << 20;
const KILL_REACH = 6;

/** @param {Kill} kill */
export function describeKill({ comm, pid, resident }) {
    return `${comm} (${pid}) was killed, holding ${formatBytes(resident)}`;
}

class Strip extends Lane {
    /** @param {string} name @param {string} title @param {OnSelect} onSelect */
    constructor(name, title, onSelect) {
        super(name, title, STRIP_HEIGHT, STRIP_HEIGHT + 2);
        this.onSelect = onSelect;
        /** @type {Series} */
        this.series = { from: 0, step: 1, buckets: [] };
        /** @type {Kill[]} */
        this.kills = [];
    }

    /** @param {import("./grid.js").Grid} grid @param {Series} series
     * @param {Span[]} recorded @param {Kill[]} kills */
    show(grid, series, recorded, kills) {
        const { from, to } = spanOf(grid);
        Object.assign(this, { grid, series, recorded });
        this.note.textContent = series.isPartial ? " (at least)" : "";
        this.kills = kills.filter(({ time }) => time >= from && time < to);
        this.paint();
    }

    /** Each bucket with its time. */
    bars() {
        const { from, step, buckets } = this.series;
        return buckets.map(
            (bucket, i) => ({ ...bucket, from: from + i * step, to: from + (i + 1) * step }));
    }

    /** The whole buckets between two spots. @param {Spot} end @param {Spot | null} start */
    picked(end, start) {
        const { from, step } = this.series;
        const [first, last] = [end.time, (start ?? end).time]
            .map((time) => Math.floor((time - from) / step)).sort((a, b) => a - b);
        return { span: { from: from + first * step, to: from + (last + 1) * step },
            buckets: this.series.buckets.slice(Math.max(0, first), Math.max(0, last + 1)),
            previous: this.series.buckets[first - 1] };
    }

    /** From `low` to `high`, as parts of the strip's height; at least a pixel of it.
     * @param {CanvasRenderingContext2D} context @param {Span} span
     * @param {number} low @param {number} high */
    paintBar(context, span, low, high) {
        const height = high > low ? Math.max(1, (high - low) * (STRIP_HEIGHT - 2)) : 0;
        const left = this.x(span.from);
        context.fillRect(left, STRIP_HEIGHT - low * (STRIP_HEIGHT - 2) - height,
            this.x(span.to) - left, height);
    }

    /** @param {CanvasRenderingContext2D} context */
    drawMarks(context) {
        if (this.state?.range)
            this.drawBox(context, this.state.range, "accent");
        if (this.cursor)
            this.drawBox(context, this.picked(this.cursor, this.dragStart()).span, "text");
    }
}

export class DiskStrip extends Strip {
    /** @param {OnSelect} onSelect */
    constructor(onSelect) {
        super("disk", "Disk", onSelect);
        this.legend.append(make("i", "written"), "written", make("i", "read"), "read");
    }

    /** @param {CanvasRenderingContext2D} context */
    paintData(context) {
        const rates = this.bars().map((bar) => {
            const seconds = Math.max(recordedTime(bar, this.recorded), this.series.step / 2) /
                SECOND;
            return { bar, written: bar.written / seconds, all: (bar.written + bar.read) / seconds };
        });
        const peak = Math.max(LEAST_DISK_RATE, ...rates.map(({ all }) => all));
        const [writtenColour, readColour] = ["written", "read"].map(themed);
        for (const { bar, written, all } of rates) {
            context.fillStyle = readColour;
            this.paintBar(context, bar, written / peak, all / peak);
            context.fillStyle = writtenColour;
            this.paintBar(context, bar, 0, written / peak);
        }
        this.paintLabel(context, `${formatBytes(peak)}/s`, 0);
        this.paintLabel(context, "0", STRIP_HEIGHT);
    }

    /** @param {Spot} end @param {Spot | null} start */
    totals(end, start) {
        const { span, buckets } = this.picked(end, start);
        const [read, written] = /** @type {const} */ (["read", "written"]).map(
            (name) => buckets.reduce((sum, bucket) => sum + bucket[name], 0));
        return { span, read, written };
    }

    /** @param {Spot} end @param {Spot | null} start */
    describe(end, start) {
        const { span, read, written } = this.totals(end, start);
        const seconds = recordedTime(span, this.recorded) / SECOND;
        /** @param {number} bytes @param {string} verb */
        const line = (bytes, verb) =>
            `${formatBytes(bytes)} ${verb}, ${formatBytes(bytes / seconds)}/s`;
        return [formatSpan(span),
            ...(seconds ? [line(written, "written"), line(read, "read")] : ["Not recorded"])];
    }

    /** @param {Spot} end @param {Spot | null} start @param {boolean} isOther */
    commit(end, start, isOther) {
        const { span, read, written } = this.totals(end, start);
        this.onSelect(span, isOther, read > written ? "read" : "written");
    }
}

export class MemoryStrip extends Strip {
    /** @param {OnSelect} onSelect */
    constructor(onSelect) {
        super("memory", "Memory", onSelect);
    }

    /** @param {CanvasRenderingContext2D} context */
    paintData(context) {
        const peak = Math.max(1, ...this.series.buckets.map(({ resident }) => resident ?? 0));
        context.fillStyle = themed("resident");
        for (const bar of this.bars())
            this.paintBar(context, bar, 0, (bar.resident ?? 0) / peak);
        context.fillStyle = themed("alarm");
        for (const { time } of this.kills) {
            const x = this.x(time);
            context.fillRect(x - 1, 0, 2, STRIP_HEIGHT);
            context.fill(new Path2D(`M${x - 5} 0 h10 l-5 8 z`));
        }
        this.paintLabel(context, peak > 1 ? formatBytes(peak) : "", 0);
        this.paintLabel(context, "0", STRIP_HEIGHT);
        this.legend.replaceChildren(make("i", "resident"), "resident",
            ...(this.kills.length ? [make("i", "kill"), "out of memory"] : []));
    }

    /** @param {Spot} end @param {Spot | null} start */
    describe(end, start) {
        const { span, buckets, previous } = this.picked(end, start);
        const [first, last] = [previous?.resident ?? null, buckets.at(-1)?.resident ?? null];
        const lines = [formatSpan(span),
            last === null ? "Not recorded" : `${formatBytes(last)} resident`];
        if (first !== null && last !== null && first !== last)
            lines.push(`${last > first ? "Up" : "Down"} by ${formatBytes(Math.abs(last - first))}`);
        const near = this.kills.filter(({ time }) => (time >= span.from && time < span.to) ||
            Math.abs(this.x(time) - this.x(end.time)) <= KILL_REACH);
        return [...lines, ...near.slice(0, 5).map((kill) =>
            `Out of memory at ${formatClock(kill.time, SECOND)}: ${describeKill(kill)}`)];
    }

    /** @param {Spot} end @param {Spot | null} start @param {boolean} isOther */
    commit(end, start, isOther) {
        this.onSelect(this.picked(end, start).span, isOther, "growth");
    }
}
