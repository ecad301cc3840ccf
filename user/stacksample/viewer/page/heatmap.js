/* One mode's heat map. It draws what it is given, and reports the ranges that the user picks. */
import { formatWeight } from "./amounts.js";
import { PLOT_LEFT, columnAt, columnX, paintHatching, paintTimeAxis } from "./axis.js";
import { announce, hideTip, prepareCanvas, ramp, showTip, snap, themed } from "./canvas.js";
import { make } from "./dom.js";
import { formatDuration, formatNumber, formatSpan } from "./format.js";
import { coverage } from "./grid.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./grid.js").Grid} Grid */

const MAP_TOP = 2;
const MAP_HEIGHT = 180;
const AXIS_HEIGHT = 20;
const SHADES = 64;
/** Without a floor, the faintest ripple on a quiet machine would be drawn in full red. These are
 * weights for each millisecond: a tenth of a thread, 1 MiB/s and one a second. */
const LEAST_PEAKS = { time: 100, bytes: 1048.576, count: 0.001 };

export class HeatMap {
    /**
     * @param {string} mode
     * @param {{title: string, rate: string, of: string}} words
     * @param {import("./tree.js").Unit} unit
     * @param {(range: Span, isBaseline: boolean) => void} onSelect
     */
    constructor(mode, words, unit, onSelect) {
        this.words = words;
        this.unit = unit;
        this.onSelect = onSelect;
        this.canvas = make("canvas", "");
        this.button = make("button", "mode", this.words.title);
        this.peakLabel = make("span", "");
        this.element = make("figure", "map", make("figcaption", "", this.button,
            make("span", "scale", "0", make("i", "ramp"), this.peakLabel)), this.canvas);
        this.element.dataset.mode = mode;
        this.canvas.tabIndex = 0;
        this.canvas.setAttribute("role", "application");
        this.canvas.setAttribute("aria-label", `Heat map: ${this.words.title}. Arrow keys move, ` +
            "Shift and arrows extend, Enter selects.");
        /** The squares are drawn once, so that a drag only has to copy them. */
        this.squares = make("canvas", "");
        /** @type {Grid} */
        this.grid = { from: 0, step: 1, rows: 1, columns: 1 };
        /** @type {Float64Array} */
        this.weights = this.covered = this.rates = new Float64Array(1);
        this.peak = 0;
        this.width = 0;
        /** @type {{range: Span | null, before: Span | null}} */
        this.chosen = { range: null, before: null };
        this.cursor = -1;
        /** Where the range that is being picked began, or -1. */
        this.anchor = -1;
        this.isDragged = false;
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button)
                return;
            canvas.setPointerCapture(event.pointerId);
            this.anchor = this.cursor = this.squareAt(event);
            this.isDragged = true;
            this.draw();
        });
        canvas.addEventListener("pointermove", (event) => {
            if (!event.buttons)
                Object.assign(this, { anchor: -1, isDragged: false });
            this.cursor = this.squareAt(event);
            this.draw();
            showTip(event.clientX, event.clientY, this.describe());
        });
        canvas.addEventListener("pointerup", (event) => {
            if (this.anchor >= 0)
                this.commit(event.shiftKey);
        });
        for (const name of ["pointerleave", "pointercancel", "blur"])
            canvas.addEventListener(name, () => this.leave());
        canvas.addEventListener("keydown", (event) => this.onKey(event));
        new ResizeObserver(() => this.paint()).observe(this.element);
    }

    /**
     * @param {Grid} grid
     * @param {Float64Array} weights microseconds, bytes or counts in each square
     * @param {Span[]} recorded
     */
    show(grid, weights, recorded) {
        // A live view moves on, and what is being picked keeps its times.
        [this.anchor, this.cursor] = [this.anchor, this.cursor].map((square) => {
            const moved = (this.grid.from + square * this.grid.step - grid.from) / grid.step;
            return square < 0 ? -1 : Math.max(0, Math.min(weights.length - 1, Math.floor(moved)));
        });
        this.grid = grid;
        this.weights = weights;
        this.covered = coverage(grid, recorded);
        // A square that was barely recorded would make a peak out of one sample.
        this.rates = weights.map((weight, i) => weight / Math.max(this.covered[i], grid.step / 2));
        this.peak = this.rates.reduce(
            (most, rate) => Math.max(most, rate), LEAST_PEAKS[this.unit.unit]);
        this.peakLabel.textContent = this.formatRate(this.peak);
        Object.assign(this.canvas.dataset, grid);
        this.paint();
    }

    /** @param {number} rate a weight for each millisecond */
    formatRate(rate) {
        return this.unit.unit === "time" ? `${formatNumber(rate / 1000)} ${this.words.rate}` :
            `${formatWeight(this.unit, rate * 1000)}/s`;
    }

    /** @param {Span | null} range @param {Span | null} before @param {boolean} isActive */
    mark(range, before, isActive) {
        this.chosen = { range, before };
        this.element.classList.toggle("active", isActive);
        this.button.setAttribute("aria-pressed", String(isActive));
        this.draw();
    }

    /** @param {number} column */
    x(column) {
        return columnX(this.grid, this.width, column);
    }

    /** @param {number} row */
    y(row) {
        return snap(MAP_TOP + row * MAP_HEIGHT / this.grid.rows);
    }

    /** @param {MouseEvent} event */
    squareAt(event) {
        const { rows, columns } = this.grid;
        const box = this.canvas.getBoundingClientRect();
        const column = columnAt(this.grid, this.width, event.clientX - box.left) / columns;
        const row = (event.clientY - box.top - MAP_TOP) / MAP_HEIGHT;
        /** @param {number} part @param {number} count */
        const index = (part, count) => Math.max(0, Math.min(count - 1, Math.floor(part * count)));
        return index(column, columns) * rows + index(row, rows);
    }

    /** The squares from the anchor, if there is one, to the cursor. */
    picked() {
        const other = this.anchor < 0 ? this.cursor : this.anchor;
        const [first, end] = [Math.min(other, this.cursor), Math.max(other, this.cursor) + 1];
        const { from, step } = this.grid;
        return { first, end, span: { from: from + first * step, to: from + end * step } };
    }

    describe() {
        const { first, end, span } = this.picked();
        const [weight, covered] = [this.weights, this.covered].map(
            (values) => values.subarray(first, end).reduce((sum, value) => sum + value, 0));
        const lines = [formatSpan(span)];
        if (covered)
            lines.push(`${this.formatRate(weight / covered)} on average`);
        if (covered || weight)
            lines.push(`${formatWeight(this.unit, weight)} ${this.words.of}`);
        if (covered < span.to - span.from && (covered || !weight))
            lines.push(covered ? `Only ${formatDuration(covered)} was recorded` : "Not recorded");
        return lines;
    }

    /** @param {boolean} isBaseline */
    commit(isBaseline) {
        const { span } = this.picked();
        this.anchor = -1;
        this.isDragged = false;
        this.onSelect(span, isBaseline);
    }

    leave() {
        this.isDragged = false;
        this.anchor = this.cursor = -1;
        hideTip();
        this.draw();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const { rows } = this.grid;
        const count = this.rates.length;
        /** @type {Record<string, number>} */
        const moves = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -rows, ArrowRight: rows,
            PageUp: -10 * rows, PageDown: 10 * rows, Home: -count, End: count };
        if (event.key === "Escape" && this.anchor >= 0) {
            this.leave();
        } else if (event.key === "Enter" && this.cursor >= 0) {
            this.commit(event.shiftKey);
        } else if (event.key in moves && !event.altKey) {
            // The first key starts from the reddest square, which is likely what the user is after.
            const isFirst = this.cursor < 0;
            if (isFirst)
                this.cursor = this.rates.reduce(
                    (best, rate, i) => (rate > this.rates[best] ? i : best), 0);
            this.anchor = !event.shiftKey ? -1 : this.anchor < 0 ? this.cursor : this.anchor;
            if (!isFirst || !event.key.startsWith("Arrow"))
                this.cursor = Math.max(0, Math.min(count - 1, this.cursor + moves[event.key]));
            const box = this.canvas.getBoundingClientRect();
            showTip(box.left + this.x(Math.floor(this.cursor / rows) + 1),
                box.top + this.y(this.cursor % rows), this.describe());
            announce(this.describe());
            this.draw();
        } else {
            return;
        }
        event.preventDefault();
        event.stopPropagation();
    }

    paint() {
        this.width = this.canvas.clientWidth;
        if (this.width <= PLOT_LEFT)
            return;
        const context = prepareCanvas(this.squares, this.width, MAP_HEIGHT + AXIS_HEIGHT);
        const { rows, columns } = this.grid;
        const shades = ramp("heat", SHADES);
        const [idle, paper] = [themed("idle"), themed("card")];
        const gap = Math.min(this.x(1) - PLOT_LEFT, MAP_HEIGHT / rows) >= 5 ? 1 : 0;
        paintHatching(context, this.x(columns), MAP_TOP, MAP_HEIGHT);
        for (let i = 0; i < rows * columns; i++) {
            if (!this.covered[i] && !this.weights[i])
                continue;
            const [column, row] = [Math.floor(i / rows), i % rows];
            const [x, y] = [this.x(column), this.y(row)];
            const [width, height] = [this.x(column + 1) - x, this.y(row + 1) - y];
            if (gap) {
                context.fillStyle = paper;
                context.fillRect(x, y, width, height);
            }
            context.fillStyle = this.weights[i] ?
                shades[Math.round(this.rates[i] / this.peak * (SHADES - 1))] : idle;
            context.fillRect(x, y, width - gap, height - gap);
        }
        this.paintAxes(context);
        this.draw();
    }

    /** @param {CanvasRenderingContext2D} context */
    paintAxes(context) {
        const { step, rows } = this.grid;
        paintTimeAxis(context, this.grid, this.width, MAP_TOP + MAP_HEIGHT);
        context.textAlign = "right";
        const rowsApart = [1, 2, 4, 5, 6, 10, 12].find(
            (count) => rows % count === 0 && rows / count <= 6) ?? rows / 4;
        for (let row = 0; row < rows; row += rowsApart) {
            context.fillText(row ? `+${formatDuration(row * step)}` : "+0", PLOT_LEFT - 5,
                this.y(row) + 5, PLOT_LEFT - 5);
        }
    }

    /** The edge of a span's squares: the end of one column, whole ones, the start of another.
     * @param {Span} span */
    outline(span) {
        const { from, step, rows } = this.grid;
        const first = Math.max(0, Math.floor((span.from - from) / step));
        const last = Math.min(this.rates.length, Math.ceil((span.to - from) / step)) - 1;
        const path = new Path2D();
        if (last < first)
            return path;
        const [left, right] = [first, last].map((square) => Math.floor(square / rows));
        const [top, bottom] = [first % rows, last % rows + 1];
        if (left === right) {
            path.rect(this.x(left), this.y(top), this.x(left + 1) - this.x(left),
                this.y(bottom) - this.y(top));
            return path;
        }
        for (const [column, row] of [[left, top], [left + 1, top], [left + 1, 0], [right + 1, 0],
            [right + 1, bottom], [right, bottom], [right, rows], [left, rows]])
            path.lineTo(this.x(column), this.y(row));
        path.closePath();
        return path;
    }

    draw() {
        if (this.width <= PLOT_LEFT)
            return;
        const context = prepareCanvas(this.canvas, this.width, MAP_HEIGHT + AXIS_HEIGHT);
        context.drawImage(this.squares, 0, 0, this.width, MAP_HEIGHT + AXIS_HEIGHT);
        const { range, before } = this.chosen;
        const isActive = this.element.classList.contains("active");
        /**
         * Only outside the squares, which a line would hide when they are a few pixels wide.
         * @param {Span} span @param {string} colour @param {number} width
         */
        const stroke = (span, colour, width) => {
            const path = this.outline(span);
            const outside = new Path2D(path);
            outside.rect(0, 0, this.width, MAP_HEIGHT + AXIS_HEIGHT);
            context.save();
            context.clip(outside, "evenodd");
            context.setLineDash(span === before ? [5, 3] : []);
            Object.assign(context, { strokeStyle: themed(colour), lineWidth: 2 * width });
            context.stroke(path);
            context.restore();
        };
        if (before)
            stroke(before, "before", isActive ? 2 : 1);
        if (range)
            stroke(range, isActive ? "accent" : "muted", isActive ? 2 : 1);
        if (this.cursor >= 0)
            stroke(this.picked().span, "text", 1);
    }
}
