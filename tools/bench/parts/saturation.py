"""How many busy threads flow keeps up with."""

import os
from functools import partial

from ..context import Bench
from ..flowrun import run_flow
from ..report import at_most, summarise
from ..stats import interleave
from ..units import count, per_second, plain, seconds
from ..workloads import Workload

BUSY_THREADS = 64
OUTPUTS = ("--format text", "--format json", "--format chrome")
CEILING_COLUMNS = ("output", "one thread's ceiling", "a busy thread offers", "threads to saturate")
SIMULATED_COLUMNS = ("simulated CPUs", "output", "`--threads 1`", "2", "3", "5")


def ceilings(bench: Bench, calls: int, rounds: int) -> None:
    workload = Workload(bench, "syscalls", calls)
    variants = {
        name: partial(run_flow, bench, [*name.split(), "--threads", 1], workload, calls)
        for name in OUTPUTS
    }
    start_s = min(bench.run([bench.tool("flow"), "--", "true"]).cpu_s for _ in range(3))
    for name, runs in interleave(rounds, variants).items():
        taken = [run.counts.events / (run.cpu_s - start_s) for run in runs]
        offered = [2 / run.call_s for run in runs]
        threads = [ceiling / one for ceiling, one in zip(taken, offered)]
        cells = [summarise(taken, per_second), summarise(offered, per_second)]
        bench.report.row(CEILING_COLUMNS, [f"`{name}`", *cells, summarise(threads, plain)])


def decided_in_the_kernel(bench: Bench, calls: int, rounds: int) -> None:
    """What is left for flow's own thread does not follow the number of calls."""
    workload, cpus = Workload(bench, "syscalls", calls, BUSY_THREADS), len(os.sched_getaffinity(0))
    for options in "--min 10ms", "-Z", "-c":
        measure = partial(run_flow, bench, options.split(), workload, calls * BUSY_THREADS)
        runs = [measure() for _ in range(rounds)]
        start_s = min(
            bench.run([bench.tool("flow"), *options.split(), "--", "true"]).cpu_s for _ in range(3)
        )
        name = f"`{options}`, {BUSY_THREADS} busy processes on {cpus} CPUs"
        bench.report.figure(f"{name}: lost", count, [run.counts.lost for run in runs], at_most(0))
        own_s = [max(0, run.cpu_s - start_s) for run in runs]
        bench.report.figure(f"flow's own CPU for {calls * BUSY_THREADS:,} calls", seconds, own_s)


def replay(bench: Bench, cpus: int, calls: int, helpers: int, output: str) -> dict[str, float]:
    workload = Workload(bench, "flow_replay", cpus, calls, helpers, int(output == "json"))
    bench.run(workload.argv)
    return workload.take_result()


def simulate(bench: Bench, calls: int, rounds: int) -> None:
    for cpus in 4, 64, 256:
        for output in "text", "json":
            cells = []
            for helpers in 0, 1, 2, 4:
                runs = [replay(bench, cpus, calls, helpers, output) for _ in range(rounds)]
                busiest_s = [max(r["merging_s"], r["formatting_s"] / max(1, helpers)) for r in runs]
                cells.append(per_second(2 * calls / min(busiest_s)))
            bench.report.row(SIMULATED_COLUMNS, [str(cpus), output, *cells])


def run(bench: Bench) -> None:
    bench.report.note(
        "The ceiling is events per second of flow's own CPU time, less its start, with a file "
        "as output. Above it the rings fill, and the excess is counted as lost."
    )
    calls, rounds = bench.pick((1_000_000, 3), quick=(20_000, 1))
    ceilings(bench, calls, rounds)
    decided_in_the_kernel(bench, calls // 10, rounds)
    bench.report.note(
        "**Simulation.** Generated calls from CPUs chosen at random go through the real merge, "
        "pairing and formats to a file. The rate is events per second of the busiest thread's CPU "
        f"time, as if each had a core, in the best of {rounds} runs. It leaves out the cost of "
        "reading what other CPUs wrote."
    )
    simulate(bench, 2 * calls, rounds)
