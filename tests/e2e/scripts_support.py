"""The tests that hold for every interpreter, on its tests/workloads/runtimes/cases.* script."""

import os
import re
import subprocess
from pathlib import Path

import harness
import stacks_support

CASES = harness.ROOT / "tests/workloads/runtimes"


def script_frames(stack, file):
    return [frame for frame in stack if f" ({file}" in frame]


class ScriptTests(stacks_support.StackAssertions):
    """A subclass is a StackTest too. TRACEKIT_PYTHON and the like choose another interpreter."""

    runtime = default_program = file = None
    options = ()
    main = None  # the frame of the script's top level
    # The frames from `callback` to `called_back`, as patterns.
    callback_frames = ()
    filler = None  # a line that does something
    lines_of_heavy = (0,)  # those of its loop, counted from its first

    def program(self):
        chosen = os.environ.get(f"TRACEKIT_{self.runtime.upper()}")
        return chosen or harness.need_program(self.default_program)

    def command(self, case, script=None):
        return [self.program(), *self.options, script or CASES / self.file, case]

    def frame(self, name):
        return f"{name} ({self.file})"

    def chain(self, *names):
        return [self.frame(name) for name in names]

    def assert_chain(self, profile, *frames, least=20):
        """Nearly all samples in the last frame have these frames above it, with none between."""
        wanted = ";" + ";".join(frames) + ";"
        in_last = profile.count(frames[-1])
        found = sum(n for stack, n in profile.stacks.items() if wanted in ";".join(stack) + ";")
        self.assertGreaterEqual(in_last, least, profile)
        self.assertGreaterEqual(found, 0.95 * in_last, profile)

    def assert_calls_heavy(self, case, *callers):
        profile = self.sample(self.command(case))
        self.assert_chain(profile, *callers, *self.chain("outermost", "middle", "heavy"))
        return profile

    def assert_split(self, profile, *callers):
        callers = [*callers, *self.chain("outermost", "middle")]
        heavy, light = (profile.count(*callers, self.frame(name)) for name in ("heavy", "light"))
        self.assert_chain(profile, *callers, self.frame("heavy"), least=100)
        self.assertAlmostEqual(heavy / (heavy + light), 0.75, delta=0.05, msg=profile)
        return heavy + light

    def profile_running(self, argv, options=()):
        process = self.start_ready(argv)
        tracer = self.attach(process, options=options)
        process.stdin.close()
        return self.profile_of(tracer)

    def test_split_in_a_running_process(self):
        profile = self.profile_running(self.command("split"))
        in_chain = self.assert_split(profile, self.main, self.frame("split"))
        self.assertGreaterEqual(in_chain, 0.95 * profile.count(self.main), profile)
        self.assertGreaterEqual(profile.count("_start", self.main), 0.9 * profile.total, profile)
        self.assert_whole(profile)

    def test_recursion(self):
        self.assert_calls_heavy("deep", self.frame("deep"), *self.chain("descend") * 200)

    def test_recursion_beyond_the_limit_is_truncated(self):
        profile = self.sample(self.command("too_deep"), hertz=199)
        deep = [stack for stack in profile.stacks if self.frame("heavy") in stack]
        self.assertTrue(deep, profile)
        for stack in deep:
            self.assertEqual(stack[1], "[truncated]")
            self.assertNotIn("_start", stack)
        self.assertRegex(profile.log, r"\d+ (too deep|beyond the copied stack)")

    def test_native_code_calls_back(self):
        profile = self.sample(self.command("callback"))
        outer, inner = (re.escape(frame) for frame in self.chain("callback", "called_back"))
        pattern = re.compile(";.*".join([outer, *self.callback_frames, inner]))
        found = sum(n for stack, n in profile.stacks.items() if pattern.search(";".join(stack)))
        self.assert_chain(profile, *self.chain("called_back", "outermost", "middle", "heavy"))
        self.assertGreaterEqual(found, 0.95 * profile.count(self.frame("called_back")), profile)

    def profile_asleep(self, pid, options=()):
        harness.wait_until(lambda: ") S " in Path(f"/proc/{pid}/stat").read_text(), "it to sleep")
        argv = [stacks_support.STACKSAMPLE, "--mode", "offcpu", "-d", "0.2", *options]
        done = harness.run([*argv, "-p", pid])
        return stacks_support.Profile(done.stdout, done.stderr)

    def test_thread_that_was_already_asleep(self):
        profile = self.profile_asleep(self.start_ready(self.command("sleeper")).pid)
        self.assert_chain(profile, self.main, *self.chain("sleeper", "wait_for_input"))
        self.assertRegex(profile.folded, r"_start;.*wait_for_input.*_\[k\]")

    def lines_in(self, profile, function):
        """The weight of each list of lines, from the outermost frame to the one that calls it."""
        found = {}
        for stack, weight in profile.stacks.items():
            frames = script_frames(stack, self.file)
            for at, frame in enumerate(frames):
                if frame.startswith(self.frame(function)[:-1]):
                    lines = " ".join(frame.rpartition(":")[2][:-1] for frame in frames[:at])
                    found[lines] = found.get(lines, 0) + weight
        return found

    def test_lines_are_those_of_its_own_trace(self):
        # A long function has a table of lines that is too large for a record, or in another form.
        source = (CASES / self.file).read_text()
        script = self.folder / self.file
        script.write_text(re.sub(r"^( *)\S+ FILLER\n", self.filler * 700, source, flags=re.M))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        output = self.folder / "folded"
        argv = [stacks_support.STACKSAMPLE, "-F", 999, "--lines", "-o", output, "--"]
        argv += self.command("lines", script)
        tracer = self.start(argv, stderr=subprocess.PIPE, **pipes)
        busy_lines, asleep_lines, _ = (tracer.stdout.readline().strip() for _ in range(3))
        pid = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())

        asleep = self.profile_asleep(pid, ["--lines"])
        self.assertEqual(list(self.lines_in(asleep, "wait_for_input")), [asleep_lines], asleep)
        log = tracer.communicate(timeout=harness.TIMEOUT)[1]
        busy = stacks_support.Profile(output.read_text(), log)
        found = self.lines_in(busy, "outermost")
        self.assertGreaterEqual(found.get(busy_lines, 0), max(20, 0.95 * sum(found.values())), busy)

        text = script.read_text().split("\n")
        first = 1 + next(at for at, line in enumerate(text) if "heavy" in line)
        leaves = [f"{self.frame('heavy')[:-1]}:{first + at})" for at in self.lines_of_heavy]
        in_heavy = sum(n for stack, n in busy.stacks.items() if "heavy (" in ";".join(stack))
        self.assertGreaterEqual(sum(map(busy.count, leaves)), max(10, 0.95 * in_heavy), busy)

    def test_forked_worker(self):
        self.assert_calls_heavy("forks", self.frame("in_child"))

    def test_scripts_that_live_50_ms(self):
        loop = 'for i in 1 2 3 4 5 6; do "$@"; done'
        profile = self.sample(["sh", "-c", loop, "sh", *self.command("short")])
        chain = [self.main, *self.chain("short", "outermost", "middle", "heavy")]
        self.assert_chain(profile, *chain, least=100)
        # The first ones can run before a busy tracer has seen the interpreter, and that is said.
        early = re.search(r"(\d+) before \w+ was found", profile.log)
        others = profile.truncated - (int(early.group(1)) if early else 0)
        self.assertLessEqual(others, 0.03 * profile.samples, profile)

    def test_in_a_container(self):
        """With its own PIDs, and the interpreter at a path that does not exist outside."""
        inside = 'mount -t tmpfs none "$0" && cp "$1" "$0/inside" && shift && exec "$0/inside" "$@"'
        if os.environ.get(f"TRACEKIT_{self.runtime.upper()}"):
            inside = 'exec "$@"'  # it finds its libraries by its path
        argv = [*harness.OWN_PID_NAMESPACE, "sh", "-c", inside, self.folder]
        self.assert_split(self.profile_running([*argv, *self.command("split")]))
