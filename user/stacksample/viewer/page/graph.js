/* The icicle graph. Only the rows in sight are drawn, and nothing narrower than a pixel's part. */
import { announce, hideTip, prepareCanvas, ramp, showTip, themed } from "./canvas.js";
import { byId, make } from "./dom.js";
import { KIND } from "./tree.js";

/** @typedef {import("./source.js").Profile} Profile */
/** @typedef {{node: number, x: number, width: number, isLit: boolean}} Box */

const ROW_HEIGHT = 19;
const LEAST_WIDTH = 0.4;
const TINTS = 17;
/** The style sheet has a colour for each of these, and the kinds with no title have no key. */
const PALETTES = /** @type {Record<string, string>} */ ({
    user: "native", kernel: "kernel", jit: "JIT", inlined: "inlined", script: "script",
    marker: "", thread: "",
    java: "Java", python: "Python", node: "JavaScript", ruby: "Ruby", php: "PHP", perl: "Perl",
});
const KIND_NAMES = Object.keys(KIND);

/** @param {import("./tree.js").Tree} tree @param {number} frame */
function paletteOf({ runtimes, kinds }, frame) {
    return Object.hasOwn(PALETTES, runtimes[frame]) ? runtimes[frame] : KIND_NAMES[kinds[frame]];
}

/** The colours that are in use. @param {Profile} profile */
function showKey({ tree, after, before }) {
    const used = new Set();
    after.frameTotal.forEach((total, frame) => total && used.add(paletteOf(tree, frame)));
    byId("kinds", HTMLElement).replaceChildren(...Object.entries(before ? {} : PALETTES)
        .filter(([name, title]) => title && used.has(name)).flatMap(([name, title]) => {
            const swatch = make("i", "");
            swatch.style.background = `linear-gradient(90deg, var(--frame-${name}))`;
            return [swatch, title];
        }));
}

export class Graph {
    /**
     * @param {(node: number) => void} onZoom
     * @param {(node: number) => string[]} describe
     */
    constructor(onZoom, describe) {
        this.onZoom = onZoom;
        this.describe = describe;
        this.scroller = byId("graph", HTMLElement);
        this.spacer = byId("graph-rows", HTMLElement);
        this.canvas = byId("graph-canvas", HTMLCanvasElement);
        this.pointer = byId("graph-pointer", HTMLElement);
        /** @type {Profile | null} */
        this.profile = null;
        /** Each node's width, on any scale. */
        this.sizes = new Float64Array(0);
        this.zoomed = 0;
        this.isFlipped = false;
        /** @type {Uint8Array | null} */
        this.marked = null;
        /** @type {Box[][]} */
        this.rows = [];
        /** Runs of frames too narrow to draw, by row. Left blank, they would pass for self time.
         * @type {{x: number, width: number}[][]} */
        this.dust = [];
        /** @type {Box | undefined} */
        this.current = undefined;
        this.listen();
    }

    listen() {
        const { canvas, scroller } = this;
        canvas.addEventListener("pointermove", (event) => {
            this.point(this.boxAt(event));
            if (this.current)
                showTip(event.clientX, event.clientY, this.describe(this.current.node));
        });
        canvas.addEventListener("click", (event) => {
            const box = this.boxAt(event);
            if (box)
                this.onZoom(box.node);
        });
        canvas.addEventListener("pointerleave", () => this.point(undefined));
        scroller.addEventListener("blur", () => this.point(undefined));
        scroller.addEventListener("keydown", (event) => this.onKey(event));
        scroller.addEventListener("scroll", () => this.draw());
        new ResizeObserver(() => this.layOut()).observe(scroller);
    }

    /**
     * @param {Profile} profile
     * @param {number} zoomed
     * @param {boolean} isFlipped
     * @param {Uint8Array | null} marked the frames to highlight
     */
    show(profile, zoomed, isFlipped, marked) {
        const hasTurned = isFlipped !== this.isFlipped;
        // A live recording brings a new tree every few seconds, and the user keeps their place.
        const old = this.profile?.tree;
        const hasMoved = hasTurned || profile.tree.pathKey(zoomed) !== old?.pathKey(this.zoomed);
        const kept = this.current && old?.pathKey(this.current.node);
        if (profile !== this.profile) {
            this.measure(profile);
            showKey(profile);
        }
        Object.assign(this, { profile, zoomed, isFlipped, marked });
        this.layOut();
        if (hasTurned)
            this.scroller.scrollTop = isFlipped ? this.scroller.scrollHeight : 0;
        if (hasMoved)
            this.reveal(zoomed);
        if (kept !== undefined) {
            hideTip();
            this.point(this.boxOf(profile.tree.findPath(kept)));
        }
    }

