"""The three tracers on one target, all stopped for ten seconds and then continued."""

import signal
import time
from subprocess import PIPE

import harness
from flow_trace import FlowTestCase, tell
from stacks_support import STACKSAMPLE, Profile

STOPPED_S = 10
MARKS = 20_000


class Stopped(FlowTestCase):
    def test_each_ends_with_true_numbers_or_a_stated_loss(self):
        argv = [harness.workload("flow_order"), "hop-on-request", 1, MARKS, 0]
        target = self.start(argv, stdin=PIPE, stdout=PIPE)
        io_path, stacks_path = self.folder / "io", self.folder / "stacks"
        flow = self.attach("-e", "lseek", "--buffer", "64K", "-p", target.pid)
        iotop = self.start_tracer(
            [harness.tool("iotop-bpf"), "--json", "--output", io_path, "-p", target.pid]
        )
        sampler = self.start_tracer(
            [STACKSAMPLE, "--mode", "offcpu", "-o", stacks_path, "-p", target.pid]
        )
        tracers = flow, iotop, sampler
        for tracer in tracers:
            tracer.send_signal(signal.SIGSTOP)
        for _ in range(STOPPED_S):
            time.sleep(1)
            tell(target)
            target.stdout.readline()
        for tracer in tracers:
            tracer.send_signal(signal.SIGCONT)
        target.communicate(b"x")
        self.assertEqual([tracer.wait(harness.TIMEOUT) for tracer in tracers], [0, 0, 0])

        rounds = STOPPED_S + 1
        summary = self.finish(flow).summary
        self.assertGreater(summary["lost"], 0)
        self.assertEqual(summary["events"] + summary["lost"], 2 * MARKS * rounds)

        total = harness.json_lines(io_path.read_text())[-1]
        (row,) = total["rows"]
        self.assertEqual((row["writes"], row["write_bytes"]), (rounds, len("done\n") * rounds))
        self.assertGreater(total["seconds"], STOPPED_S)

        profile = Profile(stacks_path.read_text(), self.stderr_of(sampler))
        waited_s = profile.count("main", "hop_on_request", "read") / 1e6
        self.assertGreater(waited_s, STOPPED_S - 0.5 - profile.lost, profile)
