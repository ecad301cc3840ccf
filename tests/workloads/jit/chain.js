// Stacks that are known. Says "ready" once it is warm, and runs the case until it is killed.
"use strict";
const { writeSync } = require("fs");

const UNIT = 100000;
const [name, library] = process.argv.slice(2);
const native = { exports: {} };
let sink = 0;
let wantsTrace = name === "lines";

function heavy() {
    let sum = sink;
    for (let i = 0; i < 3 * UNIT; i++) sum = ((sum << 5) + (sum >>> 7) + i) & 0xffffff;
    sink = sum;
}

function light() {
    let sum = sink;
    for (let i = 0; i < UNIT; i++) sum = ((sum << 5) + (sum >>> 7) + i) & 0xffffff;
    sink = sum;
}

function middle() {
    heavy();
    light();
}

function outermost() {
    middle();
}

function recurse(depth) {
    if (depth > 1) recurse(depth - 1);
    else heavy();
}

function called() {
    heavy();
}

function trace() {
    Error.prepareStackTrace = (_, frames) =>
        frames.map((frame) => `${frame.getFunctionName()} (chain.js:${frame.getLineNumber()});`);
    writeSync(1, `${new Error().stack.slice(0, 6).join("")}\n`);
    wantsTrace = false;
}

// One line, so that the trace names the line that is busy.
function leaf(sum, rounds) {
    if (wantsTrace) trace(); while (rounds--) sum = (sum * 31 + rounds) & 0xffff; return sum;
}

function inner(rounds) {
    const start = sink;

    return leaf(start, rounds) + 1;
}

function outer(rounds) {
    sink = inner(rounds);
}

// Makes closures, garbage and code, so that the collector has all of them to move.
function churn(round) {
    const made = new Function("call", `return function made() { return call() + ${round}; }`);
    const young = made(function young() {
        return Array.from({ length: 300 }, (_, i) => ({ i })).length;
    });
    for (let i = 0; i < 300; i++) sink = young();
    if (round % 8 === 0) global.gc?.();
}

function sleeper() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function names() {
    const huge = "x".repeat(10000000);
    const make = (text) => new Function("call", `return function ${text}() { call(); }`)(heavy);
    return [make("größe世界"), make(huge)];
}

const named = name === "names" ? names() : [];

function run(round, rounds) {
    if (name === "split") outermost();
    else if (name === "deep") recurse(200);
    else if (name === "callback") native.exports.bridge(called);
    else if (name === "scramble") native.exports.bridge();
    else if (name === "lines") outer(rounds);
    else if (name === "churn") churn(round);
    else if (name === "names") named[round % 2]();
    else sleeper();
}

function main() {
    const warm = wantsTrace ? 30000 : 0;

    process.dlopen(native, library);
    for (let round = 0; ; round++) {
        if (round === warm) writeSync(1, "ready\n");
        run(round, round < warm ? 10 : UNIT);
    }
}

main();
