/*
 * node page.js CHROMIUM URL ROUNDS: works the viewer in Chromium, and prints as JSON the seconds
 * from each action to the frame that shows its result.
 */
"use strict";

const { chromium } = require("../../../tests/node_modules/playwright-core");

/** Runs in the page, so that the time of driving the browser is left out. */
async function timeActions(round) {
    const { document, requestAnimationFrame, MutationObserver, Event } = globalThis;
    const { KeyboardEvent, MouseEvent, PointerEvent } = globalThis;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const settled = () => new Promise((done) => {
        const check = () => document.body.ariaBusy === "false" && done();
        new MutationObserver(check).observe(document.body, { attributes: true });
        check();
    });
    const find = (selector) => document.querySelector(selector);
    const point = (selector, Kind, type, across, down) => {
        const { x, y, width } = find(selector).getBoundingClientRect();
        find(selector).dispatchEvent(
            new Kind(type, { clientX: x + across * width, clientY: y + down, buttons: 1 }));
    };
    const press = (key, shiftKey) =>
        find(".map canvas").dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey }));

    await settled();
    await painted();
    const times = { "opening the page": performance.now() / 1000 };
    const actions = {
        "hovering over the graph": () =>
            point("#graph-canvas", PointerEvent, "pointermove", 0.3, 45),
        "highlighting a function": () => find("#functions tbody button").click(),
        "searching": () => {
            find("#search").value = String(round + 1);
            find("#search").dispatchEvent(new Event("input"));
        },
        "zooming the graph": () => point("#graph-canvas", MouseEvent, "click", 0.3, 45),
        "moving over the heat map": () =>
            point(".map canvas", PointerEvent, "pointermove", 0.2, 90),
        "selecting a range": () => {
            press("End", true);
            press("Enter", false);
        },
    };
    for (const [name, act] of Object.entries(actions)) {
        const start = performance.now();
        act();
        await settled();
        await painted();
        times[name] = (performance.now() - start) / 1000;
    }
    const state = new URLSearchParams(document.location.hash.slice(1));
    if (!["range", "search"].every((key) => state.has(key)) || !find("#error").hidden)
        throw new Error(`the page did not follow: ${state} ${find("#error").textContent}`);
    return times;
}

async function main([executablePath, url, rounds]) {
    const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
    const page = await browser.newPage({ viewport: { width: 1400, height: 860 } });
    const results = [];
    for (let round = 0; round < Number(rounds); round++) {
        await page.goto("about:blank");
        await page.goto(url);
        results.push(await page.evaluate(timeActions, round));
    }
    await browser.close();
    console.log(JSON.stringify(results));
}

main(process.argv.slice(2));
