"""stacksample and the recorder: cost and memory."""

import time
from functools import partial

from .. import peers
from ..context import Bench
from ..hooks import default_form
from ..process import Failure, Usage
from ..report import at_most
from ..stats import differences, interleave
from ..traces import read_folded, read_perf_script
from ..units import percent, seconds, size
from ..workloads import Workload, traced_shell

STACKS = 256
MOST_RSS_BYTES = 64 << 20
# Longer than the recorder keeps samples before it writes them.
COMMIT_S = 5


def check_samples(name: str, samples: int, hertz: int, duration_ms: int) -> None:
    if samples < hertz * duration_ms / 1000 / 10:
        raise Failure(f"{name} gave only {samples} samples in {duration_ms} ms at {hertz} Hz")


def capture(bench: Bench, hertz: int, duration_ms: int) -> list[Usage]:
    spin, folded = Workload(bench, "spin", duration_ms, STACKS), bench.folder / "folded"
    usage = bench.run([bench.tool("stacksample"), "-F", hertz, "--", *spin.argv], stdout=folded)
    check_samples("stacksample", read_folded(folded).total(), hertz, duration_ms)
    return [usage]


def capture_with_perf(bench: Bench, hertz: int, duration_ms: int) -> list[Usage]:
    spin = Workload(bench, "spin", duration_ms, STACKS)
    data, text = bench.folder / "perf.data", bench.folder / "perf.txt"
    record = bench.run(peers.perf_record(peers.stack_events(hertz), data, spin.argv))
    script = bench.run(["perf", "script", "-i", data], stdout=text)
    check_samples("perf", read_perf_script(text).total(), hertz, duration_ms)
    return [record, script]


def own_cost(bench: Bench, hertz: int, duration_ms: int) -> None:
    runs = interleave(
        bench.pick(3, quick=1),
        {
            "ours": partial(capture, bench, hertz, duration_ms),
            "perf": partial(capture_with_perf, bench, hertz, duration_ms),
        },
    )
    cpu_s = {name: [sum(step.cpu_s for step in run) for run in runs[name]] for name in runs}
    name = f"own CPU time, {duration_ms / 1000:g} s at {hertz} Hz"
    peer = "`perf record --call-graph dwarf` + `perf script`"
    bench.report.compare(name, seconds, cpu_s["ours"], peer, cpu_s["perf"], at_most(1 / 3))
    peaks = [run[0].peak_rss_bytes for run in runs["ours"]]
    bench.report.figure(f"peak RSS at {hertz} Hz", size, peaks, at_most(MOST_RSS_BYTES))


def slowdown(bench: Bench) -> None:
    spin = Workload(bench, "spin", bench.pick(1000, quick=100), STACKS)
    share = partial(spin.measure, "interrupted_share")
    tracers = "stacksample", "stacksample record"
    variants = {
        name: partial(share, [*default_form(bench, name), "--", *spin.argv]) for name in tracers
    }
    runs = interleave(bench.pick(5, quick=1), {**variants, "alone": share})
    for name in tracers:
        taken = differences(runs[name], runs["alone"])
        bench.report.figure(f"target slowed by `{name}` at 99 Hz", percent, taken, at_most(0.01))


def recorder(bench: Bench) -> None:
    duration_ms, processes = bench.pick((2 * COMMIT_S * 1000, 2500), quick=(300, 50))
    readings = []
    with traced_shell(bench, default_form(bench, "stacksample record")) as (shell, tracer):
        shell.run(Workload(bench, "spin", duration_ms // 2, STACKS).argv)  # loads the symbols
        before_s, started_s = tracer.cpu_s(), time.monotonic()
        shell.run(Workload(bench, "spin", duration_ms, STACKS).argv)
        share = (tracer.cpu_s() - before_s) / (time.monotonic() - started_s)
        name = "recorder's CPU time, as a share of the one busy CPU that it watches"
        bench.report.figure(name, percent, [share], at_most(0.01))
        for batch in processes, 3 * processes:
            shell.run([bench.program("churn"), "busy-processes", batch])
            readings.append(tracer.memory_bytes())
        peak_bytes = tracer.stop().peak_rss_bytes
    name, earlier = f"recorder's RSS after {4 * processes:,} processes", f"after {processes:,}"
    bench.report.compare(name, size, readings[1:], earlier, readings[:1], at_most(1.1))
    bench.report.figure("recorder's peak RSS", size, [peak_bytes], at_most(MOST_RSS_BYTES))


def run(bench: Bench) -> None:
    bench.need("perf")
    bench.report.note(
        "The target is one busy thread, 20 frames deep. Its slowdown is the added share of time "
        "in which it was interrupted or preempted, which it measures itself. That leaves out "
        "cache effects; the part `real` has end-to-end times."
    )
    own_cost(bench, 99, bench.pick(4000, quick=300))
    own_cost(bench, 999, bench.pick(2000, quick=300))
    slowdown(bench)
    recorder(bench)
