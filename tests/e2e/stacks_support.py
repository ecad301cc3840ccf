"""Runs stacksample and reads its folded stacks and its closing line."""

import collections
import re
import shutil
import subprocess

import harness

CASES = harness.workload("stacks_cases")
WAITS = harness.workload("stacks_waits")
STACKSAMPLE = harness.tool("stacksample")


def is_frame(frame, name):
    return frame == name or (name.endswith("]") and frame.startswith(name[:-1] + "+0x"))


class Profile:
    def __init__(self, folded, log):
        self.folded, self.log = folded, log
        self.stacks = collections.Counter()
        for line in folded.splitlines():
            stack, count = line.rsplit(" ", 1)
            self.stacks[tuple(stack.split(";"))] += int(count)
        self.total = sum(self.stacks.values())
        counts = re.search(r"(\d+) samples?, (\d+) lost.*?, (\d+) truncated", log)
        if not counts:
            raise AssertionError(f"no closing line in:\n{log}")
        self.samples, self.lost, self.truncated = map(int, counts.groups())
        skipped = re.search(r"at most (\d+) skipped", log)
        self.skipped = int(skipped.group(1)) if skipped else 0

    def count(self, *names):
        """The weight of the stacks that have these frames, in this order.

        "[file]" stands for any of that file's nameless functions.
        """

        def has_all(stack):
            rest = iter(stack)
            return all(any(is_frame(frame, name) for frame in rest) for name in names)

        return sum(count for stack, count in self.stacks.items() if has_all(stack))

    def frames(self):
        return {frame for stack in self.stacks for frame in stack[1:]}

    def __str__(self):
        lines = [f"{';'.join(stack)[:900]} {count}" for stack, count in self.stacks.most_common(12)]
        return "\n".join(["", *lines, self.log])


class StackAssertions:
    def assert_reaches(self, profile, *names, least=20, share=0.99):
        """At least 99% of the samples in the last function have all the others above it."""
        in_function = profile.count(names[-1])
        self.assertGreaterEqual(in_function, least, profile)
        self.assertGreaterEqual(profile.count(*names), share * in_function, profile)

    def assert_whole(self, profile, share=0.99):
        # Some kernels keep an interrupt from our programs now and then, which is a stated loss.
        missed = re.search(r"(\d+) to missed interrupts", profile.log)
        self.assertEqual(profile.lost, int(missed.group(1)) if missed else 0, profile)
        self.assertLessEqual(profile.lost, 0.05 * profile.samples, profile)
        self.assertLessEqual(profile.truncated, 1 + (1 - share) * profile.samples, profile)


class StackTest(StackAssertions, harness.KernelTestCase):
    def sample(self, command, options=(), hertz=999, wrapper=(), **run_options):
        argv = [*wrapper, STACKSAMPLE, "-F", hertz, *options, "--", *command]
        done = harness.run(argv, **run_options)
        return Profile(done.stdout, done.stderr)

    def start_ready(self, argv, **options):
        """Starts a workload, and returns once it has printed its first line."""
        process = self.start(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def attach(self, *processes, options=(), hertz=999):
        pids = ",".join(str(process.pid) for process in processes)
        argv = [STACKSAMPLE, "-F", hertz, *options, "-p", pids]
        return self.start_tracer(argv, stdout=subprocess.PIPE, text=True)

    def profile_of(self, tracer):
        folded, _ = tracer.communicate(timeout=harness.TIMEOUT)
        self.assertEqual(tracer.returncode, 0, self.stderr_of(tracer))
        return Profile(folded, self.stderr_of(tracer))

    def copy(self, source=CASES, name="program"):
        return shutil.copy(source, self.folder / name)


def objcopy(*arguments):
    harness.run([harness.need_program("objcopy"), *arguments])


def cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as stat:
        fields = stat.read().rsplit(")", 1)[1].split()
    return int(fields[11]) + int(fields[12])


def let_run(pid, milliseconds, release=lambda: None):
    """Returns once the process has used this much more CPU time than before `release`."""
    goal = cpu_ticks(pid) + milliseconds // 10
    release()
    harness.wait_until(lambda: cpu_ticks(pid) >= goal, "the workload to compute")
