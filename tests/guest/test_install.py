"""The recorder's unit under a real systemd, and the capabilities on Debian's kernels."""

import vm
from install_capabilities import TRY, documented

UNIT = "tracekit-recorder.service"
UNIT_TEXT = (vm.harness.ROOT / f"tools/systemd/{UNIT}.in").read_text()
UNITS = "/etc/systemd/system"
BARE = "[Unit]\nDefaultDependencies=no\n"

# systemd is the first process of namespaces of its own, and starts only the unit.
RECORD = f"""
    mkdir -p /var/lib /var/tmp /home/user
    unshare --pid --fork --mount-proc --cgroup sh -c '
        umount /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mount -t tmpfs tmpfs /run
        container=test exec /lib/systemd/systemd --unit={UNIT} --log-target=kmsg' &
    wait_until pidof systemd
    inside="nsenter --target $(pidof systemd) --pid --mount"
    trap 'cp /tmp/recorder.log recorder.err' EXIT
    wait_until grep -qs -e ': tracing$' -e ': cannot' /tmp/recorder.log
    recorder=$(pidof stacksample)
    cp /proc/$recorder/status /proc/$recorder/mounts .

    cp /build/workloads/install_target /home/user
    chown -R 1000:1000 /home/user
    chmod 700 /home/user
    cgroup=/sys/fs/cgroup$(cut -d: -f3 /proc/$(pidof systemd)/cgroup)/../shop
    mkdir $cgroup
    echo $$ >$cgroup/cgroup.procs
    $inside setpriv --reuid 1000 --regid 1000 --clear-groups \
        /home/user/install_target /dev/null 1000
    $inside dd if=/dev/zero bs=1M count=4 conv=fsync >/mnt/disk/written
    kill -TERM $recorder
    wait_until test ! -e /proc/$recorder
    stacksample report /var/lib/tracekit/stacks.db --cgroup shop >folded
    iotop-bpf --read /var/lib/tracekit/stacks.db --json >usage
"""


def attempt(use, *more):
    return f"HERTZ=49 /try '{use}' {','.join([*documented()[use], *more])}"


class Install(vm.GuestTest):
    cpus = 1  # with more, QEMU can trip on kernel code that another CPU is patching
    commands = ["flow", "iotop-bpf", "stacksample"]
    workloads = ["install_target"]
    programs = ["/lib/systemd/systemd", "setpriv", "unshare", "nsenter"]
    files = {
        "/try": TRY,
        "/etc/os-release": "ID=test\n",
        f"{UNITS}/{UNIT}": UNIT_TEXT.replace("@BIN_DIR@", "/build/bin"),
        f"{UNITS}/{UNIT}.d/log.conf": BARE + "[Service]\nStandardOutput=file:/tmp/recorder.log\n",
        "/etc/default/tracekit-recorder": "OPTIONS=--verbose -F 49\n",
    }
    scenarios = {
        "unit": RECORD,
        "sample": attempt("stacksample"),
        "functions": attempt("flow -f"),
        "functions_as_admin": attempt("flow -f", "sys_admin"),
        "sample_less_paranoid": "sysctl kernel.perf_event_paranoid=2; " + attempt("stacksample"),
    }

    def test_sampling_needs_sys_admin_only_at_debians_paranoia(self):
        self.assertIn("perf event", self.result("sample", status=1).stderr)
        self.result("sample_less_paranoid")

    def test_functions_need_sys_admin_only_before_multi_uprobes(self):
        self.result("functions", status=1 if self.kernel.split("-")[0] == "6.1" else 0)
        self.result("functions_as_admin")

    def test_the_unit_records_named_stacks_while_confined(self):
        result = self.result("unit")
        self.assertRegex(result.text("folded"), r";main;install_busy;.*;vfs_read_\[k\]")
        self.assertRegex(result.text("status"), r"NoNewPrivs:\t1\nSeccomp:\t2")
        self.assertRegex(result.text("mounts"), r"(?m)^\S+ / \S+ ro")

    def test_the_unit_records_disk_bytes_while_confined(self):
        result = self.result("unit")
        total = result.json_lines("usage")[-1]
        writer = next(row for row in total["rows"] if row["comm"] == "dd")
        self.assertAlmostEqual(writer["disk_write_bytes"], 4 << 20, delta=1 << 18)
        self.assertIn("conv=fsync", writer["cmdline"])
        (disk,) = total["devices"]
        self.assertFalse(disk["virtual"])
        self.assertGreaterEqual(disk["write_bytes"], 4 << 20)
        self.assertNotIn("warning", result.text("recorder.err"))
