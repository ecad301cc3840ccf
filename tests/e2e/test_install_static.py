"""The archive of make static, in a root that has nothing else but /proc, /sys and /dev."""

import tarfile

import harness

ENTER = """
    mount -t proc proc "$0/proc"
    mount -t sysfs -o ro sysfs "$0/sys"
    mount --rbind /dev "$0/dev"
    exec chroot "$0" "$@"
"""
COPY = ["/busybox", "dd", "if=/busybox", "of=/dev/null", "bs=4096", "count=100", "status=none"]


class Static(harness.KernelTestCase):
    def setUp(self):
        super().setUp()
        archives = list(harness.BUILD.glob("static/*.tar.gz"))
        if not archives:
            self.skipTest("this build has no static archive")
        with tarfile.open(archives[0]) as archive:
            archive.extractall(self.folder)
        (self.root,) = self.folder.iterdir()
        for name in "proc", "sys", "dev":
            (self.root / name).mkdir()
        harness.run(["cp", harness.need_program("busybox"), self.root])

    def inside(self, command, *words, **options):
        argv = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER]
        return harness.run([*argv, self.root, f"/bin/{command}", *words], **options)

    def test_all_five_commands_work(self):
        trace = self.inside("flow", "--json", "-e", "write", "--", *COPY).stdout
        self.assertEqual(sum(e.get("ret") == 4096 for e in harness.json_lines(trace)), 100)

        total = harness.json_lines(self.inside("iotop-bpf", "--json", "--", *COPY).stdout)
        self.assertEqual([row["write_bytes"] for row in total[-1]["rows"]], [409600])

        asleep = self.inside("stacksample", "--mode", "offcpu", "--", "/busybox", "sleep", "0.2")
        self.assertRegex(asleep.stdout, r"(?m)^busybox;.*nanosleep.* \d+$")

        lines = self.inside("linetime", "--explain", "--", "/busybox", "echo", "one").stdout
        self.assertRegex(lines, r"^\d+\.\d{6} one")
        self.assertRegex(self.inside("walltime", "1").stdout, r"^\d{4}-\d\d-\d\d ")

    def test_users_come_from_the_files_whatever_nsswitch_says(self):
        (self.root / "etc").mkdir()
        (self.root / "etc/nsswitch.conf").write_text("passwd: sss\ngroup: sss\n")
        (self.root / "etc/passwd").write_text("shop:x:1234:1234::/:/busybox\n")
        argv = ["-e", "none", "--run-as", "shop", "--", "/busybox", "id", "-u"]
        self.assertIn("1234\n", self.inside("flow", *argv).stdout)

    def test_what_is_left_out_says_so(self):
        done = self.inside("iotop-bpf", "--prometheus", "127.0.0.1:0", "--", *COPY, status=1)
        self.assertIn("the static build leaves out", done.stderr)

    def test_the_licences_go_with_it(self):
        for name in "libc6-dev", "libbpf-dev", "libdw-dev", "libsqlite3-dev", "libiberty-dev":
            self.assertRegex((self.root / "licences" / name).read_text(), "(?i)copyright")
        self.assertRegex((self.root / "licences/SOURCES").read_text(), r"(?m)^elfutils 0\.\d+")
        self.assertIn("LESSER", (self.root / "licences/common-licenses/LGPL-3").read_text())
        self.assertIn("MIT", (self.root / "LICENSE").read_text())
