"""The merge on large machines: a simulation."""

import re
from functools import partial

from ..context import Bench
from ..process import Failure
from ..report import summarise
from ..stats import interleave
from ..units import per_second, size
from ..workloads import Workload

CPU_COUNTS = (2, 16, 64, 256)
COLUMNS = ("simulated CPUs", "events merged", "each ring", "all rings")


def default_ring_bytes(bench: Bench) -> int:
    found = re.search(r"--buffer .*default: (\d+)M", bench.output([bench.tool("flow"), "--help"]))
    if not found:
        raise Failure("flow --help does not give the default of --buffer")
    return int(found[1]) << 20


def replay(bench: Bench, cpus: int, events: int) -> dict[str, float]:
    workload = Workload(bench, "replay", cpus, events, default_ring_bytes(bench))
    bench.run(workload.argv)
    return workload.take_result()


def run(bench: Bench) -> None:
    bench.report.note(
        "**Simulation.** Generated events from CPUs chosen at random go through the real merge, "
        "in rings of `flow`'s default size, and are checked for order. The rate is per second of "
        "one thread's CPU time. It leaves out formatting, and the cache misses of reading what "
        "other CPUs wrote."
    )
    events = bench.pick(5_000_000, quick=200_000)
    variants = {str(cpus): partial(replay, bench, cpus, events) for cpus in CPU_COUNTS}
    for cpus, runs in interleave(bench.pick(5, quick=1), variants).items():
        rate = summarise([events / result["merge_s"] for result in runs], per_second)
        ring_bytes = runs[0]["ring_bytes"]
        bench.report.row(COLUMNS, [cpus, rate, size(ring_bytes), size(ring_bytes * int(cpus))])
