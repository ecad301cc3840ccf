/* Ties the parts together: a change of state goes to the URL, and each part is brought up to it. */
import { byId, keepingFocus } from "./dom.js";
import { DAY, MINUTE, SECOND, formatDuration, formatSpan, formatZone } from "./format.js";
import { describeNode, markedFrames, showChosen, showFunctions, showMatch } from "./functions.js";
import { Graph } from "./graph.js";
import { gridFor, widened } from "./grid.js";
import { HeatMap, MODES } from "./heatmap.js";
import { runsOf, showSummary, showWarnings } from "./notes.js";
import { showProcesses } from "./processes.js";
import { formatState, parseState } from "./state.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./state.js").State} State */

const LEAST_POLL_MS = 3 * SECOND;
/** Following a recording may keep its machine busy for one part in this many. */
const POLL_REST = 50;

export class App {
    /** @param {import("./source.js").Source} source @param {import("./source.js").Info} info */
    constructor(source, info) {
        this.source = source;
        this.info = info;
        this.state = parseState(location.hash);
        /** @type {Map<string, HeatMap>} */
        this.maps = new Map();
        /** @type {import("./source.js").Profile | null} */
        this.profile = null;
        this.graph = new Graph(
            (node) => this.change({ zoom: this.profile?.tree.pathKey(node) }),
            (node) => (this.profile ? describeNode(this.profile, node) : []));
        /** What each part was last loaded for. @type {Map<string, string>} */
        this.loaded = new Map();
        /** Whether the next range is the second of a comparison. */
        this.isPickingOther = false;
        this.isUpdating = this.isStale = false;
        this.lastMark = "";
    }

    /** @param {Partial<State>} changes @param {boolean} isStep whether Back should undo it */
    change(changes, isStep = true) {
        Object.assign(this.state, changes);
        const fragment = formatState(this.state);
        if (fragment !== (location.hash || "#"))
            history[isStep ? "pushState" : "replaceState"](null, "", fragment);
        this.update();
    }

    modes() {
        return Object.keys(MODES).filter((mode) => runsOf(this.info, mode).length);
    }

    mode() {
        const modes = this.modes();
        return [this.state.mode, this.info.mode].find((mode) => modes.includes(mode)) ?? modes[0];
    }

    /** Every wait ends in the scheduler, so for waits the kernel's functions say little. */
    listsKernel() {
        return this.state.kernel ? this.state.kernel === "1" : this.mode() === "cpu";
    }

    /** All that was recorded. */
    extent() {
        const { spans } = this.info;
        const { from } = spans[0];
        return { from, to: spans.reduce((to, run) => Math.max(to, run.to), from + 1) };
    }

    view() {
        const { from, to } = this.extent();
        const length = Number(this.state.last) * SECOND || Infinity;
        return this.state.view ?? { from: Math.max(from, to - length), to };
    }

    /** The finest step that the data has throughout `span`. @param {Span} span */
    resolution(span) {
        return Math.max(this.info.step, span.from < this.info.detailFrom ? MINUTE : 0);
    }

    /** @returns {import("./notes.js").Question} */
    question() {
        const { process, cgroup, range, before } = this.state;
        /** @param {Span} span */
        const whole = (span) => widened(span, this.resolution(span));
        const view = this.view();
        return {
            filter: { mode: this.mode(), process, cgroup },
            range: whole(range ?? (this.state.view ? view : widened(view, SECOND))),
            before: before && whole(before),
        };
    }

    /** @param {string} mode @param {Span} span @param {boolean} isOther */
    select(mode, span, isOther) {
        const { range } = this.state;
        const isComparing = range && (isOther || this.isPickingOther);
        this.isPickingOther = false;
        if (!isComparing)
            this.change({ mode, range: span, before: null, zoom: "" });
        else if (span.from < range.from)
            this.change({ mode, before: span, zoom: "" });
        else
            this.change({ mode, before: range, range: span, zoom: "" });
    }

    toggleCompare() {
        const { range, before } = this.state;
        this.isPickingOther = Boolean(range) && !before && !this.isPickingOther;
        this.change({ before: null });
    }

    zoomIn() {
        const { range, before } = this.state;
        if (range) {
            const from = Math.min(range.from, before?.from ?? Infinity);
            this.change({ view: { from, to: Math.max(range.to, before?.to ?? 0) }, last: "" });
        }
    }

