"""Runs the benchmarks and prints Markdown. Fails if a part did; a missed target is a result."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType

from . import parts
from .context import Bench
from .process import Failure
from .report import Report

IN_NAMESPACE = "TRACEKIT_BENCH_HAS_TRACEFS"


def find_parts() -> dict[str, ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules(parts.__path__))
    return {name: importlib.import_module(f"{parts.__name__}.{name}") for name in names}


def title(part: ModuleType) -> str:
    return (part.__doc__ or part.__name__).splitlines()[0].rstrip(".")


def parse_arguments(known: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:16}{title(known[name])}" for name in known),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all")
    parser.add_argument("--quick", action="store_true", help="only show that the parts work")
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name not in known:
            parser.error(f"there is no part '{name}'; choose from {', '.join(known)}")
    return arguments


def enter_mount_namespace() -> None:
    """perf and bpftrace need tracefs. It is mounted where only they and we can see it."""
    if os.geteuid() != 0 or os.environ.get(IN_NAMESPACE):
        return
    os.environ[IN_NAMESPACE] = "1"
    script = 'mountpoint -q "$0" || mount -t tracefs tracefs "$0"; exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-c", script, "/sys/kernel/tracing"]
    os.execvp("unshare", [*wrapper, sys.executable, *sys.orig_argv[1:]])


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), "
        f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start. "
        "Figures are medians of interleaved runs, with quartiles in brackets. Ratios are taken "
        "within each round. A result is within noise if a quartile lies across the target."
    )


def run_part(name: str, part: ModuleType, report: Report, is_quick: bool) -> bool:
    report.heading(f"{title(part)} (`{name}`)")
    started_s = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="tracekit-bench-") as folder:
            part.run(Bench(report, Path(folder), is_quick))
    except Failure as failure:
        report.note(f"**Failed:** {failure}")
        return False
    print(f"\nbench: {name} took {time.monotonic() - started_s:.0f} s", file=sys.stderr)
    return True


def main() -> int:
    known = find_parts()
    arguments = parse_arguments(known)
    enter_mount_namespace()
    report = Report()
    print("# Benchmarks")
    report.note(describe_machine())
    if arguments.quick:
        report.note("**This is a quick run: its figures and results mean nothing.**")
    chosen = arguments.parts or list(known)
    failed = [name for name in chosen if not run_part(name, known[name], report, arguments.quick)]
    report.heading("Summary")
    tally = ", ".join(f"{number} {verdict}" for verdict, number in sorted(report.verdicts.items()))
    report.note(f"Targets: {tally or 'none'}. Parts that failed: {', '.join(failed) or 'none'}.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
