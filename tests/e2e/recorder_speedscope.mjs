// node recorder_speedscope.mjs CHROMIUM SPEEDSCOPE_PAGE FILE...
// Opens each file in speedscope, saves it from there, and prints each one's weights by stack.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const [executablePath, speedscope, ...files] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--no-sandbox", "--enable-unsafe-swiftshader"],
});
const results = [];

for (const file of files) {
  const page = await browser.newPage({ viewport: { width: 640, height: 300 } });
  await page.route(/^https?:/, (route) => route.abort());
  await page.goto(pathToFileURL(speedscope).href);
  await page.setInputFiles("input[type=file]", file);

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByText("Export").click(),
  ]);
  const { shared, profiles } = JSON.parse(readFileSync(await download.path(), "utf8"));
  const weights = {};
  const stack = [];
  let last = 0;

  for (const { type, frame, at } of profiles[0].events) {
    const key = stack.join(";");
    if (key && at > last) weights[key] = (weights[key] ?? 0) + at - last;
    if (type === "O") stack.push(shared.frames[frame].name);
    else stack.pop();
    last = at;
  }
  results.push(weights);
  await page.close();
}
await browser.close();
console.log(JSON.stringify(results));
