"""linetime and walltime on other kernels, with a clock that can be set and a slow disk."""

import re
from datetime import datetime

import vm

ADDED = re.compile(r"\[(\d{4}-[\d-]+ [\d:.]+ \S+)\].*mark (\d+)")


def time_in(line, **fields):
    causes = [cause for cause in line["explain"] if fields.items() <= cause.items()]
    return sum(cause["duration_ns"] for cause in causes) / 1e9


class Times(vm.GuestTest):
    commands = ["linetime", "walltime"]
    workloads = ["linetime_steps"]
    slow_disk = {"bps-read": 1 << 20}
    scenarios = {
        "kernel_logs": """
            mount -t tracefs none /sys/kernel/tracing
            echo "mark $(date +%s)" >/dev/kmsg
            echo "mark $(date +%s)" >/sys/kernel/tracing/trace_marker
            dmesg | walltime annotate >dmesg.out
            walltime annotate /sys/kernel/tracing/trace >ftrace.out
        """,
        "command": """
            linetime --explain --json -- linetime_steps sleep:400 pipe:400 connect:400 >out
        """,
        "process": """
            dd if=/dev/zero of=/mnt/slow/file bs=1M count=1 conv=fsync
            mkfifo go
            exec 3<>go
            linetime_steps -p server:400 child:400 disk:/mnt/slow/file <go >/dev/null &
            start_tracer t linetime --explain --json --slow 1us -p $!
            echo >&3
            wait $TRACER
        """,
        "clock_step": """
            mkfifo lines
            linetime --json --nocmdfirst <lines >out &
            exec 3>lines
            echo before >&3
            wait_until grep -q before out
            walltime origin --unit s
            date -s @$(($(date +%s) + 3600)) >/dev/null
            walltime origin --unit s
            echo across >&3
            wait_until grep -q across out
            echo after >&3
            exec 3>&-
            wait
        """,
    }

    def test_real_dmesg_and_ftrace(self):
        for name in "dmesg.out", "ftrace.out":
            date, seconds = ADDED.search(self.result("kernel_logs").text(name)).groups()
            moment = datetime.strptime(date, "%Y-%m-%d %H:%M:%S.%f %z").timestamp()
            self.assertAlmostEqual(moment, int(seconds), delta=5)

    def test_explain_a_command(self):
        sleep, pipe, connect, _ = self.result("command").json_lines("out")
        self.assertGreater(time_in(sleep, call="clock_nanosleep"), 0.15, sleep)
        self.assertGreater(time_in(pipe, via_call="read"), 0.15, pipe)
        self.assertGreater(time_in(connect, path=connect["text"].split()[1]), 0.15, connect)

    def test_explain_a_process(self):
        server, child, disk, _ = self.result("process").json_lines("t.out")
        self.assertGreater(time_in(server, path=server["text"].split()[1]), 0.15, server)
        self.assertGreater(time_in(child, comm="linetime_steps", type="call"), 0.15, child)
        self.assertGreater(time_in(disk, type="disk", path="/mnt/slow/file"), 0.15, disk)
        self.assertTrue(any(" disk read in read" in c["text"] for c in disk["explain"]), disk)

    def test_clock_step_moves_dates_and_not_durations(self):
        result = self.result("clock_step")
        before, after = map(int, result.stdout.split())
        self.assertAlmostEqual(after - before, 3600, delta=10)
        lines = result.json_lines("out")
        began = [datetime.fromisoformat(line["time"]).timestamp() for line in lines]
        self.assertAlmostEqual(began[1] - began[0], 0, delta=60)
        self.assertAlmostEqual(began[2] - began[1], 3600, delta=60)
        self.assertLess(lines[1]["seconds"], 60)
