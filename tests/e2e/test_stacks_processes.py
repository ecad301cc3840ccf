"""stacksample on processes that are hard to read, and the options that change its frames."""

import os
import re
import signal
import subprocess
from unittest import mock

import harness
from stacks_support import CASES, STACKSAMPLE, StackTest, let_run, objcopy

PROCESSES = harness.workload("process_cases")


class HardProcesses(StackTest):
    # The search for leaks would wait for the stuck thread.
    @mock.patch.dict(os.environ, ASAN_OPTIONS="detect_leaks=0")
    def test_a_stuck_page_stops_no_other_sampling(self):
        stuck = self.start([PROCESSES, "stuck"], stdout=subprocess.PIPE)
        if stuck.stdout.readline() != b"ready\n":
            harness.cannot_run("needs userfaultfd")
        busy = self.start_ready([PROCESSES, "copied", 100_000])
        tracer = self.attach(stuck, busy, options=["--mode", "wall", "--buffer", "2M"], hertz=99)
        self.assertEqual(stuck.stdout.readline(), b"asked\n")
        let_run(busy.pid, 1000, busy.stdin.close)
        tracer.send_signal(signal.SIGTERM)
        profile = self.profile_of(tracer)
        self.assertGreater(profile.count("main", "in_the_copy"), 70, profile)
        self.assertNotIn("--buffer", profile.log)
        self.assertGreater(profile.count("[truncated]", "read"), 70, profile)

    def assert_copy_is_named(self, profile):
        self.assert_reaches(profile, "__libc_start_main", "main", "in_the_copy", least=100)
        self.assertLessEqual(profile.count("[unknown]_[j]"), 2, profile)

    def test_code_copied_before_the_capture(self):
        process = self.start_ready([PROCESSES, "copied", 300])
        tracer = self.attach(process)
        process.stdin.close()
        self.assert_copy_is_named(self.profile_of(tracer))

    def test_code_copied_during_the_capture(self):
        self.assert_copy_is_named(self.sample([PROCESSES, "copied", 300], stdin=subprocess.DEVNULL))

    def test_short_of_memory(self):
        if os.environ.get("TRACEKIT_SANITIZE"):
            self.skipTest("ASan cannot run in a capped address space")
        for limit_mib in 24, 32, 40, 48, 64, 96:
            tool = ["prlimit", f"--as={limit_mib << 20}", STACKSAMPLE, "-F", 999, "--mode", "wall"]
            if harness.run([*tool, "--version"], status=None).returncode:
                continue
            done = harness.run([*tool, "--", CASES, "plain", 30], status=None)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            if ";main;plain;hot" not in done.stdout:
                self.assertRegex(done.stderr, "memory", f"at {limit_mib} MiB")


class Frames(StackTest):
    def test_per_pid(self):
        script = f"{CASES} plain 50 & echo $! >&2; {CASES} plain 50 & echo $! >&2; wait"
        profile = self.sample(["sh", "-c", script], ["--per-pid"])
        expected = {f"stacks_cases-{pid}" for pid in re.findall(r"(?m)^\d+$", profile.log)}
        self.assertEqual(len(expected), 2)
        self.assertEqual({stack[0] for stack in profile.stacks if "hot" in stack}, expected)

    def test_lines(self):
        source = (harness.ROOT / "tests/workloads/stacks_cases.c").read_text().splitlines()
        profile = self.sample([CASES, "plain", 50], ["--lines"])
        stack = ";".join(profile.stacks.most_common(1)[0][0])
        for caller, callee, text in ("main", "plain", ".run()"), ("plain", "hot", "hot("):
            line = re.search(rf";{caller} \(stacks_cases\.c:(\d+)\);{callee} \(", stack)
            self.assertTrue(line, profile)
            self.assertIn(text, source[int(line.group(1)) - 1])

    def test_nameless_code_is_split_by_function(self):
        listing = harness.run([harness.need_program("nm"), CASES]).stdout
        starts = {name: int(at, 16) for at, name in re.findall(r"(?m)^(\w+) [Tt] (\w+)$", listing)}
        program = self.folder / "program"
        objcopy("--strip-all", CASES, program)
        chain = [f"[program+{starts[name]:#x}]" for name in ("main", "plain", "hot")]
        self.assert_reaches(self.sample([program, "plain", 80]), *chain)
