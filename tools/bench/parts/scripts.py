"""Stacks of Python, Perl, Ruby and PHP: the target's slowdown, and our cost against py-spy's."""

import os
import shutil
from functools import partial
from pathlib import Path

from ..context import ROOT, Bench
from ..process import Argv, Failure
from ..report import at_most
from ..stats import differences, interleave
from ..traces import read_folded
from ..units import percent, seconds

SCRIPTS = ROOT / "tools/bench/programs/scripts"
INTERPRETERS = {
    "Python": ("/usr/bin/python3", "gaps.py"),
    "Perl": ("perl", "gaps.pl"),
    "Ruby": ("ruby", "gaps.rb"),
    "PHP": ("php", "gaps.php"),
}
CACHE = Path(os.environ.get("TRACEKIT_CACHE", Path.home() / ".cache/tracekit"))


def check_frames(folded: Path, file: str) -> None:
    if not any(file in frame for stack in read_folded(folded) for frame in stack):
        raise Failure(f"no frame of {file} was sampled")


def lost_share(bench: Bench, program: str, script: str, is_sampled: bool) -> float:
    folded = bench.folder / "folded"
    tracer: Argv = [bench.tool("stacksample"), "-o", folded, "--"] if is_sampled else []
    share = float(bench.output([*tracer, program, SCRIPTS / script, bench.pick(0.7, quick=0.2)]))
    if is_sampled:
        check_frames(folded, script)
    return share


def slowdown(bench: Bench, name: str, program: str, script: str) -> None:
    measure = partial(lost_share, bench, program, script)
    variants = {"sampled": partial(measure, True), "alone": partial(measure, False)}
    runs = interleave(bench.pick(3, quick=1), variants)
    taken = differences(runs["sampled"], runs["alone"])
    bench.report.figure(f"{name} slowed at 99 Hz", percent, taken, at_most(0.01))


def find_py_spy(bench: Bench) -> Path | None:
    program = Path(shutil.which("py-spy") or CACHE / "runtimes/py-spy/bin/py-spy")
    if not program.exists() and shutil.which("micromamba"):
        channel = ["--override-channels", "-c", "conda-forge"]
        bench.run(["micromamba", "create", "-qy", *channel, "-p", program.parents[1], "py-spy"])
    return program if program.exists() else None


def cpu_of(bench: Bench, profiler: Argv) -> float:
    folded = bench.folder / "folded"
    with bench.start(["/usr/bin/python3", SCRIPTS / "flask_site.py", 600]) as site:
        site.wait_until(lambda: site.cpu_s() > 0.4, "start serving")
        usage = bench.run([*profiler, "-d", bench.pick(8, quick=1), "-o", folded, "-p", site.pid])
    check_frames(folded, "app.py")
    return usage.cpu_s


def against_py_spy(bench: Bench, py_spy: Path) -> None:
    profilers: dict[str, Argv] = {
        "ours": [bench.tool("stacksample"), "--lines"],
        "py-spy": [py_spy, "record", "--rate", 99, "--format", "raw"],
    }
    variants = {name: partial(cpu_of, bench, argv) for name, argv in profilers.items()}
    runs = interleave(bench.pick(2, quick=1), variants)
    name = f"own CPU time, {bench.pick(8, quick=1)} s of Flask at 99 Hz with lines"
    peer = f"{bench.output([py_spy, '--version']).strip()}, without native frames"
    bench.report.compare(name, seconds, runs["ours"], peer, runs["py-spy"], at_most(1))


def run(bench: Bench) -> None:
    bench.need(*(program for program, _ in INTERPRETERS.values()))
    bench.report.note(
        "Each target is 30 script frames deep. Its slowdown is the added share of time in which "
        "it was interrupted or preempted, which it measures itself."
    )
    for name, (program, script) in INTERPRETERS.items():
        slowdown(bench, name, program, script)
    py_spy = find_py_spy(bench)
    if py_spy:
        against_py_spy(bench, py_spy)
    else:
        bench.report.note("py-spy was not run: neither it nor micromamba is on PATH.")
