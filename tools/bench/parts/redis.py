"""Redis under each tool, its peer, and empty programs on its hooks."""

import math
from functools import partial
from pathlib import Path

from .. import peers
from ..busy_redis import TRACED_S, Slowdown, busy_redis
from ..context import Bench
from ..hooks import hooks_of
from ..process import Argv
from ..report import at_most
from ..stats import interleave, median, median_margin
from ..traces import FlowCounts
from ..units import count, times

ABOVE_EMPTY = 0.02
FIELDS = {"wall": "", "server_cpu": ", the server's CPU time"}


def tracers(bench: Bench, pid: int, output: Path) -> dict[str, tuple[Argv, str]]:
    """Each command line, and what it says once it is attached."""

    def ours(name: str, *options: str | Path) -> tuple[Argv, str]:
        return [bench.tool(name), *options, "--verbose", "-p", pid], ": tracing\n"

    def empty(name: str) -> tuple[Argv, str]:
        return [bench.program("bare"), *hooks_of(bench, [bench.tool(name)])], ": tracing\n"

    def perf(events: Argv) -> tuple[Argv, str]:
        # With a delay, perf says when its events begin.
        options: Argv = [*events, "--delay=1", "-p", pid]
        return peers.perf_record(options, output.with_suffix(".perf"), []), "Events enabled"

    return {
        "flow": ours("flow", "-o", output),
        "perf, syscalls": perf(peers.SYSCALL_EVENTS),
        "flow --min 10ms": ours("flow", "--min", "10ms", "-o", output),
        "flow -c": ours("flow", "-c", "-o", output),
        "flow's hooks": empty("flow"),
        "nothing": (["sh", "-c", "echo resting >&2; exec sleep 60"], "resting"),
        "stacksample": ours("stacksample", "-o", output),
        "stacksample's hooks": empty("stacksample"),
        "perf, DWARF": perf(peers.stack_events()),
        "iotop-bpf": ours("iotop-bpf", "--output", output),
        "iotop-bpf's hooks": empty("iotop-bpf"),
    }


def report(bench: Bench, runs: dict[str, list[Slowdown]]) -> None:
    def slowdown(name: str, field: str = "wall") -> list[float]:
        return [getattr(result, field) for result in runs[name]]

    def against_goal(name: str, goal: float, field: str = "wall") -> None:
        hooks = median(slowdown(f"{name.split()[0]}'s hooks", field))
        bound = at_most(hooks + ABOVE_EMPTY if hooks > goal else goal)
        bench.report.figure(f"`{name}`{FIELDS[field]}", times, slowdown(name, field), bound)

    for field, what in FIELDS.items():
        perf = slowdown("perf, syscalls", field)
        against_goal("flow", median(perf), field)
        bench.report.figure(f"`perf record -e 'raw_syscalls:*'`{what}", times, perf)
        against_goal("flow --min 10ms", 1.05, field)
        against_goal("flow -c", 1.05, field)
        bench.report.figure(f"empty programs there{what}", times, slowdown("flow's hooks", field))
    lost = sum(FlowCounts.parse(result.stderr).lost for result in runs["flow"])
    bench.report.figure("events that `flow` lost", count, [lost], at_most(0))
    for name, goal in ("iotop-bpf", 1.05), ("stacksample", 1.02):
        against_goal(name, goal)
        bench.report.figure("empty programs there", times, slowdown(f"{name}'s hooks"))
    bench.report.figure("`perf record --call-graph dwarf`", times, slowdown("perf, DWARF"))
    bench.report.figure("no tracer, as a check of the method", times, slowdown("nothing"))

    margin = median([median_margin(slowdown(name)) for name in runs])
    rounds = math.ceil(len(runs["flow"]) * (margin / ABOVE_EMPTY) ** 2)
    bench.report.note(
        f"A typical median here is good to {margin:.3f} either way, with 95% confidence. "
        f"To settle {ABOVE_EMPTY} takes about {rounds} rounds."
    )


def run(bench: Bench) -> None:
    bench.need("perf")
    rounds = bench.pick(35, quick=1)
    bench.report.note(
        f"The time per request over {TRACED_S} s under a tracer, against that just before and "
        f"after it, in {rounds} rounds. The server and its client have a CPU each, and only the "
        "server is traced. Where empty programs on a tool's hooks miss the goal, it is their "
        f"figure plus {ABOVE_EMPTY}."
    )
    with busy_redis(bench) as redis:
        choices = tracers(bench, redis.server.pid, bench.folder / "output")
        variants = {name: partial(redis.under, *choice) for name, choice in choices.items()}
        report(bench, interleave(rounds, variants))
