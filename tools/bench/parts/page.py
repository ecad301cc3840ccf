"""The viewer in Chromium, on a generated week of 16 busy CPUs with 50,000 stacks."""

import json
import shutil
from pathlib import Path

from ..context import ROOT, Bench
from ..process import Failure
from ..report import at_most
from ..units import seconds, size

# What needs new data may take a second. The rest must feel immediate.
LIMITS_S = {"opening the page": None, "selecting a range": 1.0}
IMMEDIATE_S = 0.1


def time_page(bench: Bench, title: str, url: str) -> None:
    driver, chromium = Path(__file__).with_suffix(".js"), str(shutil.which("chromium"))
    rounds = json.loads(bench.output(["node", driver, chromium, url, str(bench.pick(5, quick=1))]))
    for action in rounds[0]:
        limit_s = LIMITS_S.get(action, IMMEDIATE_S)
        times = [times[action] for times in rounds]
        target = at_most(limit_s) if limit_s else None
        bench.report.figure(f"{title}: {action}", seconds, times, target)


def measure(bench: Bench, recording: Path) -> None:
    stacksample = bench.tool("stacksample")
    address, page = bench.folder / "address", bench.folder / "hours.html"
    with bench.start([stacksample, "serve", recording], stdout=address) as server:
        server.wait_until(lambda: address.read_text().endswith("\n"), "print its address")
        time_page(bench, "served", address.read_text().strip())
        bench.report.figure("memory of `serve`", size, [server.stop().peak_rss_bytes])

    # Six hours already reach the file's limit on entries, and a week takes 28 times as long.
    usage = bench.run([stacksample, "report", recording, "--from", "-6h", "-o", page])
    bench.report.figure("writing six hours as HTML", seconds, [usage.wall_s])
    bench.report.figure("that file", size, [page.stat().st_size])
    time_page(bench, "from the file", page.as_uri())
    bench.report.note(
        "Each time runs from the action to the frame that shows its result, in headless Chromium "
        "with no GPU. The range selected is most of the recording."
    )


def run(bench: Bench) -> None:
    bench.need("node", "chromium")
    if not (ROOT / "tests/node_modules/playwright-core").exists():
        raise Failure("playwright-core is missing; run `npm ci --prefix tests`")
    recording = bench.folder / "week.db"
    bench.run([bench.program("week"), "write", recording, bench.pick("7d", quick="20m")])
    measure(bench, recording)
