"""Stacks of known shapes come out whole, and those that cannot be finished say why."""

import os
import platform
import random
import re
import signal
import subprocess

import harness
from stacks_support import CASES, STACKSAMPLE, WAITS, Profile, StackTest, let_run


class Shapes(StackTest):
    def check(self, arguments, *frames, program=CASES):
        profile = self.sample([program, *arguments])
        self.assert_reaches(profile, "main", *frames)
        self.assert_whole(profile)
        self.assertEqual(profile.total, profile.samples)
        return profile

    def test_callback_through_libc(self):
        self.check(["callback", 200], "callback", "qsort_r", "compare", "hot")

    def test_large_untouched_arrays(self):
        for size in 40_000, 1_500_000:
            with self.subTest(size=size):
                self.check(["large", 150, size], "large_frame", "hot")

    def test_recursion(self):
        profile = self.check(["deep", 150, 400], *["recurse"] * 400, "hot")
        self.assertEqual(profile.count(*["recurse"] * 401), 0)

    def test_short_lived_processes(self):
        profile = self.sample([CASES, "short", 20, 100], hertz=499)
        self.assert_reaches(profile, "main", "plain", "hot", least=500)
        self.assert_whole(profile)
        harness.need_x86("emulation makes starting a process take longer than its work")
        self.assertGreater(profile.count("hot"), 0.75 * profile.total, profile)

    def test_signal_handlers(self):
        self.check(["signal", 150], "in_signal", "handler", "hot")
        self.check(["signal", 150, "on another stack"], "in_signal", "handler", "hot")

    def test_vdso(self):
        self.check(["vdso", 200], "in_vdso")
        script = self.folder / "script"
        options = ["-F", 999, "--format", "perf-script", "-o", script]
        harness.run([STACKSAMPLE, *options, "--", CASES, "vdso", 200])
        in_vdso = [sample for sample in script.read_text().split("\n\n") if "([vdso])" in sample]
        self.assertGreater(len(in_vdso), 10)
        self.assertEqual([sample for sample in in_vdso if " main (" not in sample], [])

    def test_plt_stubs(self):
        profile = self.check(["plt", 400], "in_plt")
        least = 200 if platform.machine() == "x86_64" else 1
        self.assert_reaches(profile, "main", "in_plt", "pthread_testcancel@plt", least=least)

    def test_debug_frame_alone(self):
        self.check(["callback", 150], "callback", "compare", "hot", program=CASES + "_debug_frame")

    def test_static_program(self):
        self.check(["callback", 150], "callback", "compare", "hot", program=CASES + "_static")

    def test_program_linked_by_gold(self):
        harness.need_x86("built for x86-64 only")
        self.check(["callback", 100], "callback", "compare", "hot", program=CASES + "_gold")

    def test_threads(self):
        profile = self.sample([CASES, "thread", 150])
        self.assert_reaches(profile, "thread_main", "hot")
        self.assert_whole(profile)

    def test_exec_from_a_second_thread(self):
        self.check(["thread", 150, "exec"], "callback", "compare", "hot")

    def test_kernel_stack_is_joined_on(self):
        profile = self.sample(["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60"])
        self.assert_reaches(profile, "__libc_start_main", "read", "vfs_read_[k]", share=0.9)

    def test_only_user_or_only_kernel(self):
        command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=400000"]
        user, kernel = (self.sample(command, [option]).frames() for option in ("-U", "-K"))
        self.assertIn("read", user)
        self.assertEqual([frame for frame in user if frame.endswith("_[k]")], [])
        self.assertIn("vfs_read_[k]", kernel)
        self.assertEqual({frame for frame in kernel if not frame.endswith("_[k]")}, {"[user]"})


