"""-f on processes that lose their main thread, or are started again."""

import os
import shutil
import signal
from pathlib import Path
from subprocess import PIPE

import harness
from flow_trace import FIXTURES, FlowTestCase, tell

CALLS = harness.workload("probes_calls-gcc-O2")


class Targets(FlowTestCase):
    def start_target(self, *argv):
        target = self.start(argv, stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        return target

    def call(self, target):
        tell(target)
        target.stdout.readline()

    def wait_for_zombie(self, target):
        status = Path(f"/proc/{target.pid}/status")
        harness.wait_until(lambda: "(zombie)" in status.read_text(), "the main thread to end")

    def call_until_seen(self, target, name):
        def is_seen():
            self.call(target)
            return f'"pid":{target.pid},' in "".join(
                line for line in self.output.read_text().splitlines() if f'"{name}"' in line
            )

        harness.wait_until(is_seen, f"a call of {name}")

    def test_a_program_that_copies_its_code_is_warned_of(self):
        program = self.folder / "copies"
        compiler = [harness.need_program("gcc"), "-static", "-D_GNU_SOURCE"]
        harness.run([*compiler, FIXTURES / "copies.c", "-o", program])
        target = self.start_target(program)
        for name, is_copied in ("copied", True), ("_start", False):
            trace = self.trace("-e", "none", "-f", name, "-d", "0.01", "-p", target.pid)
            self.assertEqual("runs a copy of the code" in trace.done.stderr, is_copied)
        trace = self.trace("-e", "none", "-f", "copied", "--", program, status=128 + signal.SIGTRAP)
        self.assertIn("it copied our probes too", trace.done.stderr)

    def test_a_command_that_ends_at_once_is_no_new_process(self):
        trace = self.trace("-e", "none", "-f", "libc:exit", "--", "true")
        self.assertTrue(trace.of("enter", name="exit"))
        self.assertNotIn("warning", trace.done.stderr)

    def test_after_the_main_thread_has_ended(self):
        target = self.start_target(CALLS, "main-thread-exits")
        self.wait_for_zombie(target)
        tracer = self.attach("-e", "none", "-f", "rare", "-f", "libc:syscall", "-p", target.pid)
        self.call(target)
        target.stdin.close()
        self.assertEqual(self.finish(tracer).outline(), "rare() syscall()")

    def test_while_the_main_thread_ends(self):
        target = self.start_target(CALLS, "main-thread-exits", "later")
        tracer = self.attach("-e", "none", "-f", "libc:syscall", "-p", target.pid)
        target.send_signal(signal.SIGUSR1)
        self.wait_for_zombie(target)
        self.call_until_seen(target, "syscall")
        target.stdin.close()
        self.finish(tracer)

    def test_by_name_through_a_restart_and_an_upgrade(self):
        program = shutil.copy(CALLS, self.folder / f"app{os.getpid()}")
        first = self.start_target(program, "on-request")
        words = ["-e", "none", "-f", "rare", "-f", "libc:syscall", "--name", program.name]
        tracer = self.attach(*words)
        first.stdin.close()
        first.wait()
        second = self.start_target(program, "on-request")
        self.call_until_seen(second, "rare")
        self.call_until_seen(second, "syscall")
        program.unlink()
        self.start_target(shutil.copy(CALLS, program), "on-request")
        harness.wait_until(lambda: "has been replaced" in self.stderr_of(tracer), "a warning")
