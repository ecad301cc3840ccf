"""Growth at ten times the work."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..context import Bench
from ..process import Argv
from ..report import at_most
from ..stats import interleave
from ..units import seconds, size
from ..workloads import Workload, traced_shell


@dataclass(frozen=True)
class Case:
    tracer: str
    what: str
    amount: int
    workload: Callable[[int], Argv]
    keeps_each: bool = False  # the output needs something of each, so memory may follow the work
    rounds: int = 3


def cases(bench: Bench) -> list[Case]:
    churn = bench.program("churn")

    def events(amount: int) -> Argv:
        return Workload(bench, "syscalls", amount // 2).argv

    def threads(amount: int) -> Argv:
        return [churn, "threads", amount]

    def files(amount: int) -> Argv:
        return [churn, "files", amount, bench.folder]

    def duration(milliseconds: int) -> Argv:
        return Workload(bench, "spin", max(100, milliseconds), 256).argv

    def stacks(amount: int) -> Argv:
        """Three samples for each stack, which finds nearly all of them."""
        return Workload(bench, "spin", max(100, amount * 3 // 5), amount).argv

    return [
        Case("flow", "events", 400_000, events),
        Case("flow --min 1ms", "events", 400_000, events),
        Case("flow -c", "events", 400_000, events),
        Case("flow", "threads that come and go", 2000, threads),
        Case("flow", "files", 3000, files),
        Case("iotop-bpf -b", "threads that come and go", 2000, threads),
        Case("iotop-bpf -b --by file", "files", 3000, files, keeps_each=True),
        Case("stacksample -F 4999", "distinct stacks", 1000, stacks, keeps_each=True, rounds=1),
        Case("stacksample -F 999", "ms of sampling", 600, duration, rounds=1),
    ]


def trace(bench: Bench, case: Case, amount: int) -> tuple[float, float]:
    """The CPU time from the attach to the exit, and the peak RSS."""
    name, *options = case.tracer.split()
    with traced_shell(bench, [bench.tool(name), *options]) as (shell, tracer):
        start_s = tracer.cpu_s()
        shell.run(case.workload(amount))
        usage = tracer.stop()
    return usage.cpu_s - start_s, usage.peak_rss_bytes


def run(bench: Bench) -> None:
    bench.report.note(
        "The tool's own CPU time once it is attached, and its peak RSS. Memory may follow the work "
        "only where the output needs a row for each thing. Each bound leaves a fifth for noise."
    )
    for case in cases(bench):
        amount = bench.pick(case.amount, quick=case.amount // 20)
        runs = interleave(
            bench.pick(case.rounds, quick=1),
            {str(scale): partial(trace, bench, case, scale * amount) for scale in (1, 10)},
        )
        name, tenth = f"`{case.tracer}`, {10 * amount:,} {case.what}", "a tenth"
        small_s, small_bytes = zip(*runs["1"])
        large_s, large_bytes = zip(*runs["10"])
        bench.report.compare(f"{name}: CPU", seconds, large_s, tenth, small_s, at_most(12))
        most = at_most(12 if case.keeps_each else 1.2)
        bench.report.compare(f"{name}: memory", size, large_bytes, tenth, small_bytes, most)
