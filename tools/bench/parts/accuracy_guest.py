"""Accuracy on a whole machine: I/O and the clock."""

from ..accuracy import clock, disk
from ..accuracy.guest import KERNEL, run_in_guest
from ..context import Bench


def run(bench: Bench) -> None:
    bench.report.note(
        f"In an emulated guest with Linux {KERNEL}, each monitor at an interval of one second. "
        "Processes live longer there, which helps the peers that poll."
    )
    scenarios = {"disk": disk.SCENARIO, "clock": clock.SCENARIO}
    files = run_in_guest(bench, scenarios, [*disk.PROGRAMS, *clock.PROGRAMS])
    disk.report(bench, files["disk"])
    clock.report(bench, files["clock"])
