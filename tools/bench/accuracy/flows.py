"""Order, losses, paths and exceptions, in traces of one command."""

import re
from collections.abc import Sequence

from .. import peers
from ..context import Bench
from ..process import Argv
from ..traces import json_lines
from . import report_case

PRINT_SEEKS = 'tracepoint:syscalls:sys_enter_lseek /pid == cpid/ { printf("%d\\n", args->offset); }'
PRINT_OPENS = (
    "tracepoint:syscalls:sys_enter_openat /pid == cpid/"
    ' { printf("%s\\n", str(args->filename)); }'
)


def disorder(numbers: Sequence[int], expected: int) -> str:
    back = sum(later < earlier for earlier, later in zip(numbers, numbers[1:]))
    missing = expected - len(numbers)
    return f"{back:,} steps back" + (f", {missing:,} missing" if missing else "")


def perf_text(bench: Bench, events: Argv, command: Argv, *script_options: str) -> str:
    data = bench.folder / "perf.data"
    bench.run(peers.perf_record(events, data, command))
    return bench.output(["perf", "script", *script_options, "-i", data])


def hopping_thread(bench: Bench) -> None:
    calls = bench.pick(5000, quick=200)
    command: Argv = [bench.program("hard_calls"), "hop", calls]
    text = bench.output([bench.tool("flow"), "--json", "-e", "lseek", "--", *command])
    ours = [event["ret"] for event in json_lines(text) if event["type"] == "exit"]
    text = perf_text(bench, ["-e", "syscalls:sys_enter_lseek"], command)
    perf = [int(offset, 16) for offset in re.findall(r"offset: (\w+)", text)]
    text = bench.output(peers.bpftrace(PRINT_SEEKS, command))
    bpftrace = [int(line) for line in text.splitlines() if line.isdigit()]
    theirs = {"perf": disorder(perf, calls), "bpftrace": disorder(bpftrace, calls)}
    case = f"{calls:,} calls by a thread that hops between CPUs"
    report_case(bench, case, "0 steps back", disorder(ours, calls), theirs)


def small_ring(bench: Bench) -> None:
    calls = bench.pick(200_000, quick=20_000)
    command: Argv = [bench.program("syscalls"), bench.folder / "result", calls]
    # The workload's one further write is that of its result.
    writes = calls // 2 + 1

    def unaccounted(happened: int, printed: int, lost: int) -> str:
        return f"{happened - printed - lost:,} (lost {lost / happened:.0%})"

    flow: Argv = [bench.tool("flow"), "--json", "--buffer", "16K", "-e", "write"]
    events = json_lines(bench.output([*flow, "--", *command]))
    printed = sum(event["type"] in ("enter", "exit") for event in events)
    ours = unaccounted(2 * writes, printed, events[-1]["lost"])
    perf_events = ["-m", "16K", "-e", "syscalls:sys_enter_write,syscalls:sys_exit_write"]
    text = perf_text(bench, perf_events, command, "--show-lost-events")
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))
    theirs = {"perf": unaccounted(2 * writes, text.count("syscalls:sys_"), lost)}
    report_case(bench, "a 16 KiB ring: events neither printed nor marked lost", "0", ours, theirs)


def untouched_path(bench: Bench) -> None:
    holder, path = bench.folder / "holder", "/dev/full"
    holder.write_text(f"{path}\0")
    command: Argv = [bench.program("hard_calls"), "untouched", holder]

    def shown(tracer: Argv) -> str:
        return "shown" if path in bench.output(tracer) else "missing"

    theirs = {
        "strace": shown(["strace", "-o", "/dev/stdout", "--", *command]),
        "bpftrace": shown(peers.bpftrace(PRINT_OPENS, command)),
    }
    ours = shown([bench.tool("flow"), "--", *command])
    report_case(bench, "`openat` on a path in a page not yet touched", "shown", ours, theirs)


def exception(bench: Bench) -> None:
    program, output = bench.program("throws"), bench.folder / "output"

    def outcome(tracer: Argv) -> str:
        with bench.start(["prlimit", "--core=0", *tracer], stdout=output) as process:
            stderr = process.wait(statuses=range(256)).stderr
        if "the exception was caught" in output.read_text():
            return "caught"
        return "the target aborts" if "terminate called" in stderr else "did not run"

    script = f"uretprobe:{program}:probed_thrower /pid == cpid/ {{ @returns = count(); }}"
    flow: Argv = [bench.tool("flow"), "-o", bench.folder / "trace", "-f", "probed_thrower"]
    theirs = {"bpftrace": outcome(peers.bpftrace(script, [program]))}
    case = "a C++ exception through a function whose return is traced"
    report_case(bench, case, "caught", outcome([*flow, "--", program]), theirs)


def run(bench: Bench) -> None:
    hopping_thread(bench)
    small_ring(bench)
    untouched_path(bench)
    exception(bench)
