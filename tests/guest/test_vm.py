"""The guest itself: if these fail, so will every other guest test."""

import vm


class Guest(vm.GuestTest):
    commands = []
    programs = ["dmsetup"]
    modules = ["dm-mod"]
    slow_disk = {"bps-read": 1 << 20}
    files = {
        "/etc/tracer": """
            trap 'echo stopped; exit 0' TERM
            echo "$@"
            echo "tracer: tracing" >&2
            while :; do sleep 0.05; done
        """
    }
    scenarios = {
        "machine": "uname -r; nproc",
        "failure": "echo out; echo err >&2; printf '\\0\\377' >bytes; (exit 7); echo unreached",
        "disks": """
            dd if=/dev/zero of=/mnt/disk/image bs=1M count=1
            losetup /dev/loop0 /mnt/disk/image
            dmsetup create stacked --table '0 2048 linear /dev/loop0 0'
            blockdev --getsz /dev/mapper/stacked
            grep -c '^/dev/vd.* ext4' /proc/mounts
        """,
        "tracer": "start_tracer t sh /etc/tracer -x -- a -- b; stop_tracer",
        "dead_tracer": "start_tracer t false",
    }

    def test_kernel_and_cpus(self):
        release, cpus = self.result("machine").stdout.split()
        self.assertTrue(release.startswith(self.kernel.split("-")[0] + "."), release)
        self.assertEqual(cpus, "4")

    def test_first_failure_ends_a_scenario(self):
        result = self.result("failure", status=7)
        self.assertEqual((result.stdout, result.stderr), ("out\n", "err\n"))
        self.assertEqual(result.files, {"bytes": b"\0\xff"})
        with self.assertRaisesRegex(AssertionError, "exited with 7"):
            self.result("failure")

    def test_disks(self):
        self.assertEqual(self.result("disks").stdout.split(), ["2048", "2"])

    def test_tracer_starts_and_stops(self):
        output = self.result("tracer").text("t.out")
        self.assertEqual(output, "-x --verbose -- a -- b\nstopped\n")

    def test_tracer_that_dies_fails_the_scenario(self):
        self.assertIn("ended before", self.result("dead_tracer", status=1).stderr)
