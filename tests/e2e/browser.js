/*
 * Drives Chromium for browser.py. Each line of stdin is a JSON call, [name, ...arguments], and gets
 * one line back. A name is one of `own` below, or a method of Playwright's page: "mouse.move".
 */
"use strict";

const fs = require("node:fs/promises");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

/** Runs in the page. Quicker than waitForSelector(), which polls. */
function settled(timeoutMs) {
    const { document, MutationObserver } = globalThis;
    return new Promise((resolve, reject) => {
        const check = () => document.body.ariaBusy === "false" && resolve();
        new MutationObserver(check).observe(document.body, { attributes: true });
        setTimeout(() => reject(new Error("the page is still busy")), timeoutMs);
        check();
    });
}

async function main([executablePath, timeoutMs]) {
    const browser = await chromium.launch(
        { executablePath, args: ["--disable-quic", "--disable-gpu"] });
    let page = null;
    let pageOptions = null;
    let seen = null;

    async function newPage(options) {
        await page?.context().close();
        const context = await browser.newContext(
            { viewport: { width: 1400, height: 860 }, timezoneId: "UTC", ...options });
        context.setDefaultTimeout(Number(timeoutMs));
        page = await context.newPage();
        page.on("pageerror", (error) => seen.errors.push(error.stack));
        page.on("console", (line) => line.type() === "error" && seen.errors.push(line.text()));
        page.on("request", (request) => seen.requests.push(request.url()));
        page.on("dialog", (dialog) => {
            if (dialog.type() !== "prompt")
                seen.errors.push(`a dialog opened: ${dialog.message()}`);
            return dialog.accept(seen.answer ?? "");
        });
    }

    const own = {
        /** A new window costs more than most tests, so one is kept while its options will do. */
        async open(url, { colorScheme = "light", ...options }) {
            if (JSON.stringify(options) === pageOptions)
                await page.goto("about:blank");
            else
                await newPage(options);
            pageOptions = JSON.stringify(options);
            seen = { errors: [], requests: [], answer: null };
            await page.emulateMedia({ colorScheme });
            await page.goto(url);
        },
        settle: () => page.evaluate(settled, Number(timeoutMs)),
        seen: () => seen,
        answerPrompts(answer) {
            seen.answer = answer;
        },
        async download(selector) {
            const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
            return fs.readFile(await file.path(), "utf8");
        },
        async screenshot(path, fullPage = false) {
            await page.screenshot({ path, fullPage });
        },
        /** A finger's stroke, which the browser may take for scrolling. */
        async swipe([x, y], [toX, toY]) {
            const session = await page.context().newCDPSession(page);
            const touch = (type, ...touchPoints) =>
                session.send("Input.dispatchTouchEvent", { type, touchPoints });
            await touch("touchStart", { x, y });
            for (const part of [0.25, 0.5, 0.75, 1])
                await touch("touchMove", { x: x + part * (toX - x), y: y + part * (toY - y) });
            await touch("touchEnd");
        },
        async reload() {
            await page.reload();
        },
    };

    for await (const line of readline.createInterface({ input: process.stdin })) {
        const [name, ...values] = JSON.parse(line);
        const [method, part] = name.split(".").reverse();
        const target = name in own ? own : part ? page[part] : page;
        try {
            console.log(JSON.stringify({ result: await target[method](...values) }));
        } catch (error) {
            console.log(JSON.stringify({ error: error.message }));
        }
    }
    await browser.close();
}

main(process.argv.slice(2));
