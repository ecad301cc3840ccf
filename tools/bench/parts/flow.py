"""flow: cost per call, and output at full speed."""

from functools import partial

from .. import peers
from ..context import Bench
from ..flowrun import run_flow
from ..report import at_least, at_most
from ..stats import added_costs, interleave, ratios
from ..traces import count_lines
from ..units import count, per_second, seconds, times
from ..workloads import Workload


def syscall_cost(bench: Bench) -> None:
    calls = bench.pick(500_000, quick=20_000)
    many, few = Workload(bench, "syscalls", calls), Workload(bench, "syscalls", 2000)
    data, lost = bench.folder / "perf.data", []

    def under_flow() -> float:
        result = run_flow(bench, [], many, calls)
        lost.append(result.counts.lost)
        return result.call_s

    def under_perf() -> float:
        call_s = many.measure("call_s", peers.perf_record(peers.SYSCALL_EVENTS, data, many.argv))
        data.unlink()
        return call_s

    runs = interleave(
        bench.pick(10, quick=1),
        {
            "alone": lambda: many.measure("call_s"),
            "flow": under_flow,
            "perf": under_perf,
            "strace": lambda: few.measure("call_s", peers.strace(bench.folder / "out", few.argv)),
        },
    )
    added = added_costs(runs, "alone", best_of=2)
    bench.report.figure("a syscall, untraced", seconds, runs["alone"])
    name = "added per syscall, text to a file, best of two"
    compare = partial(bench.report.compare, name, seconds)
    compare(added["flow"], "`perf record -e 'raw_syscalls:*'`", added["perf"])
    worst = max(ratios(added["flow"], added["perf"]))
    bench.report.figure(f"the worst of those {len(added['flow'])}", times, [worst], at_most(0.3))
    compare(added["flow"], "`strace -f -ttt -T`", added["strace"])
    bench.report.figure("events lost in those runs", count, [sum(lost)], at_most(0))


def full_speed(bench: Bench) -> None:
    calls = bench.pick(4_000_000, quick=20_000)
    workload = Workload(bench, "syscalls", calls)
    variants = {
        name: partial(run_flow, bench, ["--format", name], workload, calls)
        for name in ("text", "json")
    }
    for name, runs in interleave(bench.pick(3, quick=1), variants).items():
        label = f"{2 * calls:,} events as {name}, worst of {len(runs)} runs"
        lost, late = max(run.counts.lost for run in runs), max(run.counts.late for run in runs)
        bench.report.figure(f"{label}: lost", count, [lost], at_most(0))
        bench.report.figure(f"{label}: late", count, [late], at_most(0))


def line_rate(bench: Bench) -> None:
    calls = bench.pick(1_000_000, quick=10_000)
    data, text = bench.folder / "perf.data", bench.folder / "perf.txt"
    workload = Workload(bench, "syscalls", calls)
    bench.run(peers.perf_record(peers.SYSCALL_EVENTS, data, workload.argv))

    def of_flow() -> float:
        result = run_flow(bench, [], workload, calls)
        return result.lines / result.cpu_s

    def of_perf() -> float:
        cpu_s = bench.run(["perf", "script", "-i", data], stdout=text).cpu_s
        lines = count_lines(text)
        text.unlink()
        return lines / cpu_s

    runs = interleave(bench.pick(3, quick=1), {"flow": of_flow, "perf": of_perf})
    data.unlink()
    name = "lines per second of own CPU time, the start included"
    bench.report.compare(name, per_second, runs["flow"], "`perf script`", runs["perf"], at_least(4))


def run(bench: Bench) -> None:
    bench.need("perf", "strace")
    bench.report.note("One thread reads /dev/zero and writes /dev/null, 64 bytes at a time.")
    syscall_cost(bench)
    full_speed(bench)
    line_rate(bench)
