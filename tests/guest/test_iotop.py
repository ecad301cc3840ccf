"""iotop-bpf on other kernels: the known cases, the whole machine, and the faults."""

import vm

import iotop_cases
from iotop_cases import MIB, named

ON_DISK = "D=/mnt/disk/{0}; mkdir $D; trap 'rm -r $D' EXIT\n"
STOPPED = 'is_stopped() { grep -q "^State:.T" /proc/$1/status; }\n'

SCENARIOS = {
    "stacked": """
        truncate -s 64M /mnt/disk/image
        losetup /dev/loop0 /mnt/disk/image
        dmsetup create --noudevsync upper --table "0 131072 linear /dev/loop0 0"
        dmsetup mknodes
        mkfs.ext4 -q -b4096 -E lazy_itable_init=0,lazy_journal_init=0 /dev/mapper/upper
        mkdir /mnt/upper
        mount -o noatime /dev/mapper/upper /mnt/upper
        iotop_io write /mnt/upper/cold 16
        sync
        drop_caches
        start_tracer all iotop-bpf --json
        first=$TRACER
        start_tracer devices iotop-bpf --json --by device
        iotop_io name reader read /mnt/upper/cold
        iotop_io name writer write /mnt/upper/new 16
        iotop_io name plain write /mnt/disk/plain 64
        sync
        sync
        stop_tracer
        stop_tracer $first
        umount /mnt/upper
        dmsetup remove --noudevsync upper
        losetup -d /dev/loop0
    """,
    "slow": """
        iotop_io write /mnt/slow/a 4 evict /mnt/slow/a
        iotop-bpf --json -d 0.1 -- iotop_io direct-read /mnt/slow/a >slow.json
    """,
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
        start_tracer storm iotop-bpf --json -o --buffer 16K
        kill -STOP $TRACER
        for i in 1 2 3 4; do iotop_io spawn 100 null 1048573 & workers="$workers $!"; done
        wait $workers
        kill -CONT $TRACER
        stop_tracer
    """,
    "hotplug": """
        echo 0 >/sys/devices/system/cpu/cpu3/online
        start_tracer hotplug iotop-bpf --json -o --by command
        echo 1 >/sys/devices/system/cpu/cpu3/online
        taskset -c 3 iotop_io name late spawn 5 null 100
        stop_tracer
    """,
    "compat": """
        iotop-bpf --json -- iotop_io32 forms /mnt/disk/compat >compat.json
    """,
}


class Iotop(iotop_cases.Checks, vm.GuestTest):
    commands = ["iotop-bpf"]
    workloads = ["iotop_io", "iotop_io32"]
    programs = ["dmsetup", "mkfs.ext4"]
    modules = ["dm-mod"]
    slow_disk = {"bps-read": 4 * MIB}
    scenarios = {
        **{
            name: ON_DISK.format(name) + iotop_cases.PRELUDE + script
            for name, script in iotop_cases.SCRIPTS.items()
        },
        **SCENARIOS,
    }

    def disk(self, case):
        return f"/mnt/disk/{case}", "vda"

    def report(self, case, name):
        result = self.result(case)
        return result.json_lines(f"{name}.json" if f"{name}.json" in result.files else f"{name}.out")

    def test_stacked_volumes_charge_the_issuer_once(self):
        total = self.total("stacked", "all")
        self.assert_io(self.one(total["rows"], comm="reader"), read=16, disk_read=16)
        self.assert_io(self.one(total["rows"], comm="writer"), write=16, disk_write=16)
        self.assertGreater(self.one(total["rows"], comm="reader")["disk_reads"], 0)
        self.assertAlmostEqual(total["sum"]["disk_read_bytes"], 16 * MIB, delta=0.02 * 16 * MIB)

    def test_no_flusher_has_a_write_again(self):
        total = self.total("stacked", "all")
        self.assert_io(self.one(total["rows"], comm="plain"), write=64, disk_write=64)
        self.assertAlmostEqual(total["sum"]["disk_write_bytes"], 80 * MIB, delta=0.02 * 80 * MIB)

    def test_the_header_reconciles_with_the_rows(self):
        devices = self.total("stacked", "all")["devices"]
        real = self.one(devices, name="vda", virtual=False)
        self.assertAlmostEqual(real["write_bytes"], 80 * MIB, delta=0.02 * 80 * MIB)
        for name in ("loop0", "dm-0"):
            self.assertGreaterEqual(self.one(devices, name=name, virtual=True)["read_bytes"], 16 * MIB)

    def test_stacked_bytes_are_on_the_top_device(self):
        rows = self.total("stacked", "devices")["rows"]
        self.assert_io(self.one(rows, device="dm-0"), read=16, write=16, disk_read=16, disk_write=16)
        self.assertEqual(self.one(rows, device="loop0")["disk_read_bytes"], 0)

    def test_a_slow_disk_shows_as_latency_and_wait(self):
        *intervals, total = self.report("slow", "slow")
        (row,) = total["rows"]
        # 4 MiB at 4 MiB/s, less the first request and a burst that QEMU lets through.
        self.assertGreater(row["io_wait_ns"], 0.4e9)
        self.assertLess(row["io_wait_ns"], total["seconds"] * 1e9)
        self.assertGreater(row["latency_p99_ns"], 0.1e9)
        waits = [row for line in intervals for row in line["rows"] if row["io_wait_ns"]]
        self.assertTrue(named(waits, reads=0), "a wait must show before it has ended")

    def test_a_cgroup_counts_only_what_happens_inside(self):
        rows = self.total("cgroups", "cgroups")["rows"]
        self.assertEqual(sum(row["by_type"]["other"]["write_bytes"] for row in rows), 5)
        self.assertLess(sum(row["disk_write_bytes"] for row in rows), 4 * MIB)
        inner = self.one(rows, cgroup="/iotop/inner")
        self.assertAlmostEqual(inner["disk_write_bytes"], 3 * MIB, delta=0.02 * 3 * MIB)

    def test_a_storm_while_stopped_keeps_its_bytes_and_says_so(self):
        total = self.report("storm", "storm")[-1]
        self.assertEqual(total["sum"]["by_type"]["other"]["write_bytes"], 400 * 1048573)
        self.assertGreater(self.one(total["rows"], other=True)["write_bytes"], 0)
        self.assertGreater(total["losses"]["exits"], 0)
        self.assertIn("exits are in the (other) row", self.result("storm").text("storm.err"))

    def test_a_cpu_that_comes_online(self):
        self.one(self.total("hotplug", "hotplug")["rows"], comm="late", write_bytes=500)

    def test_every_form_from_a_32_bit_program(self):
        self.assert_forms(self.total("compat", "compat")["rows"][0])