    /** In a comparison a frame is as wide as its two sides, so that what vanished still shows.
     * @param {Profile} profile */
    measure({ after, before }) {
        this.sizes = !before ? after.total : after.total.map(
            (weight, node) => after.level(weight) + before.level(before.total[node]));
    }

    layOut() {
        if (!this.profile)
            return;
        const { scroller } = this;
        const belowView = scroller.scrollHeight - scroller.scrollTop;
        this.dust = [];
        this.rows = this.sizes[0] ? this.boxes(this.profile.tree, scroller.clientWidth) : [];
        this.spacer.style.height = `${this.rowCount() * ROW_HEIGHT}px`;
        if (this.isFlipped)
            scroller.scrollTop = scroller.scrollHeight - belowView;
        this.draw();
    }

    /** @param {import("./tree.js").Tree} tree @param {number} width */
    boxes(tree, width) {
        /** @type {Box[][]} */
        const rows = [];
        /** @param {number} node */
        const isMarked = (node) => Boolean(this.marked?.[tree.frame[node]]);
        for (let node = this.zoomed, level = tree.depth[node]; level >= 0; level--) {
            rows[level] = [{ node, x: 0, width, isLit: isMarked(node) }];
            node = tree.parent[node];
        }
        const scale = width / this.sizes[this.zoomed];
        /** Where the next box of each row starts. */
        const next = [];
        next[rows.length] = 0;
        for (let node = this.zoomed + 1; node < tree.end[this.zoomed];) {
            const level = tree.depth[node];
            /** @type {number} */
            const x = next[level];
            const size = this.sizes[node] * scale;
            next[level] += size;
            next[level + 1] = x;
            if (size >= LEAST_WIDTH)
                (rows[level] ??= []).push({ node, x, width: size, isLit: isMarked(node) });
            else if (size)
                this.addDust(level, x, size);
            node = size >= LEAST_WIDTH ? node + 1 : tree.end[node];
        }
        return rows;
    }

    /** @param {number} level @param {number} x @param {number} width */
    addDust(level, x, width) {
        const last = (this.dust[level] ??= []).at(-1);
        if (last && x - last.x - last.width < LEAST_WIDTH)
            last.width = x + width - last.x;
        else
            this.dust[level].push({ x, width });
    }

    rowCount() {
        return Math.max(this.rows.length, this.dust.length);
    }

    /** From the top of all the rows. @param {number} level */
    top(level) {
        return this.isFlipped ?
            this.spacer.clientHeight - (level + 1) * ROW_HEIGHT : level * ROW_HEIGHT;
    }

    /** @param {MouseEvent} event */
    boxAt(event) {
        const area = this.spacer.getBoundingClientRect();
        const x = event.clientX - area.left;
        const y = this.isFlipped ? area.bottom - event.clientY : event.clientY - area.top;
        return this.rows[Math.floor(y / ROW_HEIGHT)]?.find(
            (box) => x >= box.x && x < box.x + box.width);
    }

    /** @param {number} node */
    levelOf(node) {
        return this.profile?.tree.depth[node] ?? 0;
    }

    /** @param {number} node */
    boxOf(node) {
        return this.rows[this.levelOf(node)]?.find((box) => box.node === node);
    }

    /** @param {number} node */
    reveal(node) {
        const { scroller } = this;
        const top = this.top(this.levelOf(node));
        const least = top + (3 - Math.floor(scroller.clientHeight / ROW_HEIGHT)) * ROW_HEIGHT;
        scroller.scrollTop = Math.max(least, Math.min(scroller.scrollTop, top - 2 * ROW_HEIGHT));
    }

    /** Scrolls to the widest of the highlighted frames. */
    revealMarked() {
        const lit = this.rows.flat().filter((box) => box.isLit);
        if (lit.length)
            this.reveal(lit.reduce((best, box) => (box.width > best.width ? box : best)).node);
    }

