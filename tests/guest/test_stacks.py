"""stacksample on a whole machine, and through faults of the machine."""

import vm
from stacks_support import Profile, StackAssertions


class Stacks(StackAssertions, vm.GuestTest):
    commands = ["stacksample"]
    workloads = ["stacks_cases", "stacks_waits", "memory_leaks", "memory_faults"]
    programs = ["dd"]
    slow_disk = {"bps-read": 4 << 20}
    scenarios = {
        "two_copies_machine_wide": """
            start_tracer one stacksample -F 99
            first=$TRACER
            start_tracer two stacksample -F 99 --mode wall
            stacks_cases callback 300 & callback=$!
            stacks_cases large 300 40000 & large=$!
            stacks_cases thread 300 exec & thread=$!
            stacks_cases signal 300 alternate
            wait $callback $large $thread
            stop_tracer
            stop_tracer $first
        """,
        "stall": """
            echo +cpu > /sys/fs/cgroup/cgroup.subtree_control
            mkdir -p /sys/fs/cgroup/limited/inner
            echo +cpu > /sys/fs/cgroup/limited/cgroup.subtree_control
            echo 10000 50000 > /sys/fs/cgroup/limited/cpu.max
            start_tracer trace stacksample --mode stall
            sh -c 'echo $$ > /sys/fs/cgroup/limited/inner/cgroup.procs
                exec stacks_cases plain 200' & limited=$!
            losetup -r /dev/loop0 /dev/vdb
            dd if=/dev/loop0 of=/dev/null bs=1M count=5 iflag=direct
            wait $limited
            stop_tracer
            cp /sys/fs/cgroup/limited/cpu.stat cpu.stat
        """,
        "hotplug": """
            echo 0 > /sys/devices/system/cpu/cpu3/online
            start_tracer trace stacksample -F 99 --mode wall
            echo 0 > /sys/devices/system/cpu/cpu2/online
            echo 1 > /sys/devices/system/cpu/cpu2/online
            echo 1 > /sys/devices/system/cpu/cpu3/online
            wait_until grep -q "CPU 2 came online" trace.err
            wait_until grep -q "CPU 3 came online" trace.err
            taskset 4 stacks_cases callback 200 & callback=$!
            taskset 8 stacks_cases inlined 200
            wait $callback
            stop_tracer
        """,
        "storm_while_stopped": """
            start_tracer trace stacksample --buffer 64K
            kill -STOP $TRACER
            stacks_waits storm 300 & storm=$!
            stacks_cases plain 500
            wait $storm
            kill -CONT $TRACER
            stacks_waits storm 50
            stacks_cases callback 500
            stop_tracer
        """,
        "interrupts_of_an_idle_cpu": """
            echo 8 > /sys/class/net/lo/queues/rx-0/rps_cpus
            start_tracer trace stacksample -F 499
            taskset 1 ping -q -A -s 60000 -w 2 127.0.0.1 > /dev/null || true
            stop_tracer
            echo 0 > /sys/class/net/lo/queues/rx-0/rps_cpus
        """,
        "memory": """
            stacksample --mode memory -- memory_leaks calloc 5000000 > held.out 2> held.err
            echo madvise > /sys/kernel/mm/transparent_hugepage/enabled || true
            stacksample --mode faults -F 999 -- memory_faults huge > faults.out 2> faults.err
        """,
        "ten_thousand_threads": """
            echo 30000 > /proc/sys/kernel/threads-max
            ulimit -p 30000
            stacks_waits asleep 10000 > ready &
            wait_until test -s ready
            stacksample -U --mode offcpu -d 0.3 -p $! > trace.out 2> trace.err
        """,
    }

    def profile(self, scenario, name="trace"):
        result = self.result(scenario)
        return Profile(result.text(f"{name}.out"), result.text(f"{name}.err"))

    def test_two_copies_machine_wide(self):
        for name in "one", "two":
            profile = self.profile("two_copies_machine_wide", name)
            self.assertEqual(profile.lost, 0)
            self.assert_reaches(profile, "main", "hot", least=30)
            for function in "compare", "large_frame", "handler":
                self.assert_reaches(profile, "main", function, least=5)
            self.assertGreater(profile.count("stacks_cases", "do_syscall_64_[k]"), 0, profile)
        self.assertGreater(profile.count("kthreadd", "ret_from_fork_[k]"), 0, profile)

    def test_throttling_is_marked(self):
        profile = self.profile("stall")
        stat = dict(line.split() for line in self.result("stall").text("cpu.stat").splitlines())
        throttled_us = profile.count("stacks_cases", "main", "hot", "[throttled]")
        self.assertGreater(throttled_us, 400_000, profile)
        self.assertLessEqual(throttled_us, 1.05 * int(stat["throttled_usec"]))
        self.assertEqual(profile.count("dd", "[throttled]"), 0)

    def test_disk_wait_is_a_stall(self):
        profile = self.profile("stall")
        reading_us = profile.count("dd", "__libc_start_main", "read", "vfs_read_[k]")
        self.assertGreater(reading_us, 500_000, profile)

    def test_modules_have_names(self):
        profile = self.profile("stall")
        self.assertGreater(profile.count("worker_thread_[k]", "loop_process_work_[k]"), 0, profile)

    def test_cpus_that_come_online(self):
        profile = self.profile("hotplug")
        self.assert_reaches(profile, "main", "compare", least=5)
        self.assert_reaches(profile, "main", "inlined", least=5)
        self.assertNotIn("--buffer", profile.log)

    def test_fork_storm_while_stopped(self):
        profile = self.profile("storm_while_stopped")
        self.assertGreater(profile.lost, 10, profile)
        self.assertIn("to a full --buffer", profile.log)
        self.assertEqual(profile.total, profile.samples)
        self.assert_reaches(profile, "main", "compare", least=5)

    def test_interrupt_work_on_an_idle_cpu(self):
        profile = self.profile("interrupts_of_an_idle_cpu")
        self.assertGreater(profile.count("swapper"), 20, profile)
        for stack in profile.stacks:
            if stack[0] == "swapper":
                self.assertRegex(";".join(stack), "softirq|interrupt|sysvec")
        self.assertEqual(profile.total, profile.samples)

    def test_memory_and_faults(self):
        held, faults = self.profile("memory", "held"), self.profile("memory", "faults")
        self.assertEqual((held.count("main", "leak"), held.count("churn")), (50_000_000, 0), held)
        self.assertAlmostEqual(faults.count("main", "much") / (96 << 20), 1, delta=0.1, msg=faults)

    def test_ten_thousand_threads(self):
        profile = self.profile("ten_thousand_threads")
        self.assertEqual((profile.lost, profile.truncated), (0, 0))
        self.assertGreaterEqual(profile.samples, 10_000)
        self.assertGreaterEqual(profile.count("sleep_for_ever"), 10_000 * 300_000)
