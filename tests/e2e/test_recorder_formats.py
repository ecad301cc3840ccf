"""Files of every format open; format 1 is migrated whole or not at all; a lost file is replaced."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import harness
from recorder_support import BUSY, FIXTURE, FIXTURE_2, STACKSAMPLE, committed, report, sql
from recorder_support import stacksample

OLD_TIME = ("--to", "2026-12-24T07:00:10Z")


def reports(path):
    """All that `report` can say of the time that FIXTURE holds."""
    variants = [
        ["--format", "folded"],
        ["--format", "top"],
        ["--format", "svg"],
        ["--format", "perf-script"],
        ["--mode", "stall"],
        ["--by", "process"],
        ["--comm", "web", "--from", "2026-12-24T05:10:30Z"],
    ]
    options = {"text": False, "cwd": path.parent, "status": None}
    done = [stacksample("report", path.name, *OLD_TIME, *words, **options) for words in variants]
    return [(each.returncode, each.stdout) for each in done]


def version_of(path):
    return sql(path, "PRAGMA user_version")[0][0]


class Reading(harness.TestCase):
    def test_reading_alters_no_file(self):
        for version, fixture in enumerate((FIXTURE, FIXTURE_2), 1):
            path = Path(shutil.copy(fixture, self.folder))
            before = path.stat().st_mtime_ns
            self.assertTrue(report(path))
            stacksample("report", path, "--format", "html")
            harness.run([harness.tool("iotop-bpf"), "--read", path], status=int(version == 1))
            self.assertEqual(path.read_bytes(), fixture.read_bytes())
            self.assertEqual((path.stat().st_mtime_ns, version_of(path)), (before, version))
            self.assertEqual(list(self.folder.iterdir()), [path])
            path.unlink()

    def test_format_2_keeps_runtimes_places_and_bytes(self):
        self.assertEqual(
            report(FIXTURE_2),
            {"api;main;Cart.total (shop.py:41)": 1080, "postgres;main;[libpq.so.5+0x4a2b0]": 1210},
        )
        self.assertEqual(
            report(FIXTURE_2, "--mode", "faults"), {"api;main;Cart.total (shop.py:41)": 1080 << 20}
        )


class Migration(harness.KernelTestCase):
    def setUp(self):
        super().setUp()
        self.path = Path(shutil.copy(FIXTURE, self.folder / "stacks.db"))
        self.record = [STACKSAMPLE, "record", self.path, "--keep", "36500d", "--", "true"]

    def test_every_report_is_as_before_and_new_samples_follow(self):
        before = reports(self.path)
        self.assertEqual({status for status, _ in before}, {0})
        told = harness.run([*self.record[:-1], BUSY, "first", "0.1"]).stderr
        self.assertRegex(told, "migrating .* from format 1 to format 2\n.*migrated")
        self.assertEqual(version_of(self.path), 2)
        self.assertEqual(reports(self.path), before)
        self.assertIn("spin_first", "".join(report(self.path)))
        self.assertNotIn("migrat", harness.run(self.record).stderr)

    def test_a_failure_to_start_leaves_the_file_to_its_release(self):
        for target, status in (["--", "/no/such/program"], 127), (["--name", "no-such-name"], 1):
            told = stacksample("record", self.path, *target, status=status).stderr
            self.assertNotIn("migrat", told)
            self.assertEqual(self.path.read_bytes(), FIXTURE.read_bytes())
            self.assertEqual(list(self.folder.iterdir()), [self.path])

    def interrupt_each_write(self, fault):
        """Returns the versions that the file was left in, and "told" if a failure was explained."""
        strace, before, versions = harness.need_program("strace"), report(self.path), set()
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
        for write in 1, 2, 4, 7, 13, 19, 25, 31, 40, 55, 70:
            for leftover in self.folder.iterdir():
                leftover.unlink()
            shutil.copy(FIXTURE, self.path)
            inject = f"--inject=pwrite64:{fault}:when={write}+"
            command = [strace, "-o", os.devnull, "-e", "pwrite64", inject, *self.record]
            told = harness.run(command, status=None, env=environment).stderr
            self.assertEqual(report(self.path, *OLD_TIME), before, write)
            self.assertEqual(sql(self.path, "PRAGMA integrity_check"), [("ok",)])
            new_tables = sql(self.path, "SELECT 1 FROM sqlite_schema WHERE name = 'kills'")
            self.assertEqual(version_of(self.path), 1 + len(new_tables))
            versions.add(version_of(self.path))
            if "cannot migrate" in told:
                versions.add("told")
                self.assertIn("the disk is full; it is still whole, in format 1", told)
                self.assertEqual(version_of(self.path), 1)
                harness.run(self.record)
                self.assertEqual((version_of(self.path), report(self.path, *OLD_TIME)), (2, before))
        return versions

    def test_a_kill_leaves_one_format_or_the_other(self):
        self.assertEqual(self.interrupt_each_write("signal=KILL"), {1, 2})

    def test_a_full_disk_leaves_one_format_or_the_other(self):
        self.assertEqual(self.interrupt_each_write("error=ENOSPC"), {1, 2, "told"})


def wipe(path):
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))


class LostFile(harness.KernelTestCase):
    def test_a_file_that_is_deleted_truncated_or_moved_is_replaced(self):
        busy = self.start([BUSY, "first"])
        harms = {
            "was deleted": os.unlink,
            "was truncated": lambda path: os.truncate(path, 0),
            "was cut short": lambda path: os.truncate(path, 8192),
            "or damaged": wipe,
            "was moved away": lambda path: os.rename(path, self.folder / "moved.db"),
        }
        recorders = {}
        for number, text in enumerate(harms):
            path = self.folder / f"{number}.db"
            recorders[text] = path, self.start_tracer([STACKSAMPLE, "record", path, "-p", busy.pid])
        for text, (path, _) in recorders.items():
            harness.wait_until(lambda: committed(path), "a commit")
            harms[text](path)
        for text, (path, recorder) in recorders.items():
            harness.wait_until(lambda: "in a new file" in self.stderr_of(recorder), "the warning")
            harness.wait_until(lambda: committed(path), "a commit to the new file")
            recorder.terminate()
            self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
            self.assertIn(text, self.stderr_of(recorder))
            self.assertNotIn("paused", self.stderr_of(recorder))
            self.assertIn(text, stacksample("report", path).stderr)
            self.assertEqual(sql(path, "PRAGMA integrity_check"), [("ok",)])
            harness.run([harness.tool("iotop-bpf"), "--read", path])
        self.assertTrue(report(self.folder / "moved.db"))

    def test_a_moved_file_gets_the_commits_that_a_reader_kept_in_the_log(self):
        path, moved = self.folder / "stacks.db", self.folder / "moved.db"
        busy = self.start([BUSY, "first"])
        recorder = self.start_tracer([STACKSAMPLE, "record", path, "-p", busy.pid])
        with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as reader:
            reader.execute("BEGIN")
            query = "SELECT count(*) FROM chunks"
            chunks = reader.execute(query).fetchall()
            harness.wait_until(lambda: sql(path, query) > chunks, "a commit")
            count = committed(path)
            path.rename(moved)
        harness.wait_until(lambda: "was moved away;" in self.stderr_of(recorder), "the warning")
        self.assertGreaterEqual(report(moved).total(), count)