    zoomOut() {
        const [view, extent] = [this.view(), this.extent()];
        const margin = 2 * (view.to - view.from);
        const from = Math.max(extent.from, view.from - margin);
        const to = Math.min(extent.to, view.to + margin);
        const isAll = from >= to || (from === extent.from && to === extent.to);
        this.change({ view: isAll ? null : { from, to }, last: "" });
    }

    /** Undoes one thing, the smallest first. */
    escape() {
        const { fn, search, zoom, before } = this.state;
        if (this.isPickingOther)
            this.toggleCompare();
        else if (fn || search)
            this.change(fn ? { fn: "" } : { search: "" });
        else
            this.change(zoom ? { zoom: "" } : before ? { before: null } : { range: null });
    }

    download() {
        if (!this.profile)
            return;
        const link = document.createElement("a");
        const time = new Date(this.question().range.from).toISOString().replace(/[-:]|\.\d+/g, "");
        link.href = URL.createObjectURL(new Blob(this.profile.after.foldedLines()));
        link.download = `stacksample-${this.mode()}-${time}.folded`;
        link.click();
        setTimeout(() => URL.revokeObjectURL(link.href), MINUTE);
    }

    /** One update runs at a time, so a burst of changes asks the server only for the last. */
    async update() {
        this.isStale = true;
        this.showControls();
        if (this.isUpdating)
            return;
        this.isUpdating = true;
        document.body.setAttribute("aria-busy", "true");
        try {
            while (this.isStale && this.info.spans.length) {
                this.isStale = false;
                await this.loadParts();
            }
            showError("");
        } catch (error) {
            showError(error);
        }
        this.isUpdating = false;
        document.body.setAttribute("aria-busy", "false");
    }

    /**
     * Runs `load`, unless the part already shows the answer to this question.
     * @param {string} part
     * @param {unknown} question
     * @param {Span[]} spans what is recorded in these may change the answer
     * @param {() => Promise<void>} load
     */
    async loadPart(part, question, spans, load) {
        const { from, to } = this.extent();
        // A wait is recorded a second or two after it began.
        const ends = spans.map(
            (span) => [Math.max(from, span.from), Math.min(to, span.to + 5 * SECOND)]);
        const key = JSON.stringify([question, ends]);
        if (this.loaded.get(part) === key || this.isStale)
            return;
        await load();
        this.loaded.set(part, key);
    }

    async loadParts() {
        const { source, info } = this;
        const question = this.question();
        const { filter, range, before } = question;
        const view = this.view();
        const grid = gridFor(view, this.resolution(view));
        const shown = { from: grid.from, to: grid.from + grid.step * grid.rows * grid.columns };

        byId("square", HTMLElement).textContent = `A square is ${formatDuration(grid.step)}`;
        for (const [mode, map] of this.maps) {
            await this.loadPart(mode, [{ ...filter, mode }, grid], [shown], async () =>
                map.show(grid, await source.heat({ ...filter, mode }, grid), runsOf(info, mode)));
        }
        await this.loadPart("profile", question, before ? [range, before] : [range], async () => {
            this.profile = await source.profile(filter, range, before);
            showSummary(info, question, this.profile);
        });
        this.showProfile();
        if (this.state.tab === "processes") {
            await this.loadPart("processes", [filter, range], [range], async () => {
                const tasks = await source.processes(filter, range);
                keepingFocus(() => showProcesses(tasks, (changes) => this.change(changes)));
            });
        }
    }

    showProfile() {
        const { profile, state } = this;
        const { fn, search, zoom, flip, sort, kernel } = state;
        /** @param {string} part @param {string[]} inputs */
        const isDue = (part, inputs) => {
            const key = JSON.stringify([this.loaded.get("profile"), inputs]);
            return this.loaded.get(part) !== key && this.loaded.set(part, key);
        };
        /** @param {Partial<State>} changes */
        const change = (changes) => this.change(changes);
        if (!profile)
            return;
        if (isDue("table", [search, sort, kernel]))
            keepingFocus(() => showFunctions(profile, state, this.listsKernel(), change));
        showChosen(fn);
        if (!isDue("graph", [fn, search, zoom, flip]))
            return;

        const marked = markedFrames(profile.tree, state);
        const node = profile.tree.findPath(zoom);
        const zoomed = profile.after.total[node] || profile.before?.total[node] ? node : 0;
        keepingFocus(() => showMatch(profile, marked, state, change));
        this.graph.show(profile, zoomed, Boolean(flip), marked);
        if (this.lastMark !== fn + search)
            this.graph.revealMarked();
        this.lastMark = fn + search;
        byId("unzoom", HTMLButtonElement).disabled = !zoomed;
        byId("download", HTMLButtonElement).disabled = !profile.after.sum;
        byId("panes", HTMLElement).classList.toggle("comparing", Boolean(profile.before));
    }