class Counts(StackTest):
    def test_known_split(self):
        profile = self.sample([CASES, "split", 2000], hertz=1999)
        for name, percent in ("seventy", 70), ("twenty", 20), ("ten", 10):
            measured = 100 * profile.count("split", name) / profile.count("split")
            self.assertAlmostEqual(measured, percent, delta=3, msg=profile)

    def test_fifty_thousand_distinct_stacks(self):
        harness.need_x86("too slow under emulation")
        hertz = 10000
        profile = self.sample([CASES, "distinct", 6200], hertz=hertz)
        self.assertEqual((profile.lost, profile.total), (0, profile.samples))
        self.assertGreater(profile.count("main", "distinct"), 0.99 * profile.samples)
        # The kernel lowers the highest rate by itself when interrupts are slow.
        self.assertGreater(len(profile.stacks) + profile.skipped, 50_000)
        self.assertGreater(len(profile.stacks), 0.9 * profile.samples)

    def test_samples_lost_while_stopped_are_counted(self):
        workload = self.start([CASES, "deep", 600_000, 1500])
        let_run(workload.pid, 20)
        workload.send_signal(signal.SIGSTOP)
        tracer = self.attach(workload)
        tracer.send_signal(signal.SIGSTOP)
        workload.send_signal(signal.SIGCONT)
        let_run(workload.pid, 600)
        workload.send_signal(signal.SIGSTOP)
        tracer.send_signal(signal.SIGCONT)
        tracer.terminate()
        profile = self.profile_of(tracer)
        self.assertGreater(profile.lost, 100, profile.log)
        self.assertGreater(profile.samples + profile.lost + profile.skipped, 450, profile.log)
        self.assertEqual((profile.total, profile.truncated), (profile.samples, 0))
        self.assert_reaches(profile, "main", "deep", "hot", least=5)

    def test_samples_that_the_kernel_skips_are_counted(self):
        profile = self.sample([WAITS, "lookups", 500])
        self.assertGreater(profile.samples + profile.skipped, 450, profile.log)

    def test_with_no_target_its_own_namespace(self):
        script = f'"{CASES}" callback 600000 & exec "{STACKSAMPLE}" -F 999 -d 0.5'
        done = harness.run([*harness.OWN_PID_NAMESPACE, "sh", "-c", script])
        profile = Profile(done.stdout, done.stderr)
        self.assert_reaches(profile, "main", "compare", "hot", least=5)
        self.assertEqual({stack[0] for stack in profile.stacks}, {"stacks_cases"})


class Truncation(StackTest):
    def check(self, profile, reason):
        self.assert_reaches(profile, "[truncated]", "hot", least=10)
        self.assertEqual(profile.count("[truncated]"), profile.truncated)
        for stack in profile.stacks:
            self.assertNotIn("[truncated]", stack[2:])
        explained = re.search(rf"truncated \(.*?(\d+) {reason}", profile.log)
        self.assertTrue(explained, profile.log)
        self.assertGreaterEqual(int(explained.group(1)), 0.9 * profile.count("hot"))

    def test_no_rules_and_no_return(self):
        harness.need_x86("other processors keep frame pointers")
        self.check(self.sample([CASES + "_no_rules", "noreturn", 100]), "without unwind rules")

    def test_more_frames_than_the_limit(self):
        profile = self.sample([CASES, "deep", 200, 2100], hertz=199)
        self.check(profile, "too deep")
        self.assertGreater(profile.count(*["recurse"] * 2040), 0)

    def test_frame_larger_than_the_limit(self):
        self.check(self.sample([CASES, "large", 200, 3_000_000], hertz=199), "beyond the copied")

    def test_kernel_that_can_hang(self):
        environment = dict(os.environ, TRACEKIT_USERCOPY="unsafe")
        command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=400000"]
        profile = self.sample(command, env=environment)
        self.assertEqual(profile.log.count("can hang"), 1, profile.log)
        self.assertIn("unsafe to read on this kernel", profile.log)
        self.assert_reaches(profile, "[truncated]", "read", "vfs_read_[k]", least=1, share=0.7)
        self.assertGreater(profile.count("__libc_start_main"), 0, profile)


class DebianPrograms(StackTest):
    def check(self, command, *frames, **options):
        profile = self.sample([harness.need_program(command[0]), *command[1:]], **options)
        self.assert_reaches(profile, "__libc_start_main", *frames)
        self.assert_whole(profile)

    def test_python(self):
        code = "import json, re\nfor i in range(20000): re.sub('a+', 'b', json.dumps([i, 'a'] * 9))"
        frames = "Py_BytesMain", "_PyEval_EvalFrameDefault"
        self.check(["/usr/bin/python3", "-c", code], *frames, options=["--no-runtimes"])

    def test_sqlite(self):
        query = """with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
            select count(distinct hex(i * 7919 % 100003)) from n"""
        self.check(["sqlite3", ":memory:", query], "sqlite3_step", "sqlite3VdbeExec")

    def test_xz(self):
        data = self.folder / "data"
        data.write_bytes(random.Random(1).randbytes(1 << 20))
        self.check(["xz", "-T1", data], "lzma_code", stdin=subprocess.DEVNULL)
