/*
 * Drives Chromium for browser.py. Each line of stdin is a JSON call, [name, ...arguments], and gets
 * one line back. A name is one of `own` below, or a method of Playwright's page: "mouse.move".
 */
"use strict";

const fs = require("node:fs/promises");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

async function main([executablePath, timeoutMs]) {
    const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
    let page = null;
    let seen = null;

    const own = {
        async open(url, options) {
            await page?.context().close();
            const context = await browser.newContext(
                { viewport: { width: 1400, height: 860 }, timezoneId: "UTC", ...options });
            const log = { errors: [], requests: [], answer: null };
            context.setDefaultTimeout(Number(timeoutMs));
            page = await context.newPage();
            page.on("pageerror", (error) => log.errors.push(error.stack));
            page.on("console", (line) => line.type() === "error" && log.errors.push(line.text()));
            page.on("request", (request) => log.requests.push(request.url()));
            page.on("dialog", (dialog) => {
                if (dialog.type() !== "prompt")
                    log.errors.push(`a dialog opened: ${dialog.message()}`);
                return dialog.accept(log.answer ?? "");
            });
            seen = log;
            await page.goto(url);
        },
        seen: () => seen,
        answerPrompts(answer) {
            seen.answer = answer;
        },
        async download(selector) {
            const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
            return fs.readFile(await file.path(), "utf8");
        },
        async screenshot(path) {
            await page.screenshot({ path });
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