    showMaps() {
        const modes = this.modes();
        if (modes.join() !== [...this.maps.keys()].join()) {
            this.loaded.clear();
            this.maps = new Map(modes.map((mode) => {
                const map = new HeatMap(mode, (span, isOther) => this.select(mode, span, isOther));
                map.button.onclick = () => this.change({ mode, zoom: "" });
                return [mode, map];
            }));
            byId("maps", HTMLElement).replaceChildren(
                ...Array.from(this.maps.values(), (map) => map.element));
        }
        for (const [mode, map] of this.maps)
            map.mark(this.state.range, this.state.before, mode === this.mode());
    }

    showHeader() {
        const { title, spans } = this.info;
        const hosts = [...new Set(spans.map((run) => run.host))].filter(Boolean);
        const extent = spans.length ? this.extent() : null;
        const step = extent && extent.to - extent.from > DAY / 24 ? MINUTE : SECOND;
        document.title = `${title} – stacksample`;
        byId("title", HTMLElement).textContent = title;
        byId("about", HTMLElement).textContent = !extent ? "" :
            [...hosts.slice(-3), `${formatSpan(widened(extent, step))} ${formatZone(extent.to)}`]
                .join(" · ");
        byId("nothing", HTMLElement).hidden = Boolean(extent);
        byId("nothing-live", HTMLElement).hidden = !this.source.isLive;
        byId("nothing-saved", HTMLElement).hidden = this.source.isLive;
        byId("content", HTMLElement).hidden = !extent;
        showWarnings(this.info);
    }

    showControls() {
        const { state } = this;
        if (!this.info.spans.length)
            return;
        this.showMaps();
        for (const name of /** @type {const} */ (["process", "cgroup", "search"])) {
            const input = byId(name, HTMLInputElement);
            // Leave alone what the user is still typing.
            if (input.dataset.shown !== state[name])
                input.value = input.dataset.shown = state[name];
        }
        const { from, to } = this.extent();
        for (const button of byId("periods", HTMLElement).querySelectorAll("button")) {
            button.hidden = Number(button.value) * SECOND >= to - from;
            button.setAttribute("aria-pressed", String(!state.view && button.value === state.last));
        }
        for (const tab of ["functions", "processes"]) {
            const isShown = (tab === "processes") === (state.tab === "processes");
            byId(tab, HTMLElement).hidden = !isShown;
            byId(`tab-${tab}`, HTMLElement).setAttribute("aria-pressed", String(isShown));
        }
        for (const id of ["zoom-in", "compare", "clear"])
            byId(id, HTMLButtonElement).disabled = !state.range;
        byId("zoom-out", HTMLButtonElement).disabled = !state.view && !state.last;
        byId("compare", HTMLElement).setAttribute("aria-pressed",
            String(this.isPickingOther || Boolean(state.before)));
        byId("kernel", HTMLInputElement).checked = this.listsKernel();
        byId("kernel-choice", HTMLElement).hidden = state.tab === "processes";
        byId("flip", HTMLElement).setAttribute("aria-pressed", String(Boolean(state.flip)));
        byId("hint", HTMLElement).textContent = this.isPickingOther ?
            "Now drag over the other range." :
            state.range ? "" : "Drag over the squares to select a range.";
    }

    /** Follows a growing recording, for as long as the page is open. */
    async follow() {
        for (let costMs = 0, grewAt = -Infinity; ;) {
            const restMs = Math.min(5 * MINUTE, Math.max(LEAST_POLL_MS, POLL_REST * costMs));
            await new Promise((resolve) => setTimeout(resolve, restMs));
            if (document.hidden)
                continue;
            const start = performance.now();
            try {
                const info = await this.source.info();
                const hasGrown = JSON.stringify(info) !== JSON.stringify(this.info);
                grewAt = hasGrown ? start : grewAt;
                byId("live", HTMLElement).hidden = start - grewAt > 10 * SECOND;
                this.info = info;
                if (hasGrown)
                    this.showHeader();
                if (hasGrown || !byId("error", HTMLElement).hidden)
                    await this.update();
            } catch (error) {
                byId("live", HTMLElement).hidden = true;
                showError(error);
            }
            costMs = performance.now() - start;
        }
    }
}

/** @param {unknown} error nothing, to take the last one away */
export function showError(error) {
    const banner = byId("error", HTMLElement);
    banner.hidden = !error;
    banner.textContent = error instanceof Error ? error.message : String(error);
}
