"""Native code as it is shipped: musl, 32-bit programs, fibers, and code under uprobes."""

import re
import subprocess

import harness
from stacks_support import StackTest, let_run

SHIPPED = harness.workload("stacks_shipped")
SOURCE = harness.ROOT / "tests/workloads/stacks_shipped.c"


class Builds(StackTest):
    def check(self, compiler, *flags):
        harness.need_x86("the other builds are for x86")
        program = self.folder / "program"
        compile_ = [harness.need_program(compiler), "-O2", "-pthread", *flags]
        harness.run([*compile_, "-o", program, SOURCE])
        for case, caller in ("library", "main"), ("thread", "in_thread"):
            profile = self.sample([program, case, 250])
            whole = profile.count(caller, "in_library")
            self.assertGreaterEqual(whole, 0.9 * profile.total, profile)
            self.assert_reaches(profile, caller, "in_library", "snprintf", least=3, share=0.95)
            self.assert_whole(profile, share=0.97)
        profile = self.sample([program, "signal", 60])
        chain = "main", "signalled", "raise", "in_handler", "in_library"
        self.assert_reaches(profile, *chain, share=0.95)
        profile = self.sample([program, "sleep", 100], options=["--mode", "offcpu"])
        self.assert_reaches(profile, "main", "sleeper", "usleep", least=1)
        self.assertEqual(profile.count("[truncated]", "usleep"), 0, profile)

    def test_musl(self):
        self.check("musl-gcc")

    def test_static_musl(self):
        self.check("musl-gcc", "-static")

    def test_32_bit(self):
        self.check("gcc", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")

    def test_stripped_code_is_split_by_function(self):
        harness.need_x86("the other builds are for x86")
        program = self.folder / "program"
        for flags in (["-static"], ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]):
            with self.subTest(flags[0]):
                harness.run([harness.need_program("gcc"), "-O2", *flags, "-o", program, SOURCE])
                symbols = harness.run([harness.need_program("nm"), program]).stdout
                start = int(re.search(r"^(\w+) t in_library$", symbols, re.M)[1], 16)
                harness.run([harness.need_program("strip"), program])
                profile = self.sample([program, "library", 100])
                name = f"[program+{start:#x}]"
                self.assertGreater(profile.count(name), profile.total / 2, profile)


class Fibers(StackTest):
    def test_whole_from_where_it_began(self):
        profile = self.sample([SHIPPED, "fiber", 200])
        self.assert_reaches(profile, "in_fiber", "in_library")
        self.assert_whole(profile)


class Uprobes(StackTest):
    def check(self, *options):
        process = self.start_ready([SHIPPED, "calls", 600_000])
        flow = [harness.tool("flow"), "-e", "none", "-c", "-f", "probed*", *options]
        self.start_tracer([*flow, "-p", process.pid], stdout=subprocess.DEVNULL)
        tracer = self.attach(process)
        let_run(process.pid, 600)
        tracer.terminate()
        profile = self.profile_of(tracer)
        self.assertGreaterEqual(profile.count("main", "calls"), 0.97 * profile.total, profile)
        self.assert_reaches(profile, "calls", "probed_caller", "probed", share=0.97)
        self.assert_reaches(profile, "main", "calls", "[uprobe]", share=0.97)
        self.assertFalse({"neighbour", "[unknown]_[j]"} & profile.frames(), profile)

    def test_at_entries_and_exits(self):
        self.check("--returns", "safe")

    def test_with_a_return_probe(self):
        self.check("--returns", "fast")
