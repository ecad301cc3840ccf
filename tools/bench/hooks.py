"""Each tracer in its default form, and the hooks that it is seen to use."""

import re
from pathlib import Path

from .context import Bench
from .process import Argv, Failure
from .workloads import traced_shell

TRACERS = ("flow", "iotop-bpf", "stacksample", "stacksample record")
PROGRAM_TYPE_TRACEPOINT = 5
PROGRAM_TYPE_PERF_EVENT = 7


def default_form(bench: Bench, tracer: str) -> Argv:
    name, *subcommand = tracer.split()
    return [bench.tool(name), *subcommand, *([bench.folder / "stacks.db"] if subcommand else [])]


def hooks_of(bench: Bench, tracer: Argv) -> list[str]:
    """Read from its descriptors, so that the baseline follows the tool. For programs/bare.c."""
    with traced_shell(bench, tracer) as (_, process):
        descriptors = ""
        for path in Path(f"/proc/{process.pid}/fdinfo").iterdir():
            try:
                descriptors += path.read_text()
            except FileNotFoundError:
                continue
        process.stop()
    hooks = set(re.findall(r"^tp_name:\s*(\w+)", descriptors, re.MULTILINE))
    types = set(map(int, re.findall(r"^prog_type:\s*(\d+)", descriptors, re.MULTILINE)))
    if PROGRAM_TYPE_PERF_EVENT in types:
        hooks.add("cpu-clock")
    if PROGRAM_TYPE_TRACEPOINT in types:
        # The classic syscall hooks. Their BTF twins are cheaper, so this errs against us.
        hooks |= {"sys_enter", "sys_exit"}
    if not hooks:
        raise Failure(f"found no hook among the descriptors of {tracer[0]}")
    return sorted(hooks)
