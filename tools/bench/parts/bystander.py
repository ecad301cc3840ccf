"""What a process that is not the target pays."""

from collections.abc import Callable
from functools import partial

from ..context import Bench
from ..hooks import TRACERS, default_form, hooks_of
from ..process import Argv
from ..report import at_most
from ..stats import added_costs, interleave
from ..units import Unit, percent, seconds
from ..workloads import Workload, idle_shell

Cost = Callable[[], float]


def cost_beside(bench: Bench, tracer: Argv, cost: Cost) -> float:
    with bench.start(tracer) as process:
        process.wait_for_stderr(": tracing\n")
        result = cost()
        process.stop()
        return result


def compare(bench: Bench, name: str, what: str, unit: Unit, cost: Cost, best_of: int) -> None:
    tracer = default_form(bench, name)
    empty = [bench.program("bare"), *hooks_of(bench, tracer)]
    with idle_shell(bench) as target:
        ours = [*tracer, "--verbose", "-p", target.process.pid]
        variants: dict[str, Cost] = {
            "ours": partial(cost_beside, bench, ours, cost),
            "alone": cost,
            "empty": partial(cost_beside, bench, empty, cost),
        }
        runs = interleave(bench.pick(5 * best_of, quick=1), variants)
    added = added_costs(runs, "alone", best_of)
    label = f"`{name}`, {what}"
    bench.report.compare(label, unit, added["ours"], "empty programs", added["empty"], at_most(1.1))


def run(bench: Bench) -> None:
    bench.report.note(
        "Each tool traces an idle process while another one works. The empty BPF programs are on "
        "the hooks that the tool was seen to use. A syscall is timed in the quickest tenth of its "
        "batches and the best of four runs, since this cost falls on every call alike."
    )
    calls = Workload(bench, "syscalls", bench.pick(300_000, quick=20_000))
    spin = Workload(bench, "spin", bench.pick(500, quick=100), 1)
    for name in TRACERS:
        if name.startswith("stacksample"):
            cost = partial(spin.measure, "interrupted_share")
            compare(bench, name, "time taken from a busy loop", percent, cost, 1)
        else:
            cost = partial(calls.measure, "quiet_call_s")
            compare(bench, name, "added per syscall", seconds, cost, 4)
