"""Runs shell scenarios in the tests' QEMU guest, where a peer may watch the whole machine."""

import importlib
import sys
import unittest
from collections.abc import Mapping, Sequence

from ..context import ROOT, Bench
from ..process import Failure

KERNEL = "6.1"
# The text of each file that a scenario left.
Files = dict[str, str]


def run_in_guest(
    bench: Bench, scenarios: Mapping[str, str], programs: Sequence[str]
) -> dict[str, Files]:
    sys.path.append(str(ROOT / "tests/guest"))
    settings = {
        "kernel": KERNEL,
        "cpus": 2,
        "scenario_timeout": 240,
        "disk_mib": 1024,
        "scenarios": {"tracefs": "mount -t tracefs tracefs /sys/kernel/tracing", **scenarios},
        "commands": ["flow", "iotop-bpf"],
        "programs": programs,
        "files": {"/hard_calls": bench.program("hard_calls")},
    }
    guest = type("Guest", (importlib.import_module("vm").GuestTest,), settings)()
    try:
        guest.setUpClass()
        results = {name: guest.result(name).files for name in scenarios}
    except (AssertionError, unittest.SkipTest) as error:
        raise Failure(f"in the guest: {error}") from error
    return {
        name: {path: data.decode(errors="replace") for path, data in files.items()}
        for name, files in results.items()
    }
