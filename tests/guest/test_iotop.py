"""iotop-bpf on other kernels: the known cases on the whole machine, stacked volumes, and faults."""

import vm

import iotop_cases as cases
from iotop_cases import MIB, named

STOPPED = 'is_stopped() { grep -q "^State:.T" /proc/$1/status; }\n'

# ext4 on device-mapper, on a loop device, on a file of the second disk.
PREPARE = """
    D=/mnt/disk
    truncate -s 48M /mnt/slow/image
    losetup /dev/loop0 /mnt/slow/image
    dmsetup create --noudevsync upper --table "0 98304 linear /dev/loop0 0"
    dmsetup mknodes
    mkfs.ext4 -q -b4096 -E lazy_itable_init=0,lazy_journal_init=0 /dev/mapper/upper
    mkdir /mnt/upper
    mount -o noatime /dev/mapper/upper /mnt/upper
    iotop_io write /mnt/upper/cold 8 evict /mnt/upper/cold evict /mnt/slow/image
    iotop_io write /mnt/slow/cold 16 evict /mnt/slow/cold
    dmsetup create --noudevsync stuck --table "0 8 linear /dev/loop0 0"
    dmsetup mknodes
    dmsetup suspend --noudevsync stuck
    iotop_io name stuck direct-read /dev/mapper/stuck & stuck=$!
    wait_until grep -q "^State:.D" /proc/$stuck/status
    echo 0 >/sys/devices/system/cpu/cpu3/online
"""

WORK = """
    wait_until grep -q '"comm":"stuck"' process.out
    dmsetup resume --noudevsync stuck
    wait $stuck
    iotop_io name upper-reader read /mnt/upper/cold
    iotop_io name upper-writer write /mnt/upper/new 16
    iotop_io name slow direct-read /mnt/slow/cold
    iotop_io32 name compat forms /tmp/compat
    echo 1 >/sys/devices/system/cpu/cpu3/online
    taskset -c 3 iotop_io name new-cpu spawn 5 null 100
    sync
"""

SCENARIOS = {
    "machine": PREPARE + cases.PREPARE + cases.START + cases.WORK + WORK + cases.STOP,
    "cgroups": STOPPED
    + """
        group=/sys/fs/cgroup/iotop
        mkdir $group $group/inner
        iotop_io name moved write /mnt/disk/early 8 stop null 5 stop null 70 & moved=$!
        wait_until is_stopped $moved
        iotop_io stop & anchor=$!
        echo $anchor >$group/cgroup.procs
        start_tracer cgroups iotop-bpf --json -d 0.05 --by cgroup --cgroup $group
        echo $moved >$group/cgroup.procs
        kill -CONT $moved
        wait_until is_stopped $moved
        echo $moved >/sys/fs/cgroup/cgroup.procs
        kill -CONT $moved
        wait $moved
        sh -c "echo 0 >$group/inner/cgroup.procs; exec iotop_io spawn 3 direct-write /mnt/disk/c 1"
        kill -CONT $anchor
        wait $TRACER
    """,
    "storm": """
        start_tracer storm setpriv --bounding-set=-all,+bpf,+perfmon \\
            iotop-bpf --json -o --buffer 8K
        kill -STOP $TRACER
        for i in 1 2 3 4; do iotop_io spawn 40 null 1048573 & workers="$workers $!"; done
        wait $workers
        kill -CONT $TRACER
        stop_tracer
    """,
    "cgroup_v1": """
        iotop-bpf --by cgroup -- true 2>v2.err
        unshare -m sh -c 'umount -l /sys/fs/cgroup; iotop-bpf --by cgroup -- true 2>v1.err'
    """,
}


