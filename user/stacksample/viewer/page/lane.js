/* A plot under the heat maps, on their time axis. It follows the pointer and the selection. */
import { PLOT_LEFT, columnAt, columnX, paintHatching } from "./axis.js";
import { hideTip, prepareCanvas, showTip, themed } from "./canvas.js";
import { make } from "./dom.js";
import { spanOf } from "./grid.js";

/** @typedef {import("./format.js").Span} Span */
/** In time and not across, so that it holds while the axis moves.
 * @typedef {{time: number, y: number}} Spot */

const LEAST_DRAG = 4;

export class Lane {
    /**
     * @param {string} name
     * @param {string} title
     * @param {number} plotHeight
     * @param {number} height with any axis
     */
    constructor(name, title, plotHeight, height) {
        this.plotHeight = plotHeight;
        this.height = height;
        this.canvas = make("canvas", "");
        this.canvas.setAttribute("role", "img");
        this.canvas.setAttribute("aria-label", title);
        this.legend = make("span", "key muted");
        this.note = make("small", "");
        this.element = make("figure", "lane",
            make("figcaption", "", make("b", "", title, this.note), this.legend), this.canvas);
        this.element.dataset.lane = name;
        this.plot = make("canvas", "");
        /** @type {import("./grid.js").Grid} */
        this.grid = { from: 0, step: 1, rows: 1, columns: 1 };
        /** @type {Span[]} */
        this.recorded = [];
        this.width = 0;
        /** @type {import("./state.js").State | null} */
        this.state = null;
        /** @type {Spot | null} */
        this.anchor = null;
        /** @type {Spot | null} */
        this.cursor = null;
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.anchor = this.cursor = this.spotAt(event);
        });
        canvas.addEventListener("pointermove", (event) => {
            if (!event.buttons)
                this.anchor = null;
            this.cursor = this.spotAt(event);
            this.draw();
            const lines = this.describe(this.cursor, this.dragStart());
            if (lines.length)
                showTip(event.clientX, event.clientY, lines);
            else
                hideTip();
        });
        canvas.addEventListener("pointerup", (event) => {
            const [end, start] = [this.anchor && this.cursor, this.dragStart()];
            this.anchor = null;
            if (end)
                this.commit(end, start, event.shiftKey);
        });
        for (const name of ["pointerleave", "pointercancel"]) {
            canvas.addEventListener(name, () => {
                this.anchor = this.cursor = null;
                hideTip();
                this.draw();
            });
        }
        new ResizeObserver(() => this.paint()).observe(this.element);
    }

    /** @param {number} time */
    x(time) {
        const { from, step, rows, columns } = this.grid;
        const column = Math.max(0, Math.min(columns, (time - from) / step / rows));
        return columnX(this.grid, this.width, column);
    }

    /** @param {MouseEvent} event @returns {Spot} */
    spotAt(event) {
        const box = this.canvas.getBoundingClientRect();
        const { from, to } = spanOf(this.grid);
        const column = columnAt(this.grid, this.width, event.clientX - box.left);
        const time = from + column * this.grid.step * this.grid.rows;
        return { time: Math.max(from, Math.min(to - 1, time)),
            y: Math.max(0, Math.min(this.plotHeight, event.clientY - box.top)) };
    }

    /** Where the drag began, unless it is only a click so far. */
    dragStart() {
        const { anchor, cursor } = this;
        const distance = anchor && cursor ?
            Math.hypot(this.x(anchor.time) - this.x(cursor.time), anchor.y - cursor.y) : 0;
        return distance >= LEAST_DRAG ? anchor : null;
    }

    /** @param {import("./state.js").State} state */
    mark(state) {
        this.state = state;
        this.draw();
    }

    paint() {
        this.width = this.canvas.clientWidth;
        if (this.width <= PLOT_LEFT)
            return;
        const context = prepareCanvas(this.plot, this.width, this.height);
        paintHatching(context, this.x(Infinity), 0, this.plotHeight);
        context.fillStyle = themed("idle");
        for (const { from, to } of this.recorded)
            context.fillRect(this.x(from), 0, this.x(to) - this.x(from), this.plotHeight);
        context.font = `11px ${themed("sans")}`;
        this.paintData(context);
        Object.assign(this.canvas.dataset, spanOf(this.grid));
        this.draw();
    }

    draw() {
        if (this.width <= PLOT_LEFT)
            return;
        const context = prepareCanvas(this.canvas, this.width, this.height);
        context.drawImage(this.plot, 0, 0, this.width, this.height);
        if (this.state?.before)
            this.drawBox(context, this.state.before, "before");
        this.drawMarks(context);
    }

    /** @param {CanvasRenderingContext2D} context @param {Span} span @param {string} colour */
    drawBox(context, span, colour, top = 0, bottom = this.plotHeight) {
        const [left, right] = [this.x(span.from), this.x(span.to)];
        if (right <= PLOT_LEFT || left >= this.x(Infinity))
            return;
        context.setLineDash(colour === "before" ? [5, 3] : []);
        Object.assign(context, { strokeStyle: themed(colour), lineWidth: 1 });
        context.strokeRect(left - 0.5, top + 0.5, right - left + 1, bottom - top - 1);
        context.setLineDash([]);
    }

    /** A label left of the plot. @param {CanvasRenderingContext2D} context
     * @param {string} text @param {number} y */
    paintLabel(context, text, y) {
        Object.assign(context, { fillStyle: themed("muted"), textAlign: "right" });
        context.fillText(text, PLOT_LEFT - 5, Math.max(6, Math.min(this.plotHeight - 5, y)),
            PLOT_LEFT - 5);
    }

    /** Each kind of lane has its own of these four.
     * @type {(context: CanvasRenderingContext2D) => void} */
    paintData() {}

    /** @type {(context: CanvasRenderingContext2D) => void} */
    drawMarks() {}

    /** @type {(end: Spot, start: Spot | null) => string[]} */
    describe() {
        return [];
    }

    /** @type {(end: Spot, start: Spot | null, isOther: boolean) => void} */
    commit() {}
}
