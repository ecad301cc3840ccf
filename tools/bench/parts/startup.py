"""Start to first event."""

import time
from functools import partial

from .. import peers
from ..context import Bench
from ..hooks import default_form, hooks_of
from ..process import Argv
from ..report import at_most
from ..stats import interleave
from ..units import seconds
from ..workloads import Workload

PEER_SCRIPTS = {
    "flow": peers.PRINT_SYSCALLS,
    "iotop-bpf": peers.SUM_BYTES,
    "stacksample": peers.COUNT_STACKS,
}

# Attaching just after another tracer has detached waits for that one's RCU grace period.
SETTLE_S = 0.4


def until_command_starts_s(bench: Bench, stamp: Workload, tracer: Argv) -> float:
    time.sleep(SETTLE_S)
    launched_s = bench.run(tracer).started_s
    return stamp.take_result()["started_s"] - launched_s


def until_printed_s(bench: Bench, tracer: Argv, event: str) -> float:
    output = bench.folder / "first"
    time.sleep(SETTLE_S)
    with bench.start(tracer, stdout=output) as process:
        process.wait_until(lambda: event in output.read_text(errors="replace"), "print an event")
        printed_s = time.monotonic()
        return printed_s - process.wait().started_s


def first_event(bench: Bench, name: str, rounds: int) -> None:
    stamp = Workload(bench, "stamp")
    tracer = default_form(bench, name)
    measure = partial(partial, until_command_starts_s, bench, stamp)
    runs = interleave(
        rounds,
        {
            "bpftrace": measure(peers.bpftrace(PEER_SCRIPTS[name], stamp.argv)),
            "ours": measure([*tracer, "--", *stamp.argv]),
            "bare": measure([bench.program("bare"), *hooks_of(bench, tracer), "--", *stamp.argv]),
        },
    )
    compare = partial(bench.report.compare, f"`{name}`", seconds, runs["ours"])
    compare("bpftrace", runs["bpftrace"], at_most(0.5))
    compare("bare libbpf", runs["bare"], at_most(1.5))


def first_line(bench: Bench, rounds: int) -> None:
    command = ["/bin/sleep", "0.3"]
    peer = peers.bpftrace(peers.PRINT_SYSCALLS, command)
    runs = interleave(
        rounds,
        {
            "ours": lambda: until_printed_s(bench, [bench.tool("flow"), "--", *command], "execve"),
            "bpftrace": lambda: until_printed_s(bench, peer, "enter"),
        },
    )
    name = "`flow`, until its first line is written"
    bench.report.compare(name, seconds, runs["ours"], "bpftrace", runs["bpftrace"])


def run(bench: Bench) -> None:
    bench.need("bpftrace")
    bench.report.note(
        "From a tracer's launch to the start of its command, which each holds back until it is "
        "attached. The bare libbpf program has empty programs on the tool's hooks, and no maps. "
        f"Each launch follows {SETTLE_S} s of rest."
    )
    for name in PEER_SCRIPTS:
        first_event(bench, name, bench.pick(15, quick=1))
    first_line(bench, bench.pick(3, quick=1))