class Iotop(cases.Checks, vm.GuestTest):
    commands = ["iotop-bpf"]
    workloads = ["iotop_io", "iotop_io32"]
    programs = ["dmsetup", "mkfs.ext4", "setpriv", "unshare"]
    modules = ["dm-mod"]
    slow_disk = {"bps-read": 16 * MIB}
    scenarios = SCENARIOS
    mount, device = "/mnt/disk", "vda"

    def report(self, name):
        return self.result("machine" if name in cases.VIEWS else name).json_lines(f"{name}.out")

    def test_stacked_volumes_charge_the_issuer(self):
        self.assert_io(self.row("upper-reader"), read=8, disk_read=8)
        self.assert_io(self.row("upper-writer"), write=16, disk_write=16)
        self.assertGreater(self.row("upper-reader")["disk_reads"], 0)

    def test_no_flusher_or_loop_worker_has_the_bytes_again(self):
        total = self.total("process")["sum"]
        self.assertAlmostEqual(total["disk_read_bytes"], (56 + 8 + 16) * MIB, delta=1.6 * MIB)
        self.assertAlmostEqual(total["disk_write_bytes"], (332 + 16) * MIB, delta=7 * MIB)

    def test_stacked_bytes_are_on_the_top_device(self):
        total = self.total("device")
        top = self.one(total["rows"], device="dm-0")
        self.assert_io(top, read=8, write=16, disk_read=8, disk_write=16)
        self.assertEqual(self.one(total["rows"], device="loop0")["disk_read_bytes"], 0)
        virtual = {device["name"]: device["virtual"] for device in total["devices"]}
        self.assertEqual([virtual[name] for name in ("vda", "vdb")], [False, False])
        self.assertEqual([virtual[name] for name in ("loop0", "dm-0")], [True, True])

    def test_a_process_that_was_stuck_before_the_start_is_seen_waiting(self):
        line = next(line for line in self.report("process") if named(line["rows"], comm="stuck"))
        row = self.one(line["rows"], comm="stuck", reads=0)
        self.assertGreater(row["io_wait_ns"], 0)

    def test_a_slow_disk_shows_as_latency_and_wait(self):
        """A second of reading, of which the emulated CPU takes a share."""
        row = self.row("slow")
        self.assertGreater(row["io_wait_ns"], 0.1e9)
        self.assertLess(row["io_wait_ns"], self.total("process")["seconds"] * 1e9)
        self.assertGreater(row["latency_p99_ns"], 0.01e9)

    def test_a_cpu_that_comes_online(self):
        rows = named(self.total("process")["rows"], comm="new-cpu", write_bytes=100)
        self.assertEqual(len(rows), 5)

    def test_every_form_from_a_32_bit_program(self):
        row = self.row("compat")
        self.assertEqual(self.forms_of(row), cases.FORMS)
        self.assertEqual(row["syncs"], 6)

    def test_a_cgroup_counts_only_what_happens_inside(self):
        rows = self.total("cgroups")["rows"]
        self.assertEqual({row["cgroup"] for row in rows}, {"/iotop", "/iotop/inner"})
        self.assertEqual(sum(row["by_type"]["other"]["write_bytes"] for row in rows), 5)
        self.assertLess(sum(row["disk_write_bytes"] for row in rows), 4 * MIB)
        inner = self.one(rows, cgroup="/iotop/inner")
        self.assertAlmostEqual(inner["disk_write_bytes"], 3 * MIB, delta=0.02 * 3 * MIB)

    def test_a_host_without_cgroup_v2_is_told_why_there_is_one_row(self):
        self.assertEqual(self.result("cgroup_v1").text("v2.err"), "")
        self.assertIn("no cgroup v2 hierarchy", self.result("cgroup_v1").text("v1.err"))

    def test_a_storm_while_stopped_keeps_its_bytes_and_says_so(self):
        total = self.report("storm")[-1]
        self.assertEqual(total["sum"]["by_type"]["other"]["write_bytes"], 160 * 1048573)
        self.assertGreater(self.one(total["rows"], other=True)["write_bytes"], 0)
        self.assertGreater(total["losses"]["exits"], 0)
        self.assertIn("exits are in the (other) row", self.result("storm").text("storm.err"))
