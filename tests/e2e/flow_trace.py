"""Reads flow's JSON, for the end-to-end and the guest tests."""

import calendar
import collections
import contextlib
import platform
import re
import signal
import time
from pathlib import Path

import harness

FLOW = harness.tool("flow")
FIXTURES = harness.ROOT / "tests/fixtures/flow"


def unix_ns(text):
    date, fraction, sign, hours, minutes = re.fullmatch(
        r"(.{19})\.(\d{9})([+-])(\d\d):(\d\d)", text
    ).groups()
    offset = int(sign + "1") * (int(hours) * 3600 + int(minutes) * 60)
    seconds = calendar.timegm(time.strptime(date, "%Y-%m-%dT%H:%M:%S")) - offset
    return seconds * 10**9 + int(fraction)


class Trace:
    """Checks what must hold for every trace: its order, and a summary that adds up."""

    def __init__(self, text):
        *self.events, self.summary = harness.json_lines(text)
        self.calls = self.of("enter", "exit")
        stamps = [event["mono_ns"] for event in self.events]
        assert self.summary["type"] == "summary", self.summary
        assert stamps == sorted(stamps), "out of order"
        assert self.summary["late"] == 0, self.summary
        assert self.summary["events"] == len(self.calls) + self.summary["hidden"], self.summary
        assert self.summary["lost"] == sum(gap["count"] for gap in self.of("lost")), self.summary

    def of(self, *types, **fields):
        return [
            event
            for event in self.events
            if event["type"] in types and fields.items() <= event.items()
        ]

    def one(self, *types, **fields):
        found = self.of(*types, **fields)
        assert len(found) == 1, (types, fields, found)
        return found[0]

    def marks(self):
        """The numbers that each thread passed to mark(), in the order shown."""
        marks = collections.defaultdict(list)
        for event in self.of("enter", name="lseek"):
            if event["args"].startswith("-1, "):
                marks[event["tid"]].append(int(event["args"].split(", ")[1]))
        return marks

    def outline(self, **fields):
        """Such as `outer( leaf( ) )`, with `!)` for an exit that was unwound. Checks the depths."""
        words, stack = [], []
        for event in self.of("enter", "exit", **fields):
            if event["type"] == "enter":
                assert not stack or event["depth"] == stack[-1]["depth"] + 1, (stack[-1], event)
                stack.append(event)
                words.append(event["name"] + "(")
            else:
                entry = stack.pop()
                assert (entry["name"], entry["depth"]) == (event["name"], event["depth"]), event
                assert event["duration_ns"] == event["mono_ns"] - entry["mono_ns"], event
                words.append("!)" if event.get("unwound") else ")")
        return " ".join(words).replace("( )", "()").replace("( !)", "(!)")


class FlowTestCase(harness.KernelTestCase):
    def trace(self, *words, before=(), **options):
        """Runs flow in the test's folder. The run itself is the trace's `done`."""
        path = self.folder / "trace.json"
        done = harness.run(
            [*before, FLOW, "--json", "-o", path, *words], cwd=self.folder, **options
        )
        trace = Trace(path.read_text())
        trace.done = done
        return trace

    def attach(self, *words, **options):
        self.output = self.folder / "attached.json"
        return self.start_tracer([FLOW, "--json", "-o", self.output, *words], **options)

    @contextlib.contextmanager
    def stopped(self, tracer):
        """Nothing leaves the rings meanwhile."""
        tracer.send_signal(signal.SIGSTOP)
        status = Path(f"/proc/{tracer.pid}/status")
        harness.wait_until(lambda: "(stopped)" in status.read_text(), "the stop")
        try:
            yield
        finally:
            tracer.send_signal(signal.SIGCONT)

    def finish(self, tracer):
        self.assertEqual(tracer.wait(harness.TIMEOUT), 0, self.stderr_of(tracer))
        return Trace(self.output.read_text())


def tell(process):
    """Sends a workload the byte that it waits for."""
    process.stdin.write(b"x")
    process.stdin.flush()


def await_call(tid, name, fd=None):
    """Returns once the thread is asleep in that syscall."""
    numbers = {"read": (0, 63), "epoll": (232, 22), "openat": (257, 56)}[name]
    start = f"{numbers[platform.machine() != 'x86_64']} " + ("" if fd is None else f"{fd:#x} ")
    harness.wait_until(lambda: Path(f"/proc/{tid}/syscall").read_text().startswith(start), name)
