"""Workloads whose answer is known, under our tools and their peers."""

from collections.abc import Mapping

from ..context import Bench

COLUMNS = ("case", "right result", "tracekit", "peers")


def report_case(bench: Bench, case: str, right: str, ours: str, peers: Mapping[str, str]) -> None:
    theirs = "; ".join(f"{name}: {result}" for name, result in peers.items())
    bench.report.row(COLUMNS, [case, right, ours, theirs])
