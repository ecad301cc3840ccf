/* Slow requests as dots: the time at which each ended across, and its duration up. */
import { PLOT_LEFT, paintTimeAxis } from "./axis.js";
import { themed } from "./canvas.js";
import { make } from "./dom.js";
import { formatClock, formatDuration, formatSpan } from "./format.js";
import { Lane } from "./lane.js";
import { parseDurations } from "./state.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./lane.js").Spot} Spot */
/** @typedef {import("./source.js").Dot} Dot */

const SCATTER_HEIGHT = 100;
const SCATTER_MARGIN = 7;
const DOT_RADIUS = 3;
const DOT_REACH = 9;

/** "GET /checkout → 200". @param {{label: string, status: string}} request */
export function nameRequest({ label, status }) {
    return `${label} → ${status || "no answer"}`;
}

export class Scatter extends Lane {
    /**
     * @param {(span: Span, durations: string) => void} onSelect
     * @param {(id: number) => void} onPick
     */
    constructor(onSelect, onPick) {
        super("requests", "Slow requests", SCATTER_HEIGHT, SCATTER_HEIGHT + 18);
        this.onSelect = onSelect;
        this.onPick = onPick;
        /** @type {Dot[]} */
        this.dots = [];
        /** The durations at the bottom and the top. The scale between them is logarithmic. */
        this.least = 1;
        this.most = 10;
    }

    /** @param {import("./grid.js").Grid} grid @param {import("./source.js").Dots} found
     * @param {Span[]} recorded */
    show(grid, { count, dots, isPartial }, recorded) {
        const durations = dots.map((dot) => Math.max(dot.duration, 0.001));
        Object.assign(this, { grid, dots, recorded });
        this.least = dots.length ? Math.min(...durations) : 100;
        this.most = Math.max(4 * this.least, ...durations);
        const shown = dots.length < count ? `${dots.length.toLocaleString("en")} of ` : "";
        this.legend.replaceChildren(
            make("i", "dot"),
            `${shown}${count.toLocaleString("en")}${isPartial ? " saved" : " slow"}`,
            make("i", "dot failed"), "error");
        Object.assign(this.canvas.dataset, { least: this.least, most: this.most });
        this.paint();
    }

    /** @param {number} duration */
    y(duration) {
        const part = Math.log(duration / this.least) / Math.log(this.most / this.least);
        const y = SCATTER_HEIGHT - SCATTER_MARGIN - part * (SCATTER_HEIGHT - 2 * SCATTER_MARGIN);
        return Math.max(0, Math.min(SCATTER_HEIGHT, y));
    }

    /** At the edges there is no bound. @param {number} y */
    durationAt(y) {
        const part = (SCATTER_HEIGHT - SCATTER_MARGIN - y) / (SCATTER_HEIGHT - 2 * SCATTER_MARGIN);
        return y <= 0 ? Infinity : y >= SCATTER_HEIGHT ? 0 :
            Number((this.least * (this.most / this.least) ** part).toPrecision(4));
    }

    /** @param {CanvasRenderingContext2D} context @param {Dot} dot @param {number} radius */
    trace(context, dot, radius) {
        context.beginPath();
        context.arc(this.x(dot.time), this.y(dot.duration), radius, 0, 2 * Math.PI);
    }

    /** @param {CanvasRenderingContext2D} context */
    paintData(context) {
        paintTimeAxis(context, this.grid, this.width, SCATTER_HEIGHT);
        let lastY = Infinity;
        for (let power = 0.001; power <= this.most; power *= 10) {
            for (const duration of [power, 2 * power, 5 * power]) {
                const y = Math.round(this.y(duration));
                if (y <= 0 || y >= SCATTER_HEIGHT || lastY - y < 18)
                    continue;
                context.fillStyle = themed("line");
                context.fillRect(PLOT_LEFT, y, this.x(Infinity) - PLOT_LEFT, 1);
                this.paintLabel(context, formatDuration(duration), y);
                lastY = y;
            }
        }
        // Errors go on top.
        for (const isError of [false, true]) {
            context.fillStyle = themed(isError ? "alarm" : "dot");
            context.globalAlpha = isError || this.dots.length < 100 ? 1 : 0.6;
            for (const dot of this.dots.filter((other) => other.isError === isError)) {
                this.trace(context, dot, DOT_RADIUS);
                context.fill();
            }
        }
    }

    /** @param {Spot} spot */
    dotAt({ time, y }) {
        /** @type {Dot | undefined} */
        let nearest;
        let reach = DOT_REACH;
        for (const dot of this.dots) {
            const distance = Math.hypot(this.x(dot.time) - this.x(time), this.y(dot.duration) - y);
            if (distance < reach)
                [nearest, reach] = [dot, distance];
        }
        return nearest;
    }

    /** @param {Spot} end @param {Spot} start */
    picked(end, start) {
        return {
            span: { from: Math.floor(Math.min(start.time, end.time)),
                to: Math.floor(Math.max(start.time, end.time)) + 1 },
            least: this.durationAt(Math.max(start.y, end.y)),
            most: this.durationAt(Math.min(start.y, end.y)),
        };
    }

    /** A level drag takes every duration, as a finger can make no other kind.
     * @param {Spot} end @param {Spot} start */
    box(end, start) {
        return Math.abs(end.y - start.y) >= 2 * DOT_REACH ? this.picked(end, start) :
            this.picked({ ...end, y: 0 }, { ...start, y: SCATTER_HEIGHT });
    }

    /** @param {CanvasRenderingContext2D} context */
    drawMarks(context) {
        const { state, cursor } = this;
        const start = this.dragStart();
        if (state?.range) {
            const { least, most } = parseDurations(state.slow);
            this.drawBox(context, state.range, "accent", this.y(most), this.y(least));
        }
        if (cursor && start) {
            const { span, least, most } = this.box(cursor, start);
            this.drawBox(context, span, "text", this.y(most), this.y(least));
        }
        const pointed = cursor && !start ? this.dotAt(cursor) : undefined;
        const chosen = this.dots.find((dot) => String(dot.id) === state?.request);
        for (const dot of [pointed, chosen]) {
            if (!dot)
                continue;
            Object.assign(context,
                { strokeStyle: themed(dot === chosen ? "lit" : "text"), lineWidth: 2 });
            this.trace(context, dot, 2 * DOT_RADIUS);
            context.stroke();
        }
        this.canvas.style.cursor = pointed ? "pointer" : "";
    }

    /** @param {Spot} end @param {Spot | null} start */
    describe(end, start) {
        if (start)
            return [formatSpan(this.box(end, start).span)];
        const dot = this.dotAt(end);
        return !dot ? [] : [nameRequest(dot),
            `${formatDuration(dot.duration)}, ended ${formatClock(dot.time, 1)}`,
            `${dot.isClient ? "Sent" : "Served"} by ${dot.comm} (${dot.pid})`];
    }

    /** @param {Spot} end @param {Spot | null} start */
    commit(end, start) {
        const dot = this.dotAt(end);
        if (start) {
            const { span, least, most } = this.box(end, start);
            this.onSelect(span, least || most < Infinity ? `${least}-${most}` : "");
        } else if (dot) {
            this.onPick(dot.id);
        }
    }
}
