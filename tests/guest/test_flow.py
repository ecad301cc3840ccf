"""flow on Debian's kernels: machine-wide, with a clock step, slow disks and faults."""

import collections

import vm
from flow_trace import FIXTURES, Trace, unix_ns

HOUR_NS = 3600 * 10**9


class Flow(vm.GuestTest):
    commands = ["flow"]
    workloads = ["flow_order", "flow_calls", "flow_waits"]
    programs = ["perl"]
    files = {"/subs.pl": FIXTURES / "subs.pl"}
    slow_disk = {"bps-read": 256 << 10, "bps-write": 1 << 20}
    scenarios = {
        "machine_wide": """
            start_tracer trace flow --json --buffer 2M
            flow_order hop 3 300 20
            flow_calls sockets
            flow_calls untouched /subs.pl
            flow_calls sync /mnt/disk/log
            stop_tracer
        """,
        "two_kinds_of_disk": """
            truncate -s 16M /mnt/disk/image
            loop=$(losetup -f)
            losetup $loop /mnt/disk/image
            dd if=/dev/zero of=/mnt/disk/data bs=1M count=8 conv=fsync 2>/dev/null
            flow --json -e block -o trace --buffer 2M -- sh -c "
                for file in $loop $loop /mnt/disk/data /mnt/disk/data; do
                    dd if=\\$file of=/dev/null bs=4k count=1000 iflag=direct &
                done; wait"
        """,
        "slow_disk": """
            dd if=/dev/zero of=/mnt/slow/data bs=64k count=6 conv=fsync 2>/dev/null
            flow --json -o trace --buffer 1M -f load_page -e pread64,block \\
                -- flow_calls direct /mnt/slow/data 6
        """,
        "functions_in_threads_and_perl": """
            TRACEKIT_SYSCALL_HOOKS=classic flow --json -o trace --buffer 1M -e lseek \\
                --no-children -f count_up -- flow_order hop 3 1 0
            flow --json -o perl --buffer 1M -e none --lang perl -- perl /subs.pl
        """,
        "why": """
            why="flow --json --buffer 1M --why --min 100ms"
            $why -o fsync -- flow_waits mutex /mnt/slow/log
            TRACEKIT_SYSCALL_HOOKS=classic $why -o socket -- flow_waits socket > tids
            echo 8 > /sys/class/net/lo/queues/rx-0/rps_cpus
            $why -o steered -e read -- taskset 1 flow_waits socket
            echo 0 > /sys/class/net/lo/queues/rx-0/rps_cpus
            echo +cpu > /sys/fs/cgroup/cgroup.subtree_control
            mkdir /sys/fs/cgroup/quota
            echo 5000 100000 > /sys/fs/cgroup/quota/cpu.max
            $why -o quota -e none -f flow_waits:compute -- flow_waits compute /sys/fs/cgroup/quota
        """,
        "decided_in_the_kernel": """
            flow --json --buffer 1M -o table -c -e lseek -- flow_order hop 2 200 5
            flow --json --buffer 1M -o failed -k -Z -P '*.conf' -- cat /no.conf || true
            sleep 1000 &
            wait_until grep -q '^230 ' /proc/$!/syscall
            flow --json --buffer 1M -o stuck -k --min 10ms -d 100ms -p $!
        """,
        "hotplug_and_forks": """
            echo 0 > /sys/devices/system/cpu/cpu3/online
            start_tracer trace flow --json -e lseek --buffer 1M
            echo 1 > /sys/devices/system/cpu/cpu3/online
            flow_order hop 2 200 5
            echo 0 > /sys/devices/system/cpu/cpu1/online
            flow_order forks 200
            echo 1 > /sys/devices/system/cpu/cpu1/online
            stop_tracer
        """,
        "clock_step": """
            start_tracer trace flow --json -e lseek,clock_settime --buffer 1M
            flow_order clock 40 3600 > readings
            date -s "@$(($(date +%s) - 7200))" > /dev/null
            flow_order clock 10 >> readings
            stop_tracer
        """,
    }

    def trace(self, scenario, name="trace"):
        trace = Trace(self.result(scenario).text(name))
        self.assertEqual(trace.summary["lost"], 0)
        return trace

    def test_machine_wide(self):
        trace = self.trace("machine_wide", "trace.out")
        self.assertEqual(list(trace.marks().values()), [list(range(300))] * 3)
        self.assertEqual({call["cpu"] for call in trace.of("enter", name="lseek")}, {0, 1, 2, 3})
        self.assertIn("<TCP:[127.0.0.1:", trace.of("enter", name="writev")[0]["args"])
        self.assertEqual(trace.one("exit", name="openat", path="/subs.pl")["ret"], 4)
        self.assertTrue(trace.of("enter", kind="block", issuer="jbd2/vda-8", depth=1))
        self.assertFalse(
            [
                call
                for call in trace.calls
                if call.get("path", "").endswith("trace.out") and call["name"] == "write"
            ]
        )

    def test_every_request_gets_its_completion(self):
        trace = self.trace("two_kinds_of_disk")
        issued, done = (
            collections.Counter((r["device"][:3], r["request"]) for r in trace.of(type, op="read"))
            for type in ("enter", "exit")
        )
        self.assertEqual(issued, done)
        devices = collections.Counter(device for device, _ in issued.elements())
        self.assertEqual(devices, {"loo": 2000, "vda": 2000})

    def test_a_functions_time_is_in_its_block_request(self):
        trace = self.trace("slow_disk")
        functions = trace.of("exit", name="load_page")
        requests = trace.of("exit", kind="block", depth=2, device="vdb")
        self.assertEqual((len(functions), sum(r["size_bytes"] for r in requests)), (6, 6 << 16))
        function, request = (max(x, key=lambda e: e["duration_ns"]) for x in (functions, requests))
        self.assertGreater(request["duration_ns"], function["duration_ns"] / 2)

    def test_probes_in_one_process_cover_its_threads(self):
        trace = self.trace("functions_in_threads_and_perl")
        outlines = [trace.outline(tid=tid) for tid in trace.marks()]
        self.assertEqual(outlines, ["count_up( lseek() )"] * 3)

    def test_perl(self):
        outline = self.trace("functions_in_threads_and_perl", "perl").outline()
        self.assertIn("catches( middle( dies(!) !) func_c() )", outline)

    def test_a_holder_in_fsync_is_two_hops_from_the_disk(self):
        trace = self.trace("why", "fsync")
        sync = trace.one("exit", name="fdatasync")
        self.assertGreater(sync["why"]["disk_ns"], sync["duration_ns"] / 2)
        (lock,) = [exit for exit in trace.of("exit") if "reserve_stock" in exit.get("stack", [])]
        holder = lock["woken_by"]
        self.assertEqual((holder["tid"], holder["comm"]), (sync["tid"], "flusher"))
        self.assertEqual(
            [holder["woken_by"][key] for key in ("kind", "device", "in")],
            ["disk", "vdb", f"fdatasync({sync['args']})"],
        )

    def test_a_loopback_waker_is_the_sender(self):
        waiter, sender = map(int, self.result("why").text("tids").split())
        read = self.trace("why", "socket").of("exit", name="read", tid=waiter)[-1]
        self.assertEqual(read["woken_by"].get("tid"), sender, read)

    def test_a_packet_that_comes_by_an_interrupt_is_the_networks(self):
        read = self.trace("why", "steered").of("exit", name="read", ret=1)[-1]
        self.assertEqual(read["woken_by"]["kind"], "network", read)

    def test_a_quota_shows_as_throttled(self):
        exit = self.trace("why", "quota").one("exit", name="compute")
        self.assertGreater(exit["throttled_ns"], exit["duration_ns"] / 2)
        self.assertGreaterEqual(exit["why"]["runqueue_ns"], exit["throttled_ns"])

    def test_calls_that_are_decided_in_the_kernel(self):
        row, _ = self.result("decided_in_the_kernel").json_lines("table")
        self.assertEqual((row["name"], row["count"]), ("lseek", 400))
        failed = self.trace("decided_in_the_kernel", "failed").one("exit", path="/no.conf")
        self.assertEqual((failed["errno"], "stack" in failed), ("ENOENT", True))
        stuck = self.trace("decided_in_the_kernel", "stuck").of("in_call", name="clock_nanosleep")
        self.assertEqual([bool(call["stack"]) for call in stuck], [True, True])

    def test_cpus_that_come_and_go_and_a_storm_of_forks(self):
        trace = self.trace("hotplug_and_forks", "trace.out")
        marks = sorted(trace.marks().values(), key=lambda numbers: (len(numbers), numbers))
        self.assertEqual(marks, [[i] for i in range(200)] + [list(range(200))] * 2)
        self.assertIn(3, {call["cpu"] for call in trace.calls})

    def test_the_clock_is_stepped(self):
        trace = self.trace("clock_step", "trace.out")
        readings = [
            [*map(int, line.split())]
            for line in self.result("clock_step").text("readings").splitlines()
        ]
        marks = [call for call in trace.of("enter", name="lseek") if call["args"].startswith("-1")]
        self.assertGreater(readings[20][0] - readings[19][0], HOUR_NS)
        self.assertLess(readings[40][0] - readings[39][0], -HOUR_NS)
        for (before, after), mark in zip(readings, marks, strict=True):
            self.assertTrue(before <= unix_ns(mark["time"]) <= after, (before, mark, after))
        self.assertLess(max(exit.get("duration_ns", 0) for exit in trace.of("exit")), HOUR_NS / 60)
