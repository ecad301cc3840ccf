"""The cost of `flow --why` and `-k`."""

from functools import partial

from .. import peers
from ..busy_redis import busy_redis
from ..context import Bench
from ..flowrun import run_flow
from ..process import Argv, Failure
from ..report import at_most
from ..stats import added_costs, interleave
from ..units import seconds, size, times
from ..workloads import Workload, traced_shell


def on_redis(bench: Bench) -> None:
    with busy_redis(bench) as redis:
        plain: Argv = [bench.tool("flow"), "--verbose", "--min", "10ms", "-p", redis.server.pid]
        runs = interleave(
            bench.pick(15, quick=1),
            {
                "why": lambda: redis.under([*plain, "--why"]).wall,
                "plain": lambda: redis.under(plain).wall,
            },
        )
    name = "Redis's slowdown under `--min 10ms --why`"
    bench.report.compare(name, times, runs["why"], "`--min 10ms`", runs["plain"], at_most(1.1))


def stack_cost(bench: Bench) -> None:
    """Few enough calls for the rings to hold all their stacks, so that none is skipped."""
    workload, trace = Workload(bench, "syscalls", 2000), bench.folder / "trace"
    flow: Argv = [bench.tool("flow"), "-k", "--buffer", "64M", "-o", trace, "--", *workload.argv]
    strace: Argv = ["strace", "-k", *peers.strace(trace, workload.argv)[1:]]

    def under_flow() -> float:
        stderr = bench.run(flow).stderr
        if ", 0 lost" not in stderr or "warning" in stderr:
            raise Failure(f"flow -k did not take every stack: {stderr}")
        return workload.take_result()["call_s"]

    runs = interleave(
        bench.pick(6, quick=1),
        {
            "alone": lambda: workload.measure("call_s"),
            "flow": under_flow,
            "strace": lambda: workload.measure("call_s", strace),
        },
    )
    added = added_costs(runs, "alone", best_of=2)
    name = "added per syscall by `-k`, best of two"
    bench.report.compare(
        name, seconds, added["flow"], "`strace -k`", added["strace"], at_most(1 / 20)
    )


def unprinted_cost(bench: Bench) -> None:
    calls = bench.pick(500_000, quick=20_000)
    workload = Workload(bench, "syscalls", calls)
    runs = interleave(
        bench.pick(5, quick=1),
        {
            options: partial(run_flow, bench, options.split(), workload, calls)
            for options in ("--min 10ms", "--min 10ms --why", "--min 10ms -k", "-Z -k")
        },
    )
    for options, results in runs.items():
        name = f"a syscall that `{options}` does not print"
        bench.report.figure(name, seconds, [result.call_s for result in results])


def memory(bench: Bench) -> None:
    def peak_bytes(threads: int) -> float:
        argv: Argv = [bench.tool("flow"), "--why", "-o", "/dev/null"]
        with traced_shell(bench, argv) as (shell, tracer):
            for _ in range(threads // 50):
                shell.run([bench.program("churn"), "threads", 50])
            return tracer.stop().peak_rss_bytes

    threads = bench.pick(2000, quick=50)
    short, long = peak_bytes(threads), peak_bytes(10 * threads)
    name = f"peak memory of `--why` over {10 * threads:,} threads"
    bench.report.compare(name, size, [long], "a tenth", [short], at_most(1.2))


def run(bench: Bench) -> None:
    bench.need("strace")
    on_redis(bench)
    stack_cost(bench)
    unprinted_cost(bench)
    memory(bench)
