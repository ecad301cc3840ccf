"""`stacksample report` and its formats, on the version 1 fixture. Nothing here needs root."""

import contextlib
import json
import os
import random
import re
import shutil
import sqlite3
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import harness
from recorder_support import FIXTURE, STACKSAMPLE, parse_folded, report, sql, stacksample, varints

FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SPEEDSCOPE = harness.ROOT / "tests/node_modules/speedscope/dist/release/index.html"
PARSE, RENDER, SCAN = "web;main;handle;parse", "web;main;handle;render_[i]", "db worker;main;scan"
FSYNC = "db worker;main;commit;fsync;io_schedule_[k]"
FIRST_RUN, SECOND_RUN = ["--to", "06:30"], ["--from", "07:00"]
AWKWARD = {
    PARSE: 2,
    "web;main;a:b": 1,
    "web;main;worker_2": 1,
    "web;main;</script><img onerror=alert(1) src=x>": 1,
    "web;main;std::map<int, T&>::at(int const&)": 1,
    "web;[truncated];run_[j]": 1,
    r"#1: x;main;caf\xe9\n\x1b[2J": 1,
}


def minutes(count):
    return {PARSE: 3 * count, RENDER: count, SCAN: 2 * count}


class Queries(harness.TestCase):
    def test_ranges(self):
        for start, end, expected in [
            ("05:00", "06:20", minutes(80)),
            ("2026-12-24 05:07", "2026-12-24T08:13:00+02:00", minutes(66)),
            ("06:00:10", "06:00:40", {PARSE: 2, RENDER: 1}),
            ("07:00", "2026-12-24", AWKWARD),
        ]:
            self.assertEqual(report(FIXTURE, "--from", start, "--to", end), expected)

    def test_filters(self):
        web, db = {PARSE: 240, RENDER: 80}, {SCAN: 160}
        for arguments, expected in [
            (["-p", "100"], web),
            (["-p", "7,200", "-p", "100"], minutes(80)),
            (["--comm", "db"], db),
            (["--comm", "db worker"], db),
            (["--cgroup", "4f1c9e0b7a23"], db),
            (["--cgroup", "web.service", "-p", "200"], {}),
            (["--mode", "stall"], {FSYNC: 80 * 250_000}),
            (["--mode", "stall", "--from", "06:00:29.9", "--to", "06:01"], {FSYNC: 100_000}),
        ]:
            self.assertEqual(report(FIXTURE, *FIRST_RUN, *arguments), expected, arguments)

    def test_merged_minutes_are_taken_whole_and_it_says_so(self):
        arguments = ["report", FIXTURE, "--from", "05:10:20", "--to", "05:10:30"]
        done = stacksample(*arguments)
        self.assertEqual(parse_folded(done.stdout), minutes(1))
        self.assertIn("covers 2026-12-24 05:10:00 to 2026-12-24 05:11:00", done.stderr)
        refusal = stacksample(*arguments, "--format", "perf-script", status=1)
        self.assertIn("needs single samples", refusal.stderr)

    def test_rates_are_weighted_and_gaps_losses_and_warnings_are_told(self):
        done = stacksample("report", FIXTURE)
        self.assertEqual(parse_folded(done.stdout), Counter(minutes(160)) + Counter(AWKWARD))
        for text in ("as at 200 Hz", "unknown, not idle", "12 samples were lost", "FramePointer"):
            self.assertIn(text, done.stderr)
        self.assertEqual(stacksample("report", FIXTURE, *SECOND_RUN).stderr, "")

    def test_every_format_warns_alike_when_nothing_matches(self):
        for name in ("folded", "top", "svg", "html", "pprof", "perf-script"):
            arguments = [*SECOND_RUN, "-p", "1234", "--format", name, "-o", self.folder / "out"]
            done = stacksample("report", FIXTURE, *arguments)
            self.assertEqual(done.stderr, "stacksample: warning: no cpu samples match\n", name)

    def test_time_that_was_not_recorded_is_an_error(self):
        for arguments, text in [
            (["--from", "06:30", "--to", "06:40"], "nothing was recorded in that time"),
            ([*SECOND_RUN, "--mode", "stall"], "did not record stall"),
            (["--from", "2026-12-24 06:00", "--to", "2026-12-24 05:00"], "not after its start"),
        ]:
            self.assertIn(text, stacksample("report", FIXTURE, *arguments, status=1).stderr)
        self.assertIn("not a time", stacksample("report", FIXTURE, "--to", "x", status=2).stderr)

    def test_the_documented_layout_is_enough_to_read_the_file(self):
        names, totals = dict(sql(FIXTURE, "SELECT id, CAST(name AS BLOB) FROM frames")), Counter()
        stacks = dict(sql(FIXTURE, "SELECT id, frames FROM stacks"))
        chunks = "SELECT threads, body FROM chunks JOIN bodies ON chunk = id WHERE level = 1"
        for threads, body in sql(FIXTURE, chunks + " AND mode = 0"):
            for size in list(varints(threads))[2::3]:
                numbers, body, stack = varints(body[:size]), body[size:], 0
                for code in numbers:
                    stack += code >> 2
                    totals[names[list(varints(stacks[stack]))[-1]]] += code & 3 or next(numbers)
        self.assertEqual(totals, {b"parse": 240, b"render": 80, b"scan": 160})


