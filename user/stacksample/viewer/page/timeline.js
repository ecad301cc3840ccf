/* The top of the page: a heat map for each mode, and under them the strips and the scatter. */
import { wordsOf } from "./amounts.js";
import { byId } from "./dom.js";
import { formatDuration } from "./format.js";
import { gridFor, spanOf } from "./grid.js";
import { HeatMap } from "./heatmap.js";
import { runsOf } from "./notes.js";
import { Scatter } from "./scatter.js";
import { DiskStrip, MemoryStrip } from "./strips.js";

/** @typedef {import("./format.js").Span} Span */

export class Timeline {
    /** @param {import("./app.js").App} app */
    constructor(app) {
        this.app = app;
        /** @type {Map<string, HeatMap>} */
        this.maps = new Map();
        /** @type {import("./strips.js").OnSelect} */
        const showCulprits = (span, isOther, by) =>
            app.select(span, isOther, { tab: "processes", by });
        this.strips = [new DiskStrip(showCulprits), new MemoryStrip(showCulprits)];
        this.scatter = new Scatter(
            (span, slow) => app.select(span, false, { tab: "slow", slow }),
            (id) => app.change({ request: String(id), tab: "slow", zoom: "" }));
        this.lanes = [this.scatter, ...this.strips];
        byId("lanes", HTMLElement).append(...this.lanes.map((lane) => lane.element));
    }

    /** Memory that is held is all found at one moment. */
    isShown() {
        return this.app.info.hasTimes && this.app.modes().some((mode) => mode !== "memory");
    }

    /** Whether the user is in the middle of a drag. */
    isHeld() {
        return this.lanes.some((lane) => lane.anchor) ||
            [...this.maps.values()].some((map) => map.isDragged);
    }

    paint() {
        for (const plot of [...this.maps.values(), ...this.lanes])
            plot.paint();
    }

    /** Has the plots that the recording calls for, and marks the selection on them. */
    mark() {
        const { app } = this;
        const { info, state } = app;
        const modes = app.modes();
        const card = byId("timeline", HTMLElement);
        card.hidden = !this.isShown();
        if (modes.join() !== [...this.maps.keys()].join()) {
            app.loaded.clear();
            this.maps = new Map(modes.map((mode) => {
                const map = new HeatMap(mode, wordsOf(info, mode), info.units[mode],
                    (span, isOther) => app.select(span, isOther, { mode }));
                map.button.onclick = () => app.change({ mode, zoom: "", request: "" });
                return [mode, map];
            }));
            card.style.setProperty("--maps", String(modes.length));
            byId("maps", HTMLElement).replaceChildren(
                ...Array.from(this.maps.values(), (map) => map.element));
        }
        for (const [mode, map] of this.maps)
            map.mark(state.range, state.before, mode === app.mode());
        this.scatter.element.hidden = !app.has("hasRequests");
        for (const strip of this.strips)
            strip.element.hidden = !app.has("hasUsage");
        this.strips[1].element.hidden &&= !info.kills.length;
        byId("lanes", HTMLElement).hidden = this.lanes.every((lane) => lane.element.hidden);
        for (const lane of this.lanes)
            lane.mark(state);
    }

    /** @param {import("./source.js").Filter} filter */
    async load(filter) {
        const { app } = this;
        const { source, info } = app;
        const view = app.view();
        const grid = gridFor(view, app.resolution(view));
        const shown = spanOf(grid);
        const question = [filter.process, filter.cgroup, grid];
        if (!this.isShown())
            return;

        byId("square", HTMLElement).textContent = `A square is ${formatDuration(grid.step)}`;
        for (const [mode, map] of this.maps) {
            await app.loadPart(`map ${mode}`, question, [shown], async () =>
                map.show(grid, await source.heat({ ...filter, mode }, grid), runsOf(info, mode)));
        }
        if (!this.strips[1].element.hidden) {
            await app.loadPart("strips", question, [shown], async () => {
                const series = await source.usage(filter, shown, app.resolution(view));
                const recorded = info.spans.filter((run) => run.hasUsage);
                for (const strip of this.strips)
                    strip.show(grid, series, recorded, info.kills);
            });
        }
        if (app.has("hasRequests")) {
            await app.loadPart("scatter", question, [shown], async () => this.scatter.show(grid,
                await source.dots(filter, shown), info.spans.filter((run) => run.hasRequests)));
        }
    }
}
