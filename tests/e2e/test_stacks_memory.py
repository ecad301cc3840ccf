"""--mode memory and --mode faults, on programs whose bytes are known."""

import gzip
import os
import re
import signal
import sys

import harness
from stacks_support import STACKSAMPLE, StackTest

LEAKS = harness.workload("memory_leaks")
LEAKS_CXX = harness.workload("memory_leaks_cxx")
FAULTS = harness.workload("memory_faults")
SOURCES = harness.ROOT / "tests/workloads"
LEAKED_BYTES = 50_000_000
MIB = 1 << 20


class Memory(StackTest):
    def held(self, *command, **run_options):
        return self.sample(command, ["--mode", "memory"], **run_options)

    def release(self, process):
        process.stdin.write(b"\n")
        process.stdin.flush()
        return process.stdout.readline()

    def held_when_attached(self, *command):
        process = self.start_ready([*command, "wait"])
        tracer = self.attach(process, options=["--mode", "memory"])
        while (line := self.release(process)) == b"forked\n":
            harness.wait_until(lambda: self.stderr_of(tracer).count("watching process") == 2, "it")
        self.assertEqual(line, b"done\n")
        tracer.send_signal(signal.SIGTERM)
        return self.profile_of(tracer)

    def assert_leak_found(self, profile, leak=("main", "leak")):
        self.assertGreaterEqual(profile.count(*leak), 0.9 * profile.total, profile)
        self.assertAlmostEqual(profile.total / LEAKED_BYTES, 1, delta=0.1, msg=profile)
        self.assertNotIn("could not be read", profile.log)

    def test_c_and_cxx(self):
        for program in LEAKS, LEAKS_CXX:
            for size in 200, 1_000_000:
                with self.subTest(program=program, size=size):
                    self.assert_leak_found(self.held(program, "plain", size))

    def test_each_function(self):
        cases = ("realloc", 2000), ("calloc", 20000), ("aligned", 20480), ("memalign", 200_000)
        for how, size in *cases, ("mmap", 262144):
            with self.subTest(how):
                self.assert_leak_found(self.held(LEAKS, how, size))

    def test_freed_by_another_thread_of_a_running_process(self):
        profile = self.held_when_attached(LEAKS, "thread", 200)
        self.assert_leak_found(profile)
        self.assertEqual(profile.count("churn"), 0, profile)
        self.assertRegex(profile.log, r"of 100\d\.\d MiB in 5000\d\d allocations; watched 100.0%")

    def test_child(self):
        self.assert_leak_found(self.held_when_attached(LEAKS, "child", 20000))

    def test_python(self):
        for size in 200, 1_000_000:
            with self.subTest(size=size):
                profile = self.held_when_attached(sys.executable, SOURCES / "memory_leaks.py", size)
                frames = [f"{name} (memory_leaks.py)" for name in ("main", "leak")]
                self.assert_leak_found(profile, frames)
                self.assertIn("PYTHONMALLOC=malloc", profile.log)

    def test_other_allocators(self):
        for library in "libjemalloc.so.2", "libtcmalloc_minimal.so.4":
            environment = {**os.environ, "LD_PRELOAD": library}
            if harness.run(["true"], env=environment).stderr:
                harness.cannot_run(f"needs {library}")
            for how in "plain", "realloc":
                with self.subTest(library=library, how=how):
                    self.assert_leak_found(self.held(LEAKS_CXX, how, 100_000, env=environment))

    def test_musl(self):
        program, compiler = self.folder / "leaks", harness.need_program("musl-gcc")
        harness.run([compiler, "-O2", "-o", program, SOURCES / "memory_leaks.c"])
        self.assert_leak_found(self.held(program, "calloc", 100_000))

    def test_max_overhead(self):
        process = self.start([LEAKS, "forever", 200])
        options = ["--mode", "memory", "--max-overhead", 2, "-d", 3]
        profile = self.profile_of(self.attach(process, options=options))
        watched, cost = re.search(r"watched (\S+)% .* about (\S+)% of a CPU", profile.log).groups()
        self.assertLess(0, float(watched))
        self.assertLess(float(watched), 50, profile)
        self.assertLess(float(cost), 10, profile)
        self.assertIn("frees went unseen", profile.log)

    def test_a_heap_of_its_own(self):
        profile = self.held(harness.need_program("go"), "version")
        self.assertRegex(profile.log, "keeps a heap of its own, so Go objects .* --mode faults")

    def test_refusals(self):
        for arguments, reason in [
            (["--mode", "memory"], "needs a target"),
            (["--max-overhead", 5, "--", "true"], "limits --mode memory"),
            (["--mode", "memory", "--max-overhead", "lots", "--", "true"], "a percentage"),
            (["record", self.folder / "db", "--mode", "memory", "--", "true"], "--mode faults"),
        ]:
            self.assertIn(reason, harness.run([STACKSAMPLE, *arguments], status=2).stderr)


class Faults(StackTest):
    def assert_touches_found(self, profile):
        for name, size_mib in ("much", 96), ("little", 32):
            share = profile.count("main", name) / (size_mib * MIB)
            self.assertAlmostEqual(share, 1, delta=0.1, msg=profile)
        self.assertEqual(profile.count("again"), 0, profile)

    def test_small_and_huge_pages(self):
        for pages in "small", "huge":
            with self.subTest(pages):
                self.assert_touches_found(self.sample([FAULTS, pages], ["--mode", "faults"], 4000))

    def test_a_layer_of_the_recorder(self):
        path, options = self.folder / "stacks.db", ["-F", 4000, "--mode", "cpu,faults"]
        harness.run([STACKSAMPLE, "record", path, *options, "--", FAULTS, "small"])
        folded = harness.run([STACKSAMPLE, "report", path, "--mode", "faults"]).stdout
        much = sum(int(line.split()[-1]) for line in folded.splitlines() if ";much" in line)
        self.assertAlmostEqual(much / (96 * MIB), 1, delta=0.1)


class Formats(StackTest):
    def test_every_format_and_diff(self):
        for mode, command, function, measure in [
            ("memory", [LEAKS, "plain", 5_000_000], b"leak", b"inuse_space"),
            ("faults", [FAULTS, "huge"], b"much", b"alloc_space"),
        ]:
            for ending in "folded", "top", "svg", "html", "perf", "pprof":
                path = self.folder / f"{mode}.{ending}"
                harness.run([STACKSAMPLE, "--mode", mode, "-o", path, "--", *command])
                if ending not in ("html", "pprof"):
                    self.assertIn(function, path.read_bytes(), ending)
            self.assertIn(measure, gzip.decompress(path.read_bytes()))
            done = harness.run([STACKSAMPLE, "diff", path, path], text=False)
            self.assertIn(function, done.stdout)
