"""flow's probes: per call, on a function with a switch, and on Python."""

import sys
from functools import partial

from .. import peers
from ..context import Bench
from ..flowrun import run_flow
from ..process import Argv, Failure
from ..realwork import free_port, redis_server
from ..report import at_most
from ..stats import interleave, ratios
from ..traces import FlowCounts
from ..units import seconds, times
from ..workloads import Workload

PEER = "bpftrace uprobe and uretprobe, only counting"
PYTHON_JOB = """
import sys, time
def tiny(): pass
def main(rounds):
    start, total = time.perf_counter(), 0
    for i in range(30 * rounds): total += i
    middle = time.perf_counter()
    for i in range(rounds): tiny()
    print(middle - start, (time.perf_counter() - middle) / rounds)
main(int(sys.argv[1]))
"""


def per_call(bench: Bench, function: str, what: str, modes: list[str]) -> None:
    calls = bench.pick(40_000, quick=2000)
    workload = Workload(bench, "functions", calls, *([1] if function == "probed_caller" else []))
    probe = f"{workload.argv[0]}:{function} /pid == cpid/"
    script = f"uprobe:{probe} {{ @entries = count(); }} uretprobe:{probe} {{ @exits = count(); }}"
    bpftrace = peers.bpftrace(script, workload.argv)

    def measure(mode: str) -> float:
        if mode == "peer":
            return workload.measure_checked("call_s", bpftrace, f"@exits: {calls}")
        options = ["-e", "none", "-f", function, "--returns", mode]
        return run_flow(bench, options, workload, calls).call_s

    variants = {mode: partial(measure, mode) for mode in (*modes, "peer")}
    runs = interleave(bench.pick(7, quick=1), variants)
    for mode in modes:
        name = f"a call of {what}, `--returns {mode}`"
        bench.report.compare(name, seconds, runs[mode], PEER, runs["peer"], at_most(1.5))


def switch_in_redis(bench: Bench) -> None:
    keys, port, log = bench.pick(200_000, quick=2000), free_port(), bench.folder / "redis.log"
    client: Argv = ["redis-cli", "-h", "127.0.0.1", "-p", port]
    search: Argv = [*client, "-r", 3, "keys", "*zz*"]
    settings: Argv = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    argv = [redis_server(bench), *settings, "--enable-debug-command", "local"]
    with bench.start(argv, stdout=log) as server:
        server.wait_until(lambda: "Ready to accept" in log.read_text(), "start Redis")
        bench.run([*client, "debug", "populate", keys])

        def traced() -> float:
            flow: Argv = [bench.tool("flow"), "-e", "none", "-f", "keysCommand", "-p", server.pid]
            with bench.start_tracer(flow) as tracer:
                wall_s = bench.run(search).wall_s
                if FlowCounts.parse(tracer.stop().stderr).events != 6:
                    raise Failure("flow did not see the three calls of keysCommand")
                return wall_s

        variants = {"flow": traced, "bare": lambda: bench.run(search).wall_s}
        runs = interleave(bench.pick(7, quick=1), variants)
    name = f"slowdown of Redis's `KEYS` over {keys:,} keys under `-f keysCommand`"
    bench.report.figure(name, times, ratios(runs["flow"], runs["bare"]), at_most(1.1))


def python(bench: Bench) -> None:
    job: Argv = [sys.executable, "-Sc", PYTHON_JOB, bench.pick(100_000, quick=1000)]
    flow: Argv = [bench.tool("flow"), "--lang", "python", "-e", "none", "-o", bench.folder / "out"]

    def measure(argv: Argv) -> list[float]:
        result = bench.folder / "times"
        bench.run(argv, stdout=result)
        return [float(word) for word in result.read_text().split()]

    variants = {"flow": partial(measure, [*flow, "--", *job]), "bare": partial(measure, job)}
    runs = interleave(bench.pick(7, quick=1), variants)
    (loop, call), (bare_loop, bare_call) = (zip(*runs[name]) for name in variants)
    name = "slowdown of a Python loop with no calls under `--lang python`"
    bench.report.figure(name, times, ratios(loop, bare_loop), at_most(1.1))
    bench.report.compare("a call of an empty Python function", seconds, call, "untraced", bare_call)


def run(bench: Bench) -> None:
    bench.need("bpftrace")
    per_call(bench, "probed_leaf", "a function that calls only its own kind", ["safe"])
    per_call(bench, "probed_caller", "one that calls a pointer", ["safe", "fast"])
    switch_in_redis(bench)
    python(bench)
