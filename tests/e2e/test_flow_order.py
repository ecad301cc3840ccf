"""The three promises: order, exact loss counts, and an unharmed target."""

import collections
import os
import re
import signal
from pathlib import Path
from subprocess import PIPE

import harness
from flow_trace import FLOW, FlowTestCase, Trace, tell, unix_ns

ORDER = harness.workload("flow_order")


class Order(FlowTestCase):
    def test_hopping_threads_come_out_in_program_order(self):
        marks = 125_000
        path = self.folder / "trace"
        done = harness.run(
            [FLOW, "-e", "lseek", "--buffer", "128M", "--time", "mono", "-o", path]
            + ["--", ORDER, "hop", 4, marks, 500]
        )
        self.assertIn("1000000 events, 0 lost, 0 late", done.stderr)
        seen, cpus, latest = collections.Counter(), collections.defaultdict(set), 0
        with open(path) as lines:
            for line in lines:
                if "lseek" not in line:
                    continue
                cpu, seconds, tid, rest = line.split(None, 3)
                expected = f"-> lseek(-1, {seen[tid] // 2}," if seen[tid] % 2 == 0 else "<- lseek"
                if expected not in rest or float(seconds) < latest:
                    self.fail(f"expected {expected} after {latest}: {line}")
                seen[tid] += 1
                cpus[tid].add(int(cpu))
                latest = float(seconds)
        self.assertEqual(list(seen.values()), [2 * marks] * 4)
        self.assertEqual(list(cpus.values()), [os.sched_getaffinity(0)] * 4)

    def test_a_quiet_target_is_shown_while_other_cpus_idle(self):
        target = self.start([ORDER, "hop-on-request", 1, 1, 0], stdin=PIPE, stdout=PIPE)
        self.attach("-e", "lseek", "-p", target.pid)
        tell(target)
        harness.wait_until(lambda: '"type":"exit"' in self.output.read_text(), "the line")

    def test_both_kinds_of_syscall_hook_see_every_call(self):
        for kind in ("btf", "classic"):
            with self.subTest(kind):
                trace = self.trace(
                    *["--verbose", "-e", "lseek", "--", ORDER, "hop", 2, 1000, 100],
                    env={**os.environ, "TRACEKIT_SYSCALL_HOOKS": kind},
                )
                self.assertIn(f"using the {kind}", trace.done.stderr.lower())
                self.assertEqual(list(trace.marks().values()), [list(range(1000))] * 2)


class Loss(FlowTestCase):
    def check_exact(self, trace, happened):
        self.assertGreater(trace.summary["lost"], 0)
        self.assertEqual(trace.summary["events"] + trace.summary["lost"], happened)
        self.assertEqual({event["depth"] for event in trace.calls}, {0})

    def test_a_ring_far_too_small(self):
        trace = self.trace("-e", "lseek", "--buffer", "16K", "--", ORDER, "hop", 4, 50_000, 1000)
        self.check_exact(trace, 400_000)

    def test_blocked_output_and_the_place_of_each_gap(self):
        cpu = str(min(os.sched_getaffinity(0)))
        target = self.start(
            ["taskset", "-c", cpu, ORDER, "hop-on-request", 1, 100_000, 0], stdin=PIPE, stdout=PIPE
        )
        tracer = self.start_tracer(
            [FLOW, "--json", "-e", "lseek", "--buffer", "256K", "-p", target.pid], stdout=PIPE
        )
        target.communicate(b"x")
        trace = Trace(tracer.communicate()[0].decode())
        self.check_exact(trace, 200_000)
        position = 0
        for event in trace.of("enter", "exit", "lost"):
            if event["type"] == "enter":
                self.assertEqual(event["args"], f"-1, {position / 2:.0f}, SEEK_SET")
            position += event.get("count", 1)

    def test_a_tool_that_is_stopped_and_continued(self):
        target = self.start([ORDER, "hop-on-request", 2, 20_000, 0], stdin=PIPE, stdout=PIPE)
        tracer = self.attach("-e", "lseek", "--buffer", "64K", "-p", target.pid)
        tracer.send_signal(signal.SIGSTOP)
        target.communicate(b"x")
        tracer.send_signal(signal.SIGCONT)
        self.check_exact(self.finish(tracer), 80_000)

    def test_function_depth_recovers(self):
        program = harness.workload("flow_functions-gcc-O2")
        trace = self.trace(
            "-e", "lseek", "-f", "fn_*", "--buffer", "4K", "--", program, "many-times", 5000
        )
        self.assertGreater(trace.summary["lost"], 0)
        self.assertEqual(trace.summary["events"] + trace.summary["lost"], 5000 * 10)
        self.assertEqual({call["depth"] for call in trace.of("enter", name="fn_outer")}, {0})


class WallTime(FlowTestCase):
    def check_readings(self, trace):
        readings = [map(int, line.split()) for line in trace.done.stdout.splitlines()]
        entries = trace.of("enter", name="lseek")
        self.assertEqual(len(readings), 200)
        for (before, after), entry in zip(readings, entries, strict=True):
            self.assertTrue(before <= unix_ns(entry["time"]) <= after, (before, entry, after))

    def test_an_event_lies_between_two_readings(self):
        environment = {**os.environ, "TZ": "NST3:30"}
        trace = self.trace("-e", "lseek", "--", ORDER, "clock", 200, env=environment)
        self.check_readings(trace)
        self.assertTrue(trace.events[0]["time"].endswith("-03:30"))

    def test_inside_a_time_namespace(self):
        for offset in ("86400", "-5"):
            with self.subTest(offset):
                namespace = ["unshare", "-Tf", f"--monotonic={offset}"]
                self.check_readings(
                    self.trace("-e", "lseek", "--", ORDER, "clock", 200, before=namespace)
                )


def bpf_objects(pid):
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map|link)_id:\s*(\d+)", text, re.M))


class Unharmed(FlowTestCase):
    def test_kill_9_leaves_the_target_running_and_nothing_behind(self):
        bpftool = harness.need_program("bpftool")
        program = harness.workload("flow_functions-gcc-O2")
        target = self.start([program, "on-request", 6], stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        tracer = self.attach("-f", "fn_*", "-p", target.pid)
        objects = bpf_objects(tracer.pid)
        self.assertEqual({kind for kind, _ in objects}, {"prog", "map", "link"})
        tracer.kill()
        tracer.wait()

        def is_gone(kind, number):
            return harness.run([bpftool, kind, "show", "id", number], status=None).returncode

        for kind, number in objects:
            harness.wait_until(lambda: is_gone(kind, number), f"{kind} {number} to go")
        self.assertEqual(target.communicate(b"x")[0], b"84\n")
        self.assertEqual(target.returncode, 0)

    def test_the_command_inherits_nothing_from_the_tool(self):
        script = "grep -E '^Sig(Ign|Blk)' /proc/self/status; ulimit -Sn; ls /proc/self/fd"
        shell = ["sh", "-c", "trap '' INT; ulimit -Sn 200; exec \"$@\"", "sh"]
        bare = harness.run([*shell, "sh", "-c", script])
        traced = self.trace("--", "sh", "-c", script, before=shell)
        self.assertEqual(traced.done.stdout, bare.stdout)
