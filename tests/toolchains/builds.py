"""Builds the commands with other compilers, and has the kernel load and run what they made."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402

BUILD_TIMEOUT = 1200
COPY = ["dd", "if=/dev/zero", "of=/dev/null", "bs=4096", "count=100", "status=none"]
SCRIPT = ["/usr/bin/python3", "-c", "import time\ndef nap(): time.sleep(0.3)\nnap()"]


class BuildTestCase(harness.KernelTestCase):
    def build(self, name, *variables):
        """Returns the folder of the commands."""
        folder = harness.BUILD / "toolchains" / name
        make = ["env", "-u", "MAKEFLAGS", "make", "-s", f"-j{os.cpu_count()}", "-C", harness.ROOT]
        harness.run([*make, f"BUILD={folder}", "WERROR=1", *variables], timeout=BUILD_TIMEOUT)
        return folder / "bin"

    def check_commands(self, folder):
        """Between them, these runs load the BPF programs of every feature."""

        def run(command, *words, target=COPY):
            return harness.run([folder / command, *words, "--", *target]).stdout

        for options in [], ["--why", "-k", "--requests"], ["-f", "libc.so.6:write", "--args"]:
            events = harness.json_lines(run("flow", "--json", "-e", "write,block", *options))
            calls = [event for event in events if event.get("kind") == "syscall"]
            self.assertEqual(sum(call.get("ret") == 4096 for call in calls), 100, options)
        self.assertIn("write", run("flow", "-c"))
        self.assertIn("dd", run("flow", "-c", "--by", "process"))

        total = harness.json_lines(run("iotop-bpf", "--json", "--by", "file"))
        self.assertIn(409600, [row["write_bytes"] for row in total[-1]["rows"]])

        self.assertRegex(run("stacksample", "--mode", "wall", target=SCRIPT), r";nap \(.*nanosleep")
        for mode in "memory", "faults":
            self.assertRegex(run("stacksample", "--mode", mode, target=SCRIPT), r"(?m) \d+$")
        run("stacksample", "record", "--requests", self.folder / "recording")
        self.assertRegex(run("linetime", "--explain", target=["echo", "one"]), r"^\d\.\d{6} one")
