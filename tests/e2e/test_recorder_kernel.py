"""A plain capture and `stacksample record`, on the real kernel."""

import contextlib
import os
import pty
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time

import harness
from recorder_support import (
    BUSY,
    STACKSAMPLE,
    committed,
    decode_pprof,
    parse_folded,
    report,
    samples_in,
    sql,
    stacksample,
)


class Capture(harness.KernelTestCase):
    def test_the_profile_has_stdout_to_itself_and_the_status_is_the_commands(self):
        done = stacksample("--", "sh", "-c", f"echo hello; {BUSY} first 0.2; exit 7", status=7)
        counts = parse_folded(done.stdout)
        self.assertIn("hello\n", done.stderr)
        self.assertGreater(samples_in(counts, "spin_first"), 0)
        self.assertIn(f": {counts.total()} samples", done.stderr)

    def test_every_format_holds_the_samples(self):
        for name in ("a.top", "a.svg", "a.html", "a.pprof", "a.perf"):
            path = self.folder / name
            done = stacksample("-F", "499", "-o", path, "--", BUSY, "first", "0.1")
            count = int(re.search(r"(\d+) samples", done.stderr)[1])
            if name == "a.pprof":
                counts = decode_pprof(path.read_bytes())[3]
                self.assertEqual(counts.total(), count)
                self.assertGreater(samples_in(counts, "spin_first"), 0)
                continue
            self.assertIn("spin_first", path.read_text())
            if name == "a.perf":
                self.assertEqual(path.read_text().count(": cpu-clock:\n"), count)

    def test_progress_on_a_terminal_and_ctrl_c_writes_the_profile(self):
        busy = self.start([BUSY, "first"])
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        command = [STACKSAMPLE, "-p", busy.pid, "-d", "10m"]
        environment = {**os.environ, "TERM": "xterm"}
        tool = self.start(command, stdout=subprocess.PIPE, stderr=theirs, env=environment)
        os.close(theirs)
        shown = b""
        while not re.search(rb"\d+ of 600 s, [1-9]\d+ samples", shown):
            shown += os.read(ours, 4096)
        tool.send_signal(signal.SIGINT)
        counts = parse_folded(tool.communicate(timeout=harness.TIMEOUT)[0].decode())
        self.assertEqual(tool.returncode, 0)
        self.assertGreater(samples_in(counts, "spin_first"), 0)

    def test_a_failure_to_start_leaves_files_as_they_were(self):
        old = self.folder / "old.txt"
        old.write_text("kept")
        stacksample("-o", old, "--", "/no/such/program", status=127)
        stacksample("record", self.folder / "new.db", "--", "/no/such/program", status=127)
        self.assertEqual(list(self.folder.iterdir()), [old])
        self.assertEqual(old.read_text(), "kept")


