"""Accuracy on one command: flows and stacks."""

from ..accuracy import flows, stacks
from ..context import Bench


def run(bench: Bench) -> None:
    bench.need("perf", "strace", "bpftrace")
    flows.run(bench)
    stacks.run(bench)
