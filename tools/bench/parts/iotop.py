"""iotop-bpf: cost and memory."""

import time
from itertools import pairwise

from .. import peers
from ..context import Bench
from ..process import Argv
from ..report import at_most
from ..stats import added_costs, interleave
from ..units import seconds, size
from ..workloads import Workload, traced_shell

INTERVAL_S = 1


def added_cost(bench: Bench) -> None:
    calls = Workload(bench, "syscalls", bench.pick(500_000, quick=20_000))
    bpftrace = peers.bpftrace(peers.SUM_BYTES, calls.argv)
    runs = interleave(
        bench.pick(15, quick=1),
        {
            "ours": lambda: calls.measure("call_s", [bench.tool("iotop-bpf"), "--", *calls.argv]),
            "alone": lambda: calls.measure("call_s"),
            "peer": lambda: calls.measure_checked("call_s", bpftrace, r"@bytes\[\d+\]: \d{7}"),
        },
    )
    added = added_costs(runs, "alone", best_of=3)
    name, peer = "added per read or write, best of three", "bpftrace `sum()`"
    bench.report.compare(name, seconds, added["ours"], peer, added["peer"], at_most(0.6))


def memory_with_threads(bench: Bench, view: str) -> None:
    threads = bench.pick(10_000, quick=100)
    iotop: Argv = [bench.tool("iotop-bpf"), "-b", "-d", str(INTERVAL_S), "--by", view]
    with traced_shell(bench, iotop) as (shell, tracer):
        shell.run([bench.program("churn"), "live-threads", threads])
        peak_bytes = tracer.stop().peak_rss_bytes
    name = f"peak RSS with {threads:,} threads, by {view}"
    bench.report.figure(name, size, [peak_bytes], at_most(32 << 20))


def memory_with_processes(bench: Bench) -> None:
    """The first reading comes after the 10,000 exited processes that the totals keep by design."""
    early, late = bench.pick((20_000, 100_000), quick=(200, 1000))
    iotop: Argv = [bench.tool("iotop-bpf"), "--json", "-d", str(INTERVAL_S)]
    readings = []
    with traced_shell(bench, iotop) as (shell, tracer):
        for processes in early, late - early, late:
            shell.run([bench.program("churn"), "processes", processes])
            time.sleep(1.5 * INTERVAL_S)
            readings.append(tracer.memory_bytes())
        tracer.stop()
    for (before, first), (after, second) in pairwise(zip((early, late, 2 * late), readings)):
        name = f"RSS after {after:,} short-lived processes"
        bench.report.compare(name, size, [second], f"after {before:,}", [first], at_most(1.1))


def run(bench: Bench) -> None:
    bench.need("bpftrace")
    added_cost(bench)
    for view in "process", "thread":
        memory_with_threads(bench, view)
    memory_with_processes(bench)
