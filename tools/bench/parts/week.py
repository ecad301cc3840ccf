"""A generated week in the recorder: 16 busy CPUs at 99 Hz, and 50,000 stacks by Zipf's law."""

import os
from functools import partial

from ..context import Bench
from ..process import Failure
from ..report import at_most
from ..stats import interleave
from ..units import seconds, size

SAMPLES_PER_MINUTE = 16 * 99 * 60
# Parts of the recording. Ends that fall on no round time are the most work.
RANGES = {
    "all of it": (0, 1),
    "nearly all, with ragged ends": (0.0007, 0.9993),
    "a seventh, from the middle": (0.4321, 0.575),
    "the last thousandth": (0.999, 1),
}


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
    bench.report.note(
        "The plain scan reads the finest data that the file holds for all of its time: "
        "single samples where they are kept, and each minute's sums before that."
    )
