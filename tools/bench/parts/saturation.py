"""Where flow's one consumer thread saturates."""

import os
from functools import partial

from ..context import Bench
from ..flowrun import run_flow
from ..report import summarise
from ..stats import interleave
from ..units import per_second, percent, plain
from ..workloads import Workload

OUTPUTS = ("--format text", "--format json", "--format chrome", "--min 1ms", "-c")
CEILING_COLUMNS = ("output", "consumer's ceiling", "one thread offers", "threads to saturate it")
LOAD_COLUMNS = ("busy threads", "events offered", "share lost")


def ceilings(bench: Bench, calls: int, rounds: int) -> None:
    workload = Workload(bench, "syscalls", calls)
    variants = {name: partial(run_flow, bench, name.split(), workload, calls) for name in OUTPUTS}
    start_s = min(bench.run([bench.tool("flow"), "--", "true"]).cpu_s for _ in range(3))
    for name, runs in interleave(rounds, variants).items():
        taken = [run.counts.events / (run.cpu_s - start_s) for run in runs]
        offered = [2 / run.call_s for run in runs]
        threads = [ceiling / one for ceiling, one in zip(taken, offered)]
        cells = [summarise(taken, per_second), summarise(offered, per_second)]
        bench.report.row(CEILING_COLUMNS, [f"`{name}`", *cells, summarise(threads, plain)])


def under_load(bench: Bench, calls: int, rounds: int) -> None:
    cpus = len(os.sched_getaffinity(0))
    for workers in sorted({min(cpus, 1 << power) for power in range(5)}):
        workload = Workload(bench, "syscalls", calls, workers)
        runs = [run_flow(bench, [], workload, calls * workers) for _ in range(rounds)]
        offered = [2 * workers / run.call_s for run in runs]
        lost = [run.counts.lost / (run.counts.lost + run.counts.events) for run in runs]
        cells = [f"{workers} of {cpus} CPUs", summarise(offered, per_second)]
        bench.report.row(LOAD_COLUMNS, [*cells, summarise(lost, percent)])


def run(bench: Bench) -> None:
    bench.report.note(
        "The ceiling is events per second of flow's own CPU time, less its start, with a file "
        "as output. Above it the rings fill, and the excess is counted as lost. In the second "
        "table flow writes text, and has to share a CPU once all are busy."
    )
    calls, rounds = bench.pick((1_000_000, 3), quick=(20_000, 1))
    ceilings(bench, calls, rounds)
    under_load(bench, calls, rounds)
