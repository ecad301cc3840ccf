"""stacksample's memory and faults modes, against memleak and heaptrack."""

import os
from functools import partial
from pathlib import Path

from .. import realwork
from ..context import Bench
from ..process import Argv, Failure
from ..report import at_most
from ..stats import differences, interleave, ratios
from ..traces import read_folded
from ..units import seconds, times
from ..workloads import Workload


def kernel_headers(bench: Bench) -> Path:
    """Debian splits them in two, and BCC takes one folder. Any version serves for uprobes."""
    common = sorted(Path("/usr/src").glob("linux-headers-*-common"))
    if not common:
        raise Failure("memleak needs linux-headers-cloud-amd64; `make bench` installs the peers")
    merged = bench.folder / "headers"
    merged.mkdir()
    own = str(common[-1]).replace("-common", "-cloud-amd64")
    bench.run(["cp", "-rsf", f"{common[-1]}/include", f"{common[-1]}/arch", merged])
    bench.run(["cp", "-rsf", f"{own}/include", f"{own}/arch", merged])
    return merged


def under_ours(bench: Bench, pairs: Workload) -> float:
    folded = bench.folder / "folded"
    argv: Argv = [bench.tool("stacksample"), "--mode", "memory", "-o", folded, "--", *pairs.argv]
    pair_s = pairs.measure("pair_s", argv)
    if not any("leak" in stack for stack in read_folded(folded)):
        raise Failure("stacksample did not find the leak")
    return pair_s


def under_memleak(bench: Bench, pairs: Workload, headers: Path) -> float:
    gate, output = bench.folder / "gate", bench.folder / "memleak"
    gate.unlink(missing_ok=True)
    os.mkfifo(gate)
    with open(gate, "r+b", buffering=0) as opener, bench.start(pairs.argv, stdin=gate) as target:
        argv: Argv = ["env", f"BCC_KERNEL_SOURCE={headers}", "PYTHONUNBUFFERED=1", "memleak-bpfcc"]
        with bench.start([*argv, "-p", target.pid, "-o", 0, 1], stdout=output) as memleak:
            memleak.wait_until(lambda: "Top 10 stacks" in output.read_text(), "attach")
            opener.write(b"\n")
            memleak.wait_until(lambda: "allocations from stack" in output.read_text(), "see a leak")
            result = Path(str(pairs.argv[1]))
            target.wait_until(lambda: result.exists() and "\n" in result.read_text(), "finish")
            # Killed, it leaves its probes in for a while, and the kernel refuses ours beside them.
            memleak.stop()
    return pairs.take_result()["pair_s"]


def malloc_and_free(bench: Bench) -> None:
    pairs = Workload(bench, "pairs", bench.pick(100_000, quick=2000))
    heaptrack: Argv = ["heaptrack", "-o", bench.folder / "heaptrack", *pairs.argv]
    runs = interleave(
        bench.pick(3, quick=1),
        {
            "ours": partial(under_ours, bench, pairs),
            "memleak": partial(under_memleak, bench, pairs, kernel_headers(bench)),
            "heaptrack": partial(pairs.measure_checked, "pair_s", heaptrack, "Heaptrack finished"),
            "alone": partial(pairs.measure, "pair_s"),
        },
    )
    added = {name: differences(runs[name], runs["alone"]) for name in runs}
    compare = partial(bench.report.compare, "added to a malloc and free", seconds, added["ours"])
    compare("bcc's memleak", added["memleak"], at_most(0.5))
    compare("heaptrack, preloaded", added["heaptrack"])


def faults(bench: Bench) -> None:
    work, job = realwork.compile_(bench)
    folded = bench.folder / "folded"
    tracer: Argv = [bench.tool("stacksample"), "--mode", "faults", "-o", folded, "--"]
    job(lambda command: command)  # fills the caches
    runs = interleave(
        bench.pick(7, quick=1),
        {
            "ours": lambda: job(lambda command: [*tracer, *command])[0],
            "alone": lambda: job(lambda command: command)[0],
        },
    )
    if "\ncc1;" not in folded.read_text():
        raise Failure("stacksample saw no fault of the compiler's")
    slowdown = ratios(runs["ours"], runs["alone"])
    bench.report.figure(f"`--mode faults` on {work}", times, slowdown, at_most(1.03))


def run(bench: Bench) -> None:
    bench.need("memleak-bpfcc", "heaptrack", "make")
    bench.report.note(
        "One thread allocates and frees blocks of 16 to 1,000 bytes with glibc, and now and then "
        "leaks one. heaptrack runs inside the target, which it must start."
    )
    malloc_and_free(bench)
    faults(bench)
