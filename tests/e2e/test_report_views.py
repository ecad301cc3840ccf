"""`report` and `diff` by process and by request, in bytes, and with frames spelled otherwise."""

import os

import harness
from recorder_support import parse_folded, report, stacksample
from viewer_cases import MIB, SHOP, add_run, write_night


class Views(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.night = self.folder / "night.db"
        write_night(self.night, "faults")

    def test_processes_of_one_name_are_told_apart(self):
        path = self.folder / "backends.db"
        add_run(path, 100, 0, 10, [
            ("cpu", 0, 10, every_ms, (pid, "postgres", "/system.slice/pg.service", "io"), ["scan"])
            for pid, every_ms in ((11, 40), (12, 10))
        ])
        self.assertEqual(stacksample("report", path, "--by", "process").stdout.splitlines()[2:], [
            "  SHARE     AMOUNT     PID  NAME             CGROUP      COMMAND",
            " 80.00%     10.0 s      12  postgres         pg.service  postgres --serve",
            " 20.00%      2.5 s      11  postgres         pg.service  postgres --serve",
        ])
        self.assertEqual(report(path, "--per-pid"), {"io-11;scan": 250, "io-12;scan": 1000})
        self.assertEqual(
            report(path, "--by", "process", "--format", "folded"),
            {"postgres-11;scan": 250, "postgres-12;scan": 1000},
        )

    def test_requests_by_label(self):
        done = stacksample("report", self.night, "--by", "request")
        self.assertRegex(done.stdout, r"\n +1 +0 .* server +http +GET /checkout\n")
        self.assertIn("out of memory; the kernel killed leak (400), which held 410", done.stderr)
        path = self.folder / "plain.db"
        add_run(path, 100, 0, 1, [])
        self.assertIn("no requests", stacksample("report", path, "--by=request", status=1).stderr)

    def test_lines_and_runtimes(self):
        for option, frames in (
            ("--lines", "serve (shop.src:7);check_coupon (shop.src:7)"),
            ("--no-lines", "serve (shop.src);check_coupon (shop.src)"),
            ("--no-runtimes", "[python]"),
        ):
            self.assertEqual(report(self.night, "-p100", option), {f"worker 1;main;{frames}": 1200})
        native = stacksample("report", self.night, "-p300", "--lines")
        self.assertIn("no line numbers", native.stderr)

    def test_bytes_in_every_format_and_back(self):
        expected = {"leak;main;session_new": 310 * MIB}
        for name in ("a.folded", "a.pprof", "a.perf"):
            stacksample("report", self.night, "--mode", "faults", "-o", self.folder / name)
            self.assertEqual(report(self.folder / name), expected, name)
        top = stacksample("report", self.night, "--mode", "faults", "--format", "top").stdout
        self.assertRegex(top, r"^310 MiB of faults, (?s:.*) 310 MiB +310 MiB  session_new\n")
        svg = stacksample("report", self.night, "--mode", "faults", "--format", "svg").stdout
        self.assertIn("session_new (310 MiB, 100.00%)", svg)

        held = self.folder / "held.pprof"
        stacksample("report", self.folder / "a.folded", "--mode", "memory", "-o", held)
        go, environment = harness.need_program("go"), {**os.environ, "HOME": self.folder}
        for path, name in ((self.folder / "a.pprof", "alloc_space"), (held, "inuse_space")):
            text = harness.run([go, "tool", "pprof", "-top", path], env=environment).stdout
            self.assertRegex(text, rf"Type: {name}(?s:.*) 310MB +100% +session_new")

    def test_diff_compares_bytes_as_bytes(self):
        sides = [f"{self.night}@2026-03-10T12:00:{a}Z..2026-03-10T12:00:{b}Z"
                 for a, b in (("00", "10"), ("10", "40"))]
        table = stacksample("diff", *sides, "--mode", "faults").stdout
        self.assertRegex(table, r"\n +1 MiB/s to 10 MiB/s +\+9 MiB/s .* session_new\n")
        (self.folder / "a").write_text(f"main;leak {MIB}\n")
        (self.folder / "b").write_text(f"main;leak {51 * MIB}\n")
        for name, text in (("top", "+50 MiB"), ("svg", "leak (1 MiB to 51 MiB)")):
            done = stacksample("diff", "a", "b", "--mode=memory", "--format", name, cwd=self.folder)
            self.assertIn(text, done.stdout)
        refusal = stacksample("diff", "a", "b", "--compare", "rate", cwd=self.folder, status=1)
        self.assertIn("does not say how long it took", refusal.stderr)

    def test_a_recording_does_not_differ_from_its_own_pprof_file(self):
        path = self.folder / "a.db"
        add_run(path, 100, 0, 1, [("stall", 0, 1, 10, SHOP, ["python:f", "k:io_schedule"])])
        stacksample("report", path, "--mode", "stall", "-o", self.folder / "a.pprof")
        self.assertEqual(
            parse_folded(stacksample("report", self.folder / "a.pprof", "--lines").stdout),
            report(path, "--mode", "stall"),
        )
        table = stacksample("diff", path, self.folder / "a.pprof").stdout
        self.assertEqual(table.count("100.00% to 100.00%"), 4)
