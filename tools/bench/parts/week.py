"""A generated week in the recorder: 16 busy CPUs at 99 Hz, and 50,000 stacks by Zipf's law."""

import json
import os
from functools import partial

from ..context import Bench
from ..process import Argv, Failure
from ..report import at_most
from ..stats import interleave
from ..units import percent, seconds, size

SAMPLES_PER_MINUTE = 16 * 99 * 60
# Parts of the recording. Ends that fall on no round time are the most work.
RANGES = {
    "all of it": (0, 1),
    "nearly all, with ragged ends": (0.0007, 0.9993),
    "a seventh, from the middle": (0.4321, 0.575),
    "the last thousandth": (0.999, 1),
}


def disks_and_memory(bench: Bench, minutes: int, stacks_bytes: int) -> None:
    """In a file of their own, whose size is the most that they can add to the other."""
    week, recording = bench.program("week_usage"), bench.folder / "usage.db"
    written = int(bench.output([week, "write", recording, f"{minutes}m"]))
    growth = recording.stat().st_size / stacks_bytes
    bench.report.figure("added by I/O and memory", percent, [growth], at_most(0.25))
    answer = bench.folder / "answer"

    def time_strips() -> float:
        wall_s = bench.run([week, "series", recording], stdout=answer).wall_s
        if int(answer.read_text()) != written:
            raise Failure(f"the strips hold {answer.read_text()} bytes, not {written}")
        return wall_s

    def time_table() -> float:
        iotop: Argv = [bench.tool("iotop-bpf"), "--read", recording, "--json", "--rows", "50"]
        wall_s = bench.run(iotop, stdout=answer).wall_s
        counted = json.loads(answer.read_text().splitlines()[-1])["sum"]["disk_write_bytes"]
        if counted != written:
            raise Failure(f"iotop-bpf counted {counted} bytes, not {written}")
        return wall_s

    queries = {"disk and memory strips": time_strips, "`iotop-bpf --read` of all of it": time_table}
    for title, series in interleave(bench.pick(3, quick=1), queries).items():
        bench.report.figure(title, seconds, series, at_most(1))


def run(bench: Bench) -> None:
    minutes = bench.pick(7 * 24 * 60, quick=20)
    week, recording = bench.program("week"), bench.folder / "week.db"
    bench.run([week, "write", recording, f"{minutes}m"])
    bench.report.figure("the file", size, [recording.stat().st_size], at_most(1 << 30))

    def time_query(query: str, start: float = 0, end: float = 1) -> float:
        """Each query is a new process, which has nothing of the file in its memory."""
        ends = [str(start), str(end)] if query == "graph" else []
        answer = bench.folder / "answer"
        usage = bench.run([week, query, recording, *ends], stdout=answer)
        counted, expected = int(answer.read_text()), (end - start) * minutes * SAMPLES_PER_MINUTE
        # An end inside a merged minute takes the whole of it.
        slack = 0 if (start, end) == (0, 1) else 2 * SAMPLES_PER_MINUTE
        if abs(counted - expected) > slack:
            raise Failure(f"{query} counted {counted} samples, not {expected:.0f}")
        return usage.wall_s

    stacksample, as_table = bench.tool("stacksample"), ["--format", "top", "-o", os.devnull]
    runs = interleave(
        bench.pick(3, quick=1),
        {
            **{name: partial(time_query, name) for name in ("heat", "scan-heat", "scan-graph")},
            **{name: partial(time_query, "graph", *ends) for name, ends in RANGES.items()},
            "report": lambda: bench.run([stacksample, "report", recording, *as_table]).wall_s,
        },
    )
    rows = [("heat map", "heat", "scan-heat")]
    rows += [(f"graph of {name}", name, "scan-graph") for name in RANGES]
    for title, name, scan in rows:
        bench.report.figure(title, seconds, runs[name], at_most(1))
        bench.report.compare(title, seconds, runs[name], "a plain scan", runs[scan], at_most(0.1))
    bench.report.figure("`report --format top` of all of it", seconds, runs["report"], at_most(1))
    disks_and_memory(bench, minutes, recording.stat().st_size)
    bench.report.note(
        "The plain scan reads the finest data that the file holds for all of its time: "
        "single samples where they are kept, and each minute's sums before that."
    )