class Record(harness.KernelTestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "stacks.db"

    def start_recorder(self, *arguments):
        busy = self.start([BUSY, "first"])
        command = [STACKSAMPLE, "record", self.path, "-p", busy.pid, *arguments]
        self.recorder = self.start_tracer(command)

    def wait_for_more_than(self, count):
        harness.wait_until(lambda: committed(self.path) > count, "a commit")
        return committed(self.path)

    def assert_whole(self, path, least_count):
        self.assertGreaterEqual(report(path).total(), least_count)
        self.assertEqual(sql(path, "PRAGMA integrity_check"), [("ok",)])

    def test_restarts_append_and_the_names_outlive_the_binary(self):
        program = shutil.copy(BUSY, self.folder / "gone")
        first = stacksample("record", self.path, "--mode", "cpu", "--", program, "first", "0.3")
        self.assertIn(f": {report(self.path).total()} samples", first.stderr)
        between = f"@{time.time():.6f}"
        stacksample("record", self.path, "-F", "297", "--", program, "second", "0.3")
        os.unlink(program)

        self.assertEqual(list(self.folder.iterdir()), [self.path])
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o600)
        self.assertEqual(sql(self.path, "SELECT modes, hertz FROM runs"), [(1, 99), (5, 297)])
        kept = sql(self.path, "SELECT cmdline, cgroup FROM processes WHERE comm = 'gone'")
        self.assertIn(f"{program} second 0.3", dict(kept))
        self.assertTrue(all(cgroup.startswith("/") for _, cgroup in kept))
        before, after = report(self.path, "--to", between), report(self.path, "--from", between)
        self.assertEqual(samples_in(before, "spin_second") + samples_in(after, "spin_first"), 0)
        self.assertGreater(samples_in(before, "spin_first") * samples_in(after, "spin_second"), 0)
        at_the_higher_rate = 3 * before.total() + after.total()
        self.assertAlmostEqual(report(self.path).total(), at_the_higher_rate, delta=1)

    def test_keep_drops_the_old_run_and_its_stacks(self):
        stacksample("record", self.path, "--", BUSY, "second", "0.1")
        self.assertTrue(sql(self.path, "SELECT * FROM frames WHERE name = 'spin_second'"))
        stacksample("record", self.path, "--keep", "1s", "--", BUSY, "first", "1.1")
        self.assertGreater(samples_in(report(self.path), "spin_first"), 0)
        self.assertEqual(sql(self.path, "SELECT * FROM frames WHERE name = 'spin_second'"), [])

    def test_reading_a_second_recorder_and_kills(self):
        chance, count = random.Random(1), 0
        for _ in range(2):
            self.start_recorder()
            count = self.wait_for_more_than(count)
            refusal = stacksample("record", self.path, "--", "true", status=1)
            self.assertIn("another recorder", refusal.stderr)
            time.sleep(chance.random() / 2)
            self.recorder.kill()
            self.recorder.wait()
            self.assert_whole(self.path, count)
            count = committed(self.path)

    def test_the_file_is_kept_up_to_date_without_its_log(self):
        self.start_recorder()
        copy = self.folder / "copy.db"
        harness.wait_until(lambda: committed(shutil.copy(self.path, copy)), "a copy with samples")
        self.assertIsNone(self.recorder.poll())

    def test_kills_in_the_middle_of_writes_lose_nothing_that_was_committed(self):
        strace, chance, kills = harness.need_program("strace"), random.Random(2), 0
        record = [STACKSAMPLE, "record", self.path, "-F", "999", "--", BUSY, "first", "0.03"]
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}

        def kill_at(write):
            inject = f"--inject=pwrite64:signal=KILL:when={write}"
            command = [strace, "-o", os.devnull, "-e", "pwrite64", inject, *record]
            return harness.run(command, status=None, env=environment).returncode != 0

        self.assertTrue(kill_at(9), "while the file is being made")
        harness.run(record)
        for write in [1, 2, *chance.sample(range(3, 70), 10)]:
            count = committed(self.path)
            kills += kill_at(write)
            self.assert_whole(self.path, count)
        self.assertGreaterEqual(kills, 8)

    def test_a_full_disk_pauses_the_recording_and_a_power_cut_keeps_it(self):
        mount, _ = self.enterContext(harness.loop_disk(size_mib=16))
        self.path = mount / "stacks.db"
        self.start_recorder("-F", "999")
        count = self.wait_for_more_than(0)

        # The device has only what was synced, as after a power cut.
        self.recorder.send_signal(signal.SIGSTOP)
        image = shutil.copy(mount.with_name("image"), self.folder)
        self.recorder.send_signal(signal.SIGCONT)
        harness.run(["mount", "-o", "loop", image, "--mkdir", self.folder / "after"])
        try:
            self.assert_whole(self.folder / "after/stacks.db", count)
        finally:
            harness.run(["umount", self.folder / "after"])

        # A reader keeps the log from being reused, so the very next commit needs space.
        with self.hold_snapshot():
            harness.wait_until(
                lambda: self.fill(mount) or "paused" in self.stderr_of(self.recorder), "the pause"
            )
        self.assertIn("the disk is full; recording is paused", self.stderr_of(self.recorder))
        self.assert_whole(self.path, count)
        count = committed(self.path)
        (mount / "filler").unlink()
        self.wait_for_more_than(count)
        self.recorder.terminate()
        self.assertEqual(self.recorder.wait(harness.TIMEOUT), 0)
        self.assertIn("recording resumed", self.stderr_of(self.recorder))
        self.assert_whole(self.path, count + 1)
        told = stacksample("report", self.path).stderr
        self.assertIn("unknown, not idle", told)
        self.assertRegex(told, r"recording paused .* missed [1-9]\d* samples")

    @contextlib.contextmanager
    def hold_snapshot(self):
        with contextlib.closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM runs").fetchall()
            yield

    @staticmethod
    def fill(mount):
        with open(mount / "filler", "ab", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(4096))
