"""Redis under each tool, its peer, and empty programs on its hooks."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import peers
from ..context import Bench
from ..hooks import hooks_of
from ..process import Argv, Process
from ..realwork import free_port, redis_server
from ..report import at_most
from ..stats import interleave, median, ratios
from ..traces import FlowCounts
from ..units import count, times

# A tracer reads symbols and touches its rings just after it attaches.
WARM_UP_S = 0.15
ABOVE_EMPTY = 0.02


@dataclass(frozen=True)
class Cost:
    wall_s: float
    server_cpu_s: float
    stderr: str


def under(bench: Bench, server: Process, load: Argv, tracer: Argv, ready: str) -> Cost:
    def measure() -> tuple[float, float]:
        time.sleep(WARM_UP_S)
        before_s = server.cpu_s()
        return bench.run(load).wall_s, server.cpu_s() - before_s

    if not tracer:
        return Cost(*measure(), "")
    with bench.start(tracer) as process:
        process.wait_for_stderr(ready)
        costs = measure()
        return Cost(*costs, process.stop().stderr)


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
        "nothing": ([], ""),
        "stacksample": ours("stacksample", "-o", output),
        "stacksample's hooks": empty("stacksample"),
        "perf, DWARF": perf(peers.stack_events()),
        "iotop-bpf": ours("iotop-bpf", "--output", output),
        "iotop-bpf's hooks": empty("iotop-bpf"),
    }


def report(bench: Bench, runs: dict[str, list[Cost]]) -> None:
    def slowdown(name: str, field: str = "wall_s") -> list[float]:
        ours, bare = ([getattr(cost, field) for cost in runs[key]] for key in (name, "nothing"))
        return ratios(ours, bare)

    def against_goal(name: str, goal: float, field: str = "wall_s") -> None:
        hooks = slowdown(f"{name.split()[0]}'s hooks", field)
        bound = median(hooks) + ABOVE_EMPTY if median(hooks) > goal else goal
        what = "" if field == "wall_s" else ", the server's CPU time"
        bench.report.figure(f"`{name}`{what}", times, slowdown(name, field), at_most(bound))

    peer = "`perf record -e 'raw_syscalls:*'`"
    bench.report.compare(
        "`flow`", times, slowdown("flow"), peer, slowdown("perf, syscalls"), at_most(1)
    )
    lost = sum(FlowCounts.parse(cost.stderr).lost for cost in runs["flow"])
    bench.report.figure("events that it lost", count, [lost], at_most(0))
    for field, what in ("wall_s", ""), ("server_cpu_s", ", the server's CPU time"):
        against_goal("flow --min 10ms", 1.05, field)
        against_goal("flow -c", 1.05, field)
        bench.report.figure(f"empty programs there{what}", times, slowdown("flow's hooks", field))
    for name, goal in ("iotop-bpf", 1.05), ("stacksample", 1.02):
        against_goal(name, goal)
        bench.report.figure("empty programs there", times, slowdown(f"{name}'s hooks"))
    bench.report.figure("`perf record --call-graph dwarf`", times, slowdown("perf, DWARF"))


def run(bench: Bench) -> None:
    bench.need("perf", "taskset")
    rounds, requests, port = bench.pick(15, quick=1), bench.pick(15_000, quick=1000), free_port()
    bench.report.note(
        f"The time of {2 * requests:,} requests on loopback against the untraced time, in {rounds} "
        "rounds. The server and its client have a CPU each, and only the server is traced. Where "
        f"empty programs on a tool's hooks miss the goal, it is their figure plus {ABOVE_EMPTY}."
    )
    log = bench.folder / "redis.log"
    settings: Argv = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    load: Argv = ["taskset", "-c", 1, "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q"]
    load = [*load, "-t", "set,get", "-n", requests]
    with bench.start(["taskset", "-c", 0, redis_server(bench), *settings], stdout=log) as server:
        server.wait_until(lambda: "Ready to accept" in log.read_text(), "start Redis")
        choices = tracers(bench, server.pid, bench.folder / "output")
        variants = {name: partial(under, bench, server, load, *choices[name]) for name in choices}
        report(bench, interleave(rounds, variants))
