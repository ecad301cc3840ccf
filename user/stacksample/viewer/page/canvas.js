/* What the two drawings share: sharp canvases, the theme's colours and the tooltip. */
import { byId, make } from "./dom.js";

/**
 * Sizes and clears a canvas, for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down)
        Object.assign(canvas, { width: across, height: down });
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    context.textBaseline = "middle";
    context.textAlign = "left";
    return context;
}

/** The nearest edge between two of the screen's pixels. @param {number} position */
export function snap(position) {
    return Math.round(position * devicePixelRatio) / devicePixelRatio;
}

/** A custom property of the style sheet, in the current theme. @param {string} name */
export function themed(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * `count` colours that run through the #rrggbb stops in a custom property.
 * @param {string} name
 * @param {number} count
 */
export function ramp(name, count) {
    const stops = themed(name).split(/,\s*/).map(
        (stop) => [1, 3, 5].map((at) => parseInt(stop.slice(at, at + 2), 16)));
    return Array.from({ length: count }, (_, i) => {
        const position = i / (count - 1) * (stops.length - 1);
        const low = Math.min(Math.floor(position), stops.length - 2);
        const channels = stops[low].map(
            (value, c) => Math.round(value + (stops[low + 1][c] - value) * (position - low)));
        return `rgb(${channels.join()})`;
    });
}

/** @param {number} x @param {number} y @param {string[]} lines the first is the heading */
export function showTip(x, y, [heading, ...lines]) {
    const tip = byId("tip", HTMLElement);
    tip.replaceChildren(make("b", "", heading), ...lines.map((line) => make("div", "", line)));
    tip.hidden = false;
    const left = Math.min(x + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
    const top = y + tip.offsetHeight + 26 > innerHeight ? y - tip.offsetHeight - 12 : y + 18;
    tip.style.transform = `translate(${Math.max(4, left)}px, ${Math.max(4, top)}px)`;
}

export function hideTip() {
    byId("tip", HTMLElement).hidden = true;
}

/** For screen readers, to which a canvas says nothing. @param {string[]} lines */
export function announce(lines) {
    byId("spoken", HTMLElement).textContent = lines.join(". ");
}
