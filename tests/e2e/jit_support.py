"""What holds for Java and for Node.js alike. Both have a workload with the same cases."""

import collections
import re
import subprocess
import time

import harness
from stacks_support import let_run

SOURCES = harness.ROOT / "tests/workloads/jit"
BRIDGE = harness.workload("jit_bridge.so")


def user_frames(stack):
    return [frame for frame in stack[1:] if not frame.endswith("_[k]")]


class JitCases:
    """A subclass has command(case, *flags), frame(function), and OUTERMOST, the native frame."""

    def launch(self, case, *flags):
        """Returns the workload once it is ready, and the line that it printed before that."""
        harness.need_x86("its frames are read on x86-64")
        argv = self.command(case, *flags)
        process = self.start(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        lines = [process.stdout.readline()]
        while lines[-1] != "ready\n":
            self.assertTrue(lines[-1], "the workload has ended")
            lines.append(process.stdout.readline())
        return process, lines[0]

    def profile(self, process, *options, milliseconds=400, until=None):
        tracer = self.attach(process, options=options)
        if until:
            until()
        else:
            let_run(process.pid, milliseconds)
        tracer.terminate()
        profile = self.profile_of(tracer)
        self.assertIsNone(process.poll())
        process.kill()
        return profile

    def run_case(self, case, *flags, options=(), **how):
        return self.profile(self.launch(case, *flags)[0], *options, **how)

    def chains(self, profile):
        """The samples of the program's own thread, by the workload's functions in them."""
        chains = collections.Counter()
        for stack, count in profile.stacks.items():
            if self.is_main_thread(stack[0]):
                names = [re.match(self.frame(r"(\w+)"), frame) for frame in stack]
                chains[" ".join(name[1] for name in names if name)] += count
        return chains

    def check_split(self, *flags):
        profile = self.run_case("split", *flags, milliseconds=1200)
        chains = self.chains(profile)
        heavy, light = (chains[f"main run outermost middle {x}"] for x in ("heavy", "light"))
        self.assertGreaterEqual(heavy + light, 0.95 * chains.total(), profile)
        self.assertAlmostEqual(heavy / (heavy + light), 0.75, delta=0.05, msg=profile)
        self.assert_whole(profile)
        self.assertNotIn("cannot read", profile.log)
        return profile

    def check_lines(self, *flags):
        """Against the trace that the runtime printed, from the line that is to be busy."""
        process, trace = self.launch("lines", *flags)
        expected = trace.split(";")[-2:0:-1]
        self.assertEqual(len(expected), 5, trace)
        profile = self.profile(process, "--lines", milliseconds=250)
        matching = busy = 0
        for stack, count in profile.stacks.items():
            frames = [re.sub(r"_\[[ij]\]$", "", frame) for frame in user_frames(stack)]
            busy += count * any(frame.startswith(expected[-1].split()[0]) for frame in frames)
            matching += count * (frames[-5:] == expected)
        self.assertGreaterEqual(matching, max(20, 0.9 * busy), f"{expected}{profile}")
        return profile

    def test_recursion_200_deep(self):
        profile = self.run_case("deep", milliseconds=300)
        chains = self.chains(profile)
        whole = chains["main run " + "recurse " * 200 + "heavy"]
        self.assertGreaterEqual(whole, max(20, 0.95 * chains.total()), profile)

    def test_native_code_that_calls_back(self):
        self.check_callback()

    def check_callback(self, *flags):
        profile = self.run_case("callback", *flags, milliseconds=300)
        run, called, heavy = map(self.frame, ("run", "called", "heavy"))
        order = ".*;".join([self.OUTERMOST, run, self.BRIDGE, called, heavy])
        right = sum(n for stack, n in profile.stacks.items() if re.search(order, ";".join(stack)))
        self.assertGreaterEqual(right, max(20, 0.95 * self.chains(profile).total()), profile)

    def asleep(self):
        process = self.launch("sleep")[0]
        harness.wait_until(lambda: self.is_asleep(process), "the workload to sleep")
        # A wait that is shorter than one sampling period is only sampled by chance.
        return self.profile(process, "--mode", "offcpu", until=lambda: time.sleep(0.05))

    def is_asleep(self, process):
        states = harness.run(["ps", "-L", "-o", "state=", "-p", process.pid]).stdout
        return set(states.split()) == {"S"}

    def test_scrambled_frames_cost_their_sample(self):
        profile = self.run_case("scramble", options=["--lines"], milliseconds=500)
        self.assertGreater(profile.count("[truncated]"), 20, profile)
        self.assertIn("in unreadable Java", profile.log)

    def test_native_view(self):
        options = "--no-runtimes", "--no-jvm-attach"
        profile = self.run_case("split", options=options, milliseconds=100)
        self.assertNotRegex(profile.folded, self.frame("run"))
        self.assertGreater(profile.count("[unknown]_[j]"), 0, profile)
