/* Ties the parts together: a change of state goes to the URL, and each part is brought up to it. */
import { MODES, rateScale } from "./amounts.js";
import { byId, keepingFocus } from "./dom.js";
import { DAY, MINUTE, SECOND, formatDuration, formatSpan, formatZone } from "./format.js";
import { describeNode, markedFrames, showChosen, showFunctions, showMatch } from "./functions.js";
import { Graph } from "./graph.js";
import { recordedTime, widened } from "./grid.js";
import { runsOf, showEmpty, showSummary, showWarnings } from "./notes.js";
import { showProcesses } from "./processes.js";
import { showExplanation, showLabels, showSlowRequests } from "./requests.js";
import { hasScripts, onlyScripts } from "./scripts.js";
import { profileOfRequest } from "./source.js";
import { formatState, parseDurations, parseState } from "./state.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./format.js").Span} Span */
/** @typedef {import("./state.js").State} State */

const LEAST_POLL_MS = 3 * SECOND;
/** Following a recording may keep its machine busy for one part in this many. */
const POLL_REST = 50;
export const TABS = ["functions", "processes", "slow", "labels"];

export class App {
    /** @param {import("./source.js").Source} source @param {import("./source.js").Info} info */
    constructor(source, info) {
        this.source = source;
        this.info = info;
        this.state = parseState(location.hash);
        this.timeline = new Timeline(this);
        /** @type {import("./source.js").Profile | null} */
        this.rangeProfile = null;
        /** @type {import("./source.js").Profile | null} */
        this.requestProfile = null;
        /** One of those two, as the table and the graph show it.
         * @type {import("./source.js").Profile | null} */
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

    /** @param {"hasUsage" | "hasRequests"} part */
    has(part) {
        return this.info.spans.some((run) => run[part]);
    }

    tabs() {
        return TABS.filter((tab) => tab === "functions" ||
            (tab === "processes" ? this.info.hasProcesses : this.has("hasRequests")));
    }

    tab() {
        return this.tabs().includes(this.state.tab) ? this.state.tab : "functions";
    }

    /** Every wait ends in the scheduler, so for waits the kernel's functions say little. */
    listsKernel() {
        const { kernel, request } = this.state;
        return kernel ? kernel === "1" : this.mode() === "cpu" && !request;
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

    /** The first range stays the subject, and any second is its baseline.
     * @param {Span} span @param {boolean} isBaseline @param {Partial<State>} changes */
    select(span, isBaseline, changes) {
        const isComparing = this.state.range && (isBaseline || this.isPickingOther);
        this.isPickingOther = false;
        this.change({ zoom: "", request: "", ...(isComparing ?
            { before: span, mode: changes.mode ?? this.state.mode } :
            { range: span, before: null, slow: "", ...changes }) });
    }

    swap() {
        const { range, before } = this.state;
        if (before)
            this.change({ range: before, before: range ?? this.question().range });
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
        const { fn, search, zoom, request, before } = this.state;
        if (this.isPickingOther)
            this.toggleCompare();
        else if (fn || search)
            this.change(fn ? { fn: "" } : { search: "" });
        else if (zoom || request)
            this.change(zoom ? { zoom: "" } : { request: "" });
        else
            this.change(before ? { before: null } : { range: null, slow: "" });
    }

    download() {
        if (!this.profile)
            return;
        const link = document.createElement("a");
        const time = new Date(this.question().range.from).toISOString().replace(/[-:]|\.\d+/g, "");
        link.href = URL.createObjectURL(new Blob(this.profile.after.foldedLines()));
        const what = this.requestProfile ? `request-${this.state.request}` : this.mode();
        link.download = `stacksample-${what}${this.info.hasDates ? `-${time}` : ""}.folded`;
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
        const { source, info, state } = this;
        const question = this.question();
        const { filter, range, before } = question;
        const { request } = state;
        /** @param {Partial<State>} changes */
        const change = (changes) => this.change(changes);

        await this.timeline.load(filter);
        await this.loadPart("profile", question, before ? [range, before] : [range], async () => {
            this.rangeProfile = await source.profile(filter, range, before);
            showSummary(info, question, this.rangeProfile, change);
        });
        await this.loadPart("request", request, [], async () => {
            const found = request ? await source.explanation(filter, range, request) : null;
            this.requestProfile = found && profileOfRequest(found);
            showExplanation(found, Boolean(request), change);
        });
        if (this.isStale)
            return;
        this.chooseBasis(question);
        this.showProfile();
        await this.loadTab(question);
    }

    /** @param {import("./notes.js").Question} question */
    chooseBasis({ filter, range, before }) {
        const profile = this.rangeProfile;
        const isByRate = !this.state.shares;
        if (!profile?.before || !before || profile.isByRate === isByRate)
            return;
        const runs = runsOf(this.info, filter.mode);
        for (const { weights, span } of [{ weights: profile.after, span: range },
            { weights: profile.before, span: before }]) {
            weights.scale = isByRate ? rateScale(weights.unit, recordedTime(span, runs)) :
                weights.sum && 1 / weights.sum;
        }
        this.rangeProfile = { ...profile, isByRate };
    }

    /** @param {import("./notes.js").Question} question */
    async loadTab(question) {
        const { source, info, state } = this;
        const { filter, range } = question;
        const [tab, { by, slow }] = [this.tab(), state];
        /** @param {Partial<State>} changes */
        const change = (changes) => this.change(changes);

        if (tab === "processes") {
            await this.loadPart(tab, [filter, range, by], [range], async () => {
                const tasks = await source.processes(filter, range);
                keepingFocus(() => showProcesses(info, tasks, question, by, change));
            });
        } else if (tab === "slow") {
            // Requests keep their own times, however coarse the samples are.
            const span = state.range ?? range;
            const { least, most } = parseDurations(slow);
            await this.loadPart(tab, [filter, span, slow], [span], async () => {
                const found = await source.slowest(filter, span, least, most);
                keepingFocus(() => showSlowRequests(found, state, change));
            });
            showChosen(tab, state.request);
        } else if (tab === "labels") {
            await this.loadPart(tab, [filter, range], [range], async () => showLabels(
                await source.labels(filter, range), Boolean(filter.process || filter.cgroup)));
        }
    }

    showProfile() {
        const { state } = this;
        const whole = this.requestProfile ?? this.rangeProfile;
        const { fn, search, zoom, flip, sort } = state;
        /** @param {string} part @param {string[]} inputs */
        const isDue = (part, inputs) => {
            const key = JSON.stringify([this.requestProfile ? this.loaded.get("request") :
                [this.loaded.get("profile"), whole?.isByRate], state.scripts, inputs]);
            return this.loaded.get(part) !== key && this.loaded.set(part, key);
        };
        /** @param {Partial<State>} changes */
        const change = (changes) => this.change(changes);
        if (whole && isDue("frames", [])) {
            const button = byId("scripts", HTMLElement);
            button.hidden = !hasScripts(whole);
            button.setAttribute("aria-pressed", String(Boolean(state.scripts)));
            this.profile = state.scripts && !button.hidden ? onlyScripts(whole) : whole;
        }
        const { profile } = this;
        if (!profile)
            return;
        if (isDue("table", [search, sort, String(this.listsKernel())]))
            keepingFocus(() => showFunctions(profile, state, this.listsKernel(), change));
        showChosen("functions", fn);
        showEmpty(this.info, this.requestProfile ? null : this.question(), profile);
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

    showHeader() {
        const { title, spans } = this.info;
        const hosts = [...new Set(spans.map((run) => run.host))].filter(Boolean);
        const extent = spans.length ? this.extent() : null;
        const step = extent && extent.to - extent.from > DAY / 24 ? MINUTE : SECOND;
        document.title = `${title} – stacksample`;
        byId("title", HTMLElement).textContent = title;
        byId("process-filter", HTMLElement).hidden = !this.info.hasProcesses;
        byId("cgroup-filter", HTMLElement).hidden = !this.info.isRecording;
        byId("about", HTMLElement).textContent = !extent ? "" : !this.info.hasDates ?
            (this.info.hasTimes ? `${formatDuration(extent.to)}, from the first sample` : "") :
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
        this.timeline.mark();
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
        for (const tab of TABS) {
            const isShown = tab === this.tab();
            byId(`tab-${tab}`, HTMLElement).hidden = !this.tabs().includes(tab);
            byId(tab, HTMLElement).hidden = !isShown;
            byId(`tab-${tab}`, HTMLElement).setAttribute("aria-pressed", String(isShown));
        }
        for (const id of ["zoom-in", "compare", "clear"])
            byId(id, HTMLButtonElement).disabled = !state.range;
        byId("zoom-out", HTMLButtonElement).disabled = !state.view && !state.last;
        byId("compare", HTMLElement).setAttribute("aria-pressed",
            String(this.isPickingOther || Boolean(state.before)));
        byId("kernel", HTMLInputElement).checked = this.listsKernel();
        byId("kernel-choice", HTMLElement).hidden = this.tab() !== "functions";
        byId("comparison", HTMLElement).hidden = !state.before;
        byId("by-rate", HTMLElement).setAttribute("aria-pressed", String(!state.shares));
        byId("by-share", HTMLElement).setAttribute("aria-pressed", String(Boolean(state.shares)));
        byId("panes", HTMLElement).classList.toggle("wide", this.tab() === "labels" ||
            (this.tab() === "processes" && this.has("hasUsage")));
        byId("panes", HTMLElement).classList.toggle("with-requests", this.has("hasRequests"));
        byId("flip", HTMLElement).setAttribute("aria-pressed", String(Boolean(state.flip)));
        byId("hint", HTMLElement).textContent = this.isPickingOther ?
            "Now drag over the baseline." :
            state.range ? "" : "Drag over the squares to select a range.";
    }

    /** Follows a growing recording, for as long as the page is open. */
    async follow() {
        for (let costMs = 0, grewAt = -Infinity; ;) {
            const restMs = Math.min(5 * MINUTE, Math.max(LEAST_POLL_MS, POLL_REST * costMs));
            await new Promise((resolve) => setTimeout(resolve, restMs));
            // The squares must not move from under a drag.
            if (document.hidden || this.timeline.isHeld())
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
