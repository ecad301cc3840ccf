"""Chromium, through playwright-core, for the viewer's tests and its benchmark."""

import contextlib
import json
import math
import subprocess
from pathlib import Path

import harness


@contextlib.contextmanager
def chromium():
    """Yields a function that makes one call of browser.js: `call("click", "#flip")`."""
    node, executable = harness.need_program("node"), harness.need_program("chromium")
    if not (harness.ROOT / "tests/node_modules/playwright-core").exists():
        harness.cannot_run("playwright-core is missing; run `npm ci --prefix tests`")
    argv = [node, Path(__file__).with_suffix(".js"), executable, str(harness.TIMEOUT * 1000)]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as driver:

        def call(*words):
            print(json.dumps(words), file=driver.stdin, flush=True)
            reply = json.loads(driver.stdout.readline() or '{"error": "the browser has gone"}')
            if "error" in reply:
                raise AssertionError(f"{words}: {reply['error']}")
            return reply.get("result")

        yield call


class Page:
    """The viewer, as its user works it. Each action returns once the page has caught up."""

    def __init__(self, call, url, **options):
        self.call = call
        call("open", url, options)
        self.settle()

    def settle(self):
        self.call("settle")

    def do(self, *words):
        self.call(*words)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.do("keyboard.press", key)

    def enter(self, selector, text):
        self.do("fill", selector, text)
        self.do("press", selector, "Enter")

    def evaluate(self, expression):
        return self.call("evaluate", expression)

    def text(self, selector):
        return " ".join(self.call("innerText", selector).split())

    def box(self, selector):
        return self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )

    def rows(self, table="#functions"):
        return self.evaluate(
            f"Array.from(document.querySelectorAll('{table} tbody tr'),"
            "(row) => Array.from(row.cells, (cell) => cell.innerText.replace(/\\s+/g, ' ')))"
        )

    def pick(self, function):
        self.do("click", f"#functions button[data-key={json.dumps(function, ensure_ascii=False)}]")

    def grid(self, mode):
        canvas = f"document.querySelector('[data-mode={mode}] canvas')"
        data = self.evaluate(f"({{...{canvas}.dataset}})")
        return {name: int(value) for name, value in data.items()}

    def square(self, mode, time_ms):
        """The middle of the square that holds this time, in the window."""
        grid, box = self.grid(mode), self.box(f"[data-mode={mode}] canvas")
        column, row = divmod((time_ms - grid["from"]) // grid["step"], grid["rows"])
        return (
            box["x"] + 58 + (column + 0.5) * (box["width"] - 60) / grid["columns"],
            box["y"] + 2 + (row + 0.5) * 180 / grid["rows"],
        )

    def drag(self, mode, from_ms, to_ms):
        self.stroke(self.square(mode, from_ms), self.square(mode, to_ms - 1))

    def stroke(self, start, end):
        self.call("mouse.move", *start)
        self.call("mouse.down")
        self.call("mouse.move", *end, {"steps": 2})
        self.do("mouse.up")

    def spot(self, lane, time_ms, y):
        """A point in a strip or the scatter, placed by the first heat map's time axis."""
        grid, box = self.grid("cpu"), self.box(f"[data-lane={lane}] canvas")
        part = (time_ms - grid["from"]) / (grid["step"] * grid["rows"] * grid["columns"])
        width = self.box("[data-mode=cpu] canvas")["width"]
        return box["x"] + 58 + part * (width - 60), box["y"] + y

    def dot(self, time_ms, duration_ms):
        data = self.evaluate("({...document.querySelector('[data-lane=requests] canvas').dataset})")
        least, most = float(data["least"]), float(data["most"])
        return self.spot("requests", time_ms, 93 - 86 * math.log(duration_ms / least, most / least))

    def frame(self, depth, share):
        """A point in the graph's row of this depth, `share` of the way across."""
        box = self.box("#graph-rows")
        return box["x"] + share * box["width"], box["y"] + depth * 19 + 2

    def tip(self, point):
        self.call("mouse.move", *point)
        return self.text("#tip") if self.call("isVisible", "#tip") else None

    def colour(self, point):
        """What the canvas under this point has drawn there, as #rrggbb."""
        return self.evaluate(
            """((x, y) => {
                const canvas = document.elementFromPoint(x, y);
                const box = canvas.getBoundingClientRect();
                const { data } = canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1);
                return "#" + Array.from(data.slice(0, 3),
                    (byte) => byte.toString(16).padStart(2, "0")).join("");
            })(%f, %f)"""
            % point
        )

    def themed(self, name):
        """The colours of one of the style sheet's properties."""
        style = "getComputedStyle(document.documentElement)"
        return self.evaluate(f"{style}.getPropertyValue('--{name}')").replace(" ", "").split(",")