    /** @param {Box | undefined} box */
    point(box) {
        this.current = box;
        this.pointer.hidden = !box;
        this.canvas.style.cursor = box ? "pointer" : "";
        if (!box) {
            hideTip();
            return;
        }
        Object.assign(this.pointer.style, { left: `${box.x}px`, width: `${box.width}px`,
            top: `${this.top(this.levelOf(box.node))}px`, height: `${ROW_HEIGHT - 1}px` });
    }

    /** The box that an arrow key leads to. @param {Box} from @param {string} key */
    neighbour(from, key) {
        const parents = this.profile?.tree.parent ?? [];
        const level = this.levelOf(from.node);
        if (key === "ArrowLeft" || key === "ArrowRight") {
            const row = this.rows[level];
            return row[row.findIndex((box) => box.node === from.node) +
                (key === "ArrowLeft" ? -1 : 1)];
        }
        if ((key === "ArrowUp") !== this.isFlipped)
            return this.boxOf(parents[from.node]);
        const children = this.rows[level + 1]?.filter((box) => parents[box.node] === from.node);
        return children?.sort((a, b) => b.width - a.width)[0];
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const from = this.current ?? this.boxOf(this.zoomed);
        if (!from || event.altKey)
            return;
        if (event.key === "Enter") {
            this.onZoom(from.node);
        } else if (event.key.startsWith("Arrow")) {
            const box = this.neighbour(from, event.key) ?? from;
            this.reveal(box.node);
            this.point(box);
            const area = this.pointer.getBoundingClientRect();
            showTip(area.left, area.top + 6, this.describe(box.node));
            announce(this.describe(box.node));
        } else {
            return;
        }
        event.preventDefault();
    }

    /** Gives the function that picks each box's colour. @param {Profile} profile */
    painter({ tree, after, before }) {
        const tints = Object.fromEntries(
            Object.keys(PALETTES).map((name) => [name, ramp(`frame-${name}`, TINTS)]));
        const changes = ramp("change", 2 * TINTS + 1);
        const lit = themed("lit");
        /** @param {Box} box */
        return ({ node, isLit }) => {
            const frame = tree.frame[node];
            if (isLit)
                return lit;
            if (!before)
                return tints[paletteOf(tree, frame)][tree.nameHash[frame] % TINTS];
            // The width shows how much it matters, so the colour shows what part of it changed.
            const [now, then] = [after.level(after.total[node]), before.level(before.total[node])];
            return changes[TINTS + Math.round(TINTS * (now - then) / (Math.max(now, then) || 1))];
        };
    }

    draw() {
        const { clientWidth, clientHeight, scrollTop } = this.scroller;
        const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
        if (!this.profile)
            return;
        const { tree } = this.profile;
        const colourOf = this.painter(this.profile);
        const [ink, litInk, dustColour] = ["frame-text", "lit-text", "line"].map(themed);
        const hasLit = this.rows.some((row) => row.some((box) => box.isLit));
        const zoomedLevel = tree.depth[this.zoomed];
        context.font = `11.5px ${themed("mono")}`;
        const letterWidth = context.measureText("m").width;
        for (let level = 0; level < this.rowCount(); level++) {
            const y = this.top(level) - scrollTop;
            if (y < -ROW_HEIGHT || y > clientHeight)
                continue;
            Object.assign(context, { globalAlpha: 1, fillStyle: dustColour });
            for (const { x, width } of this.dust[level] ?? [])
                context.fillRect(x, y, width, ROW_HEIGHT - 1);
            for (const box of this.rows[level] ?? []) {
                const isFaint = !box.isLit && (level < zoomedLevel || hasLit);
                const width = box.width > 3 ? box.width - 1 : Math.max(box.width, +box.isLit);
                context.globalAlpha = isFaint ? 0.55 : 1;
                context.fillStyle = colourOf(box);
                context.fillRect(box.x, y, width, ROW_HEIGHT - 1);
                const room = Math.floor((box.width - 8) / letterWidth);
                if (room < 3)
                    continue;
                const label = tree.label(tree.frame[box.node]);
                context.globalAlpha = isFaint ? 0.8 : 1;
                context.fillStyle = box.isLit ? litInk : ink;
                context.fillText(label.length > room ? `${label.slice(0, room - 1)}…` : label,
                    box.x + 4, y + ROW_HEIGHT / 2, box.width - 8);
            }
        }
    }
}
