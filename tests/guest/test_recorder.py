"""The recorder on a whole machine: its clock is set, its disk is written, its memory runs out."""

import vm

from iotop_cases import MIB, named


class Recorder(vm.GuestTest):
    commands = ["stacksample", "iotop-bpf"]
    workloads = ["recorder_busy", "iotop_io"]
    scenarios = {
        "clock_steps": """
            file=/mnt/disk/stacks.db
            date -u -s '2030-06-01 12:00:00'
            start_tracer first_run stacksample record $file -U --mode cpu
            recorder_busy first 0.4
            date -u -s '2031-06-01 12:00:00'
            recorder_busy second 0.4
            stop_tracer
            date -u -s '2029-06-01 12:00:00'
            stacksample record $file -U --mode cpu -- recorder_busy second 0.4
            for year in 2029 2030 2031; do
                stacksample report $file --from $year-06-01 --to $year-06-01 >$year
            done
        """,
        "usage": """
            group=/sys/fs/cgroup/small.service
            echo +memory >/sys/fs/cgroup/cgroup.subtree_control
            mkdir $group
            echo 48M >$group/memory.max
            start_tracer recorder stacksample record /tmp/usage.db -U
            iotop_io name brief spawn 20 direct-write /mnt/disk/brief%d 1
            iotop_io name buffered write /mnt/disk/buffered 16
            sync
            iotop_io stop & kill -KILL $!
            sh -c "echo 0 >$group/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=200M" || true
            stop_tracer
            iotop-bpf --read /tmp/usage.db --json --by command >read.out 2>read.err
        """,
    }

    def test_writers_are_charged_once_and_the_disk_agrees(self):
        total = self.result("usage").json_lines("read.out")[-1]
        for comm, size in (("brief", 20), ("buffered", 16)):
            [row] = named(total["rows"], comm=comm)
            self.assertAlmostEqual(row["disk_write_bytes"], size * MIB, delta=MIB / 2)
        self.assertAlmostEqual(total["sum"]["disk_write_bytes"], 36 * MIB, delta=MIB)
        [disk] = named(total["devices"], name="vda")
        self.assertAlmostEqual(disk["write_bytes"], 36 * MIB, delta=2 * MIB)

    def test_an_out_of_memory_kill_is_marked_with_its_victim_and_no_other_kill(self):
        told = self.result("usage").text("read.err")
        self.assertEqual(told.count("killed"), 1, told)
        self.assertRegex(told, r"the kernel killed dd \(PID \d+, (4\d|5[0-4])(\.\d)? MiB\)")

    def test_each_sample_has_the_time_that_the_clock_showed_and_none_is_dropped(self):
        files = self.result("clock_steps").files
        for year, present, absent in [
            ("2029", b"spin_second", b"spin_first"),
            ("2030", b"spin_first", b"spin_second"),
            ("2031", b"spin_second", b"spin_first"),
        ]:
            self.assertIn(present, files[year], year)
            self.assertNotIn(absent, files[year], year)
