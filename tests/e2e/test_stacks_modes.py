"""Time off the CPU agrees with what the workload measures itself."""

import json
import re
import time

import harness
from stacks_support import WAITS, StackTest

PERIOD_US = 1000


class Modes(StackTest):
    def run_mode(self, mode, *arguments):
        profile = self.sample([WAITS, *arguments], ["--mode", mode], hertz=1000)
        self.assert_whole(profile)
        return profile, json.loads(re.search(r"{.*}", profile.log).group())

    def assert_near(self, measured_us, true_us, profile):
        # Where a hypervisor takes the CPU away, the workload counts that as waiting too.
        self.assertAlmostEqual(measured_us, true_us, delta=0.2 * true_us, msg=profile)

    def test_offcpu_weighs_short_and_long_waits_alike(self):
        profile, truth = self.run_mode("offcpu", "mixed", 25)
        for name in "many_naps", "one_sleep", "blocked":
            self.assert_near(profile.count("main", "mixed", name), truth[name], profile)
        self.assertEqual(profile.count("compute"), profile.count("compute", "[runqueue]"))

    def test_stall_leaves_idleness_out(self):
        profile, truth = self.run_mode("stall", "mixed", 25)
        self.assert_near(profile.count("main", "blocked"), truth["blocked"], profile)
        for name in "many_naps", "one_sleep":
            self.assertEqual(profile.count(name), profile.count(name, "[runqueue]"), profile)

    def test_stall_has_the_wait_for_a_cpu(self):
        profile, truth = self.run_mode("stall", "contended", 300)
        self.assertGreater(truth["contend"], 400_000)
        self.assert_near(profile.count("compute", "[runqueue]"), truth["contend"], profile)

    def test_wall_adds_up_to_the_time_that_passed(self):
        profile, truth = self.run_mode("wall", "mixed", 25)
        self.assert_near(profile.count("main", "mixed") * PERIOD_US, truth["all"], profile)
        self.assert_near(profile.count("one_sleep") * PERIOD_US, truth["one_sleep"], profile)
        computing = profile.count("compute") - profile.count("compute", "[runqueue]")
        self.assertGreater(computing * PERIOD_US, 125_000, profile)

    def test_threads_that_sleep_throughout(self):
        workload = self.start_ready([WAITS, "asleep", 3])
        start = time.monotonic()
        tracer = self.attach(workload, options=["--mode", "offcpu", "-d", "2.2"], hertz=99)
        profile = self.profile_of(tracer)
        elapsed_us = (time.monotonic() - start) * 1e6
        for threads, frames in (1, ["main", "asleep", "pause"]), (3, ["sleep_for_ever", "pause"]):
            self.assertGreaterEqual(profile.count(*frames), threads * 2_180_000, profile)
            self.assertLessEqual(profile.count(*frames), threads * elapsed_us, profile)
        self.assertEqual((profile.lost, profile.truncated), (0, 0))

    def test_many_switches_make_few_samples(self):
        start = time.monotonic()
        profile = self.sample([WAITS, "pingpong", 50_000], ["--mode", "offcpu"], hertz=99)
        # Two threads, each with at most a sample a period and one more for each kind of wait.
        self.assertLessEqual(profile.samples, 2 * (99 * (time.monotonic() - start) + 4))
        self.assert_reaches(profile, "main", "ping_pong", least=10_000)

    def test_a_new_thread_that_waits_for_its_first_turn_has_no_callers(self):
        profile = self.sample([WAITS, "threads", 5000], ["--mode", "stall", "-U"], hertz=4999)
        self.assert_whole(profile)
        roots = [stack[1:] for stack in profile.stacks if stack[2:] == ("[runqueue]",)]
        self.assertTrue(roots, profile)

    def test_sleeping_command(self):
        profile = self.sample([harness.need_program("sleep"), 0.3], ["--mode", "offcpu"])
        self.assertGreaterEqual(profile.count("__libc_start_main", "clock_nanosleep"), 295_000)
