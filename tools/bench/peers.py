"""How each peer is run. Every one is confined to the command that it is given."""

from pathlib import Path

from .process import Argv, Failure

READS_AND_WRITES = ", ".join(
    f"tracepoint:syscalls:sys_exit_{name}"
    for name in "read write pread64 pwrite64 readv writev recvfrom sendto".split()
)
SUM_BYTES = READS_AND_WRITES + " /pid == cpid && args->ret > 0/ { @bytes[pid] = sum(args->ret); }"
# For a command with children. A map lookup costs more than a comparison, so it is kept apart.
SUM_BYTES_OF_FAMILY = (
    "tracepoint:sched:sched_process_fork /pid == cpid || @ours[pid]/"
    " { @ours[args->child_pid] = 1; }"
    " tracepoint:sched:sched_process_exit /@ours[tid]/ { delete(@ours[tid]); } "
    + SUM_BYTES.replace("pid == cpid", "(pid == cpid || @ours[pid])")
)
PRINT_SYSCALLS = (
    'tracepoint:raw_syscalls:sys_enter /pid == cpid/ { printf("enter %d\\n", args->id); }'
    ' tracepoint:raw_syscalls:sys_exit /pid == cpid/ { printf("exit %d\\n", args->ret); }'
)
COUNT_STACKS = "profile:hz:99 /pid == cpid/ { @[kstack, ustack] = count(); }"

SYSCALL_EVENTS = ["-e", "raw_syscalls:*"]


def stack_events(hertz: int = 99, call_graph: str = "dwarf") -> Argv:
    return ["-e", "cpu-clock", "-F", hertz, "--call-graph", call_graph]


def perf_record(events: Argv, data: Path, command: Argv) -> Argv:
    """It neither watches the whole machine's BPF programs nor fills ~/.debug."""
    data.unlink(missing_ok=True)
    confined = ["--no-bpf-event", "--no-buildid-cache"]
    target = ["--", *command] if command else []
    return ["perf", "record", *confined, *events, "-o", data, *target]


def bpftrace(script: str, command: Argv) -> Argv:
    words = [str(word) for word in command]
    if any(" " in word for word in words):
        raise Failure(f"bpftrace cannot run a command with a space in a word: {words}")
    return ["bpftrace", "-e", script, "-c", " ".join(words)]


def strace(output: Path, command: Argv) -> Argv:
    return ["strace", "-f", "-ttt", "-T", "-o", output, "--", *command]
