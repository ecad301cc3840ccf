"""At -d or the first signal every tracer detaches, though nobody takes its output."""

import fcntl
import os
import signal
from pathlib import Path

import harness

WRITER = ["sh", "-c", "while :; do echo line; done"]


def hooks_of(tracer):
    """Counts its links to anything that the targets would pay for."""
    count = 0
    for entry in Path(f"/proc/{tracer.pid}/fdinfo").iterdir():
        try:
            text = entry.read_text()
        except OSError:
            continue
        count += "link_type:" in text and "link_type:\titer" not in text
    return count


def is_stuck(tracer, *places):
    tasks = Path(f"/proc/{tracer.pid}/task").glob("*/wchan")
    return any(place in task.read_text() for task in tasks for place in places)


class BlockedOutput(harness.KernelTestCase):
    def setUp(self):
        super().setUp()
        self.target = self.start(WRITER, stdout=self.enterContext(open(os.devnull, "w")))

    def start_blocked(self, name, *options):
        """Returns the tracer and its output, a pipe that was full from the start."""
        read_end, write_end = os.pipe()
        filled = os.write(write_end, b"\n" * fcntl.fcntl(write_end, fcntl.F_GETPIPE_SZ))
        argv = [harness.tool(name), *options, "-p", self.target.pid]
        tracer = self.start_tracer(argv, stdout=write_end)
        os.close(write_end)
        return tracer, self.enterContext(open(read_end, "rb")), filled

    def check(self, name, *options, by_signal=True):
        tracer, output, filled = self.start_blocked(name, *options)
        if by_signal:
            harness.wait_until(lambda: is_stuck(tracer, "pipe_write"), "a blocked write")
            self.assertGreater(hooks_of(tracer), 0)
            tracer.send_signal(signal.SIGTERM)
        harness.wait_until(lambda: not hooks_of(tracer), "the tracer to detach")
        self.assertIsNone(tracer.poll())
        text = output.read()[filled:].decode()
        self.assertEqual(tracer.wait(harness.TIMEOUT), 0)
        return text

    def test_flow_at_a_signal(self):
        lines = harness.json_lines(self.check("flow", "--json", "--buffer", "64K"))
        self.assertEqual(lines[-1]["type"], "summary")
        self.assertGreater(lines[-1]["events"], 0)

    def test_function_probes_at_the_duration(self):
        options = "--json", "--buffer", "64K", "-e", "none", "-f", "libc.so.6:write", "-d", "0.5"
        lines = harness.json_lines(self.check("flow", *options, by_signal=False))
        self.assertEqual(lines[-1]["type"], "summary")

    def test_iotop_keeps_what_it_had_counted(self):
        total = harness.json_lines(self.check("iotop-bpf", "--json", "-d", "0.1"))[-1]
        (row,) = total["rows"]
        self.assertEqual(total["type"], "total")
        self.assertAlmostEqual(row["write_bytes"], len("line\n") * row["writes"], delta=5)
        self.assertGreater(row["writes"], 0)

    def test_linetime(self):
        self.assertIn("line\n", self.check("linetime"))

    def test_a_frozen_disk_holds_up_the_signal_handler_too(self):
        with harness.loop_disk(64) as (mount, _):
            argv = [harness.tool("flow"), "-e", "write", "--min", "1ns", "-o", mount / "trace"]
            self.target.send_signal(signal.SIGSTOP)
            tracer = self.start_tracer([*argv, "--buffer", "64K", "-p", self.target.pid])
            harness.run(["fsfreeze", "--freeze", mount])
            try:
                self.target.send_signal(signal.SIGCONT)
                harness.wait_until(lambda: is_stuck(tracer, "rwsem"), "a blocked write")
                tracer.send_signal(signal.SIGTERM)
                harness.wait_until(lambda: not hooks_of(tracer), "the tracer to detach")
            finally:
                harness.run(["fsfreeze", "--unfreeze", mount])
            self.assertEqual(tracer.wait(harness.TIMEOUT), 0)
