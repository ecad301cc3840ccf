"""What the tests of iotop-bpf share."""

import os
import signal
import subprocess
from pathlib import Path

import harness

IOTOP = harness.tool("iotop-bpf")
IO = harness.workload("iotop_io")

# Each is at most 15 bytes, and maps to how a terminal must show it.
HOSTILE_NAMES = {
    b"\x1b[2J\x1b]0;x\x07": r"\x1b[2J\x1b]0;x\x07",
    b"two\nlines": r"two\nlines",
    b"bad\xff\xc3": r"bad\xff\xc3",
    b'=1+1,"x"': '=1+1,"x"',
}


def hostile_steps(name):
    return ["name", os.fsdecode(name), "title", os.fsdecode(name)]


def totals(*arguments, **options):
    lines = harness.json_lines(harness.run([IOTOP, "--json", *arguments], **options).stdout)
    assert lines[-1]["type"] == "total", lines[-1]
    return lines[-1]


def wait_for_stop(pid):
    stat = Path(f"/proc/{pid}/stat")
    harness.wait_until(lambda: stat.read_bytes().rpartition(b") ")[2][:1] == b"T", "a stop")


class TestCase(harness.KernelTestCase):
    def start_stopped(self, *steps, **options):
        """Starts iotop_io, and returns once it has come to its first `stop`."""
        process = self.start([IO, *steps], **options)
        wait_for_stop(process.pid)
        return process

    @staticmethod
    def run_to_stop(process):
        process.send_signal(signal.SIGCONT)
        wait_for_stop(process.pid)

    def start_iotop(self, *arguments, **options):
        options.setdefault("stdout", subprocess.PIPE)
        return self.start_tracer([IOTOP, *arguments], encoding="utf-8", **options)

    def finish(self, tracer):
        """What the tracer has yet to print."""
        output = tracer.stdout.read()
        self.assertEqual(tracer.wait(harness.TIMEOUT), 0, self.stderr_of(tracer))
        return output