class Files(harness.TestCase):
    def copy(self, *statements):
        path = Path(shutil.copy(FIXTURE, self.folder / "copy.db"))
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(";".join(statements))
        return path

    def assert_refused(self, path, text):
        before = path.read_bytes()
        for command in ("report", "record", "serve"):
            self.assertIn(text, stacksample(command, path, status=1).stderr)
        self.assertEqual(path.read_bytes(), before)
        self.assertEqual(list(self.folder.iterdir()), [path])

    def test_a_newer_version_is_left_untouched(self):
        self.assert_refused(self.copy("PRAGMA user_version = 99"), "use a newer stacksample")

    def test_another_programs_database_is_left_untouched(self):
        path = self.copy("PRAGMA application_id = 0", "PRAGMA journal_mode = WAL")
        self.assert_refused(path, "another program's database")

    def test_text_is_left_untouched(self):
        (self.folder / "notes").write_text("things to do\n" * 20)
        self.assert_refused(self.folder / "notes", "not a recording")

    def test_output_replaces_no_recording_and_a_failure_no_file(self):
        path, old = self.copy(), self.folder / "old.txt"
        self.assertIn("not overwritten", stacksample("report", path, "-o", path, status=1).stderr)
        self.assertEqual(report(path, *FIRST_RUN), minutes(80))
        old.write_text("a long line to keep\n" * 100)
        for output in (old, self.folder / "new.txt"):
            stacksample("report", path, "--mode", "wall", "-o", output, status=1)
        self.assertEqual(old.read_text(), "a long line to keep\n" * 100)
        self.assertFalse((self.folder / "new.txt").exists())
        stacksample("report", path, *FIRST_RUN, "-o", old)
        self.assertEqual(parse_folded(old.read_text()), minutes(80))
        self.assertIn("No space", stacksample("report", path, "-o", "/dev/full", status=1).stderr)

    def test_a_copy_of_a_live_file_opens_without_root_in_a_folder_that_is_read_only(self):
        path = self.copy("PRAGMA journal_mode = WAL")
        program = shutil.copy(STACKSAMPLE, self.folder)
        self.folder.chmod(0o555)
        self.addCleanup(self.folder.chmod, 0o700)
        done = harness.run([program, "report", path], user=65534 if os.geteuid() == 0 else None)
        self.assertEqual(parse_folded(done.stdout).total(), 968)

    def test_damage_gives_an_answer_or_an_error_and_never_a_crash(self):
        chance, whole, path = random.Random(1), FIXTURE.read_bytes(), self.folder / "damaged.db"
        path.write_bytes(whole[: len(whole) // 2])
        self.assertIn("damaged", stacksample("report", path, status=1).stderr)
        for number in range(60):
            data = bytearray(whole)
            for _ in range(30):
                data[chance.randrange(4096, len(data))] = chance.randrange(256)
            path.write_bytes(data)
            name = ("folded", "perf-script", "html")[number % 3]
            done = stacksample("report", path, "--format", name, status=None, text=False)
            self.assertIn(done.returncode, (0, 1), done.stderr)
            self.assertNotIn(b"Sanitizer", done.stderr)


class Formats(harness.TestCase):
    def write(self, name, *arguments):
        stacksample("report", FIXTURE, *arguments, "-o", self.folder / name)
        return self.folder / name

    def test_top(self):
        self.assertEqual(
            self.write("a.top", "--from", "06:00", "--to", "06:10").read_text(),
            "60 samples of cpu at 100 Hz, 2026-12-24 06:00:00 to 2026-12-24 06:10:00\n\n"
            "  SELF%  TOTAL%    SELF   TOTAL  FUNCTION\n"
            " 50.00%  50.00%      30      30  parse\n"
            " 33.33%  33.33%      20      20  scan\n"
            " 16.67%  16.67%      10      10  render_[i]\n"
            "  0.00% 100.00%       0      60  main\n"
            "  0.00%  66.67%       0      40  handle\n",
        )

    def test_flamegraph_pl_reads_the_right_counts(self):
        if not FLAMEGRAPH.exists():
            harness.cannot_run("libdevel-nytprof-perl is not installed")
        done = harness.run(["perl", FLAMEGRAPH, self.write("a.folded", *SECOND_RUN)])
        graph = ElementTree.fromstring(done.stdout)
        titles = [title.text for title in graph.iterfind(".//{*}title")]
        self.assertEqual(done.stderr, "")
        for title in ("all (8 samples, 100%)", "worker_2 (1 samples, 12.50%)"):
            self.assertIn(title, titles)

    def pprof(self, *arguments):
        go = harness.need_program("go")
        environment = {**os.environ, "HOME": self.folder}
        return harness.run([go, "tool", "pprof", *arguments], env=environment).stdout

    def test_go_tool_pprof(self):
        top = self.pprof("-top", self.write("cpu.pprof", *FIRST_RUN))
        self.assertIn("Type: cpu", top)
        self.assertRegex(top, r"2400ms 50.00% +50.00% +2400ms 50.00% +parse")
        self.assertRegex(top, r"0 +0% +100% +4800ms +100% +main")
        self.assertRegex(self.pprof("-tags", self.folder / "cpu.pprof"), r"33.33%\): db worker")
        waits = self.pprof("-top", self.write("stall.pb.gz", "--mode", "stall"))
        self.assertRegex(waits, r"Type: stall(?s:.*) 20s +100% +100% +20s +100% +io_schedule")
        raw = self.pprof("-raw", self.write("names.pprof", *SECOND_RUN))
        for name in ("a;b", "std::map<int, T&>::at(int const&)", r"caf\xe9\n\x1b[2J"):
            self.assertIn(name, raw)

    def events(self, *arguments):
        """Reads perf-script as strictly as FlameScope does."""
        text, events = self.write("a.perf", *arguments).read_text(), []
        for block in text.removesuffix("\n\n").split("\n\n"):
            header, *lines = block.split("\n")
            time = re.fullmatch(r"[^#\s].* \d+/\d+ \[\d{3}\] (\d+\.\d{6}): [a-z-]+:", header)[1]
            frames = [re.fullmatch(r"\t[0-9a-f]+ (.+) \([^ ()]+\)", line)[1] for line in lines]
            events.append((float(time), frames))
        self.assertEqual(events, sorted(events, key=lambda event: event[0]))
        return events

    def test_perf_script(self):
        events = self.events(*SECOND_RUN)
        self.assertEqual(len(events), 8)
        self.assertEqual(events[0], (1798095601.0, ["parse", "handle", "main"]))
        waits = self.events("--mode", "stall", "--from", "06:00", "--to", "06:02")
        self.assertEqual(len(waits), 2 * 25)
        self.assertEqual(waits[1], (1798092029.76, ["io_schedule", "fsync", "commit", "main"]))

    def test_speedscope(self):
        if not SPEEDSCOPE.exists():
            harness.cannot_run("speedscope is not installed; run `npm ci` in tests")
        arguments = ["--from", "06:00", "--to", "06:10", "--comm", "web"]
        files = [self.write(name, *arguments) for name in ("a.folded", "a.pprof", "a.perf")]
        script = Path(__file__).with_name("recorder_speedscope.mjs")
        browser = harness.need_program("chromium")
        done = harness.run([harness.need_program("node"), script, browser, SPEEDSCOPE, *files])
        for path, stacks in zip(files, json.loads(done.stdout), strict=True):
            found = {re.sub(r"^web;|_\[i\]", "", stack): value for stack, value in stacks.items()}
            self.assertEqual(set(found), {"main;handle;parse", "main;handle;render"}, path)
            share = found["main;handle;parse"] / sum(found.values())
            # For perf-script, it weighs a sample by the time to its neighbours.
            self.assertAlmostEqual(share, 0.75, delta=0.1 if path.suffix == ".perf" else 1e-9)
