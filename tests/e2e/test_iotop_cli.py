"""iotop-bpf's options and formats, and command lines written for iotop."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

import harness
import iotop_support
from iotop_support import HOSTILE_NAMES, IO, IOTOP, hostile_steps, totals

STAMP = r"\d\d:\d\d:\d\d "


class Usage(unittest.TestCase):
    def test_bad_usage_names_its_cause(self):
        for words, cause in {
            "--by disk": "process, thread, command, user, cgroup, file or device",
            "--sort speed": "not 'speed'",
            "--by file --sort p99": "rows by file have no column latency_p99_ns",
            "--sort life-r": "needs --lifetime",
            "--by device --lifetime": "no --lifetime totals by device",
            "-P --by user": "both by process and by user",
            "--json --csv": "only one of --json and --csv",
            "-u root,no-such-user": "no user 'no-such-user'",
            "-n 0": "--iter takes a whole number",
            "-d 0": "at least 10.0 ms",
            "--rows -1": "--rows takes a whole number",
            "--max-files 5000000": "from 1 to 4194304",
            "--buffer 1K": "from 8 KiB",
            "--prometheus 9100": "takes ADDR:PORT",
            "--prometheus 127.0.0.1:0 --by file": "labels by command, user, cgroup or device",
            "ls": "a command goes after --",
        }.items():
            with self.subTest(words):
                done = harness.run([IOTOP, *words.split()], status=2)
                self.assertIn(cause, done.stderr)
                self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))


class Batch(iotop_support.TestCase):
    def text(self, *arguments):
        return harness.run([IOTOP, *arguments]).stdout.splitlines()

    def test_iotop_command_lines(self):
        busy = self.start([IO, "title", "busy", "forever", "null", 1000])
        idle = self.start_stopped("stop")
        long = "--batch --only --time --quiet --quiet --quiet --iter=3 --delay=0.2 --processes"
        for words in ("-botqqq -n 3 -d 0.2 -P -u root", long + " --user=root"):
            lines = self.text(*words.split(), "-p", busy.pid, f"--pid={idle.pid}")
            self.assertIn(len(lines), (1, 2, 3))
            for line in lines:
                self.assertRegex(line, rf"^{STAMP} *{busy.pid} root +0B/s +[\d.]+[BK]/s .* busy$")

    def test_each_q_takes_away_more(self):
        idle = self.start_stopped("stop")
        for flag, summaries, titles in (("-b", 2, 2), ("-q", 2, 1), ("-qq", 2, 0), ("-qqq", 0, 0)):
            lines = self.text(flag, "-n2", "-d0.01", "-p", idle.pid)
            starts = [line.split()[0] for line in lines]
            counts = [starts.count(word) for word in ("Devices", "PID", str(idle.pid))]
            self.assertEqual(counts, [summaries, titles, 2], flag)

    def test_every_cell_is_one_word_under_its_title(self):
        titles, row = self.text("-ak", "--", IO, "title", "one", "null", 1536)[-2:]
        cells = dict(zip(titles.split(), row.split()))
        self.assertEqual(
            [cells[title] for title in ("USER", "READ", "WRITE", "WRITES", "KIND", "COMMAND")],
            ["root", "0.00K", "1.50K", "1", "other", "one"],
        )
        self.assertEqual(titles.index("COMMAND"), row.index("one (exited)"))

    def test_c_keeps_the_directory(self):
        self.assertIn(" iotop_io null 1 (exited)", self.text("--", IO, "null", 1)[-1])
        self.assertIn(f" {IO} null 1 (exited)", self.text("-c", "--", IO, "null", 1)[-1])

    def test_users(self):
        script = f"{IO} null 5; setpriv --reuid=4242 dd bs=7 count=1 status=none </dev/zero"
        argv = ["--output", self.folder / "out", "--", "sh", "-c", f"({script}) >/dev/null"]
        for options, expected in (
            (["--by", "user"], {"root": 5, "4242": 7}),
            (["-u", "4242"], {"4242": 7}),
        ):
            harness.run([IOTOP, "--json", *options, *argv])
            total = harness.json_lines((self.folder / "out").read_text())[-1]
            self.assertEqual({row["user"]: row["write_bytes"] for row in total["rows"]}, expected)
            self.assertEqual(total["sum"]["write_bytes"], sum(expected.values()))

    def test_sort_and_rows(self):
        runs = ("b null 300", "c null 9 null 9 null 9", "a null 1 null 99")
        script = "; ".join(f"{IO} name {steps}" for steps in runs)
        for options, expected in {
            "--sort WRITE --rows 3": "b a c",
            "--sort writes --rows 2": "c a",
            "--sort write_bytes --reverse": "sh c a b",
            "--sort command": "a b c sh",
        }.items():
            rows = totals("--by", "command", *options.split(), "--", "sh", "-c", script)["rows"]
            self.assertEqual(" ".join(row["comm"] for row in rows), expected, options)

    def test_intervals_deltas_titles_and_exit(self):
        steps = ["null", 7, "stop", "title", "idle", "null", 10, "stop", "title", "busy", "null"]
        target = self.start_stopped(*steps, 200, "stop")
        plain = self.start_iotop("--json", "-d", "0.02", "-p", target.pid)
        summed = self.start_iotop("--json", "-a", "-d", "0.02", "-p", target.pid)

        def read_until(tracer, title, size):
            for line in tracer.stdout:
                (row,) = json.loads(line)["rows"]
                self.assertFalse(row["exited"])
                if row["write_bytes"] == size:
                    return self.assertEqual(row["cmdline"], title)
            self.fail(f"no row wrote {size} bytes")

        for title, delta, total in (("idle", 10, 10), ("busy", 200, 210)):
            self.run_to_stop(target)
            read_until(plain, title, delta)
            read_until(summed, title, total)
        target.kill()
        *_, last, total = harness.json_lines(self.finish(plain))
        self.assertEqual((total["rows"][0]["write_bytes"], total["rows"][0]["exited"]), (210, True))
        self.assertRegex(last["time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}[+-]\d\d:\d\d$")

    def test_lifetime_answers_at_once_and_agrees_with_proc(self):
        script = f"{IO} null 5000; exec {IO} brief-thread 600 threads 2 null 70 stop null 8"
        target = self.start(["sh", "-c", script])
        iotop_support.wait_for_stop(target.pid)
        known = [int(word) for word in Path(f"/proc/{target.pid}/io").read_text().split()[1::2]]
        self.assertEqual(known[1], 5000 + 600 + 200 + 70)
        at_once = ["-n", 1, "-d", "1h", "--lifetime", "-p", target.pid]
        self.assertEqual(list(totals(*at_once)["rows"][0]["lifetime"].values()), known)
        titles, row = self.text("-b", *at_once)[-2:]
        self.assertEqual(dict(zip(titles.split(), row.split()))["LIFE-W"], "5.7K")

        tracer = self.start_iotop("--json", "--lifetime", "-p", target.pid)
        target.send_signal(signal.SIGCONT)
        (row,) = harness.json_lines(self.finish(tracer))[-1]["rows"]
        self.assertEqual((row["write_bytes"], row["lifetime"]["write_bytes"]), (8, known[1] + 8))

    def test_hostile_names_stay_text(self):
        targets = [self.start_stopped(*hostile_steps(name), "stop") for name in HOSTILE_NAMES]
        argv = ["-n1", "-d0.01", "--sort", "pid", "-p", ",".join(str(t.pid) for t in targets)]
        order = sorted(zip((target.pid for target in targets), HOSTILE_NAMES))
        shown = [HOSTILE_NAMES[name] for _, name in order]

        lines = self.text("-qqq", *argv)
        self.assertEqual([line.split()[-1] for line in lines], shown)
        decoded = [name.decode(errors="backslashreplace") for _, name in order]
        table = csv.DictReader(io.StringIO(harness.run([IOTOP, "--csv", *argv]).stdout))
        guarded = [re.sub("^=", "'=", name) for name in shown]
        for rows, names in ((totals(*argv)["rows"], decoded), (list(table), guarded)):
            self.assertEqual([row["comm"] for row in rows], names)
            self.assertEqual([row["cmdline"] for row in rows], names)

    def test_hostile_paths_stay_text(self):
        path = self.folder / os.fsdecode(b"\x1b[2J\n\xff")
        lines = self.text("-qqq", "--by", "file", "--", IO, "files", path, 1)
        self.assertIn(rf"{self.folder}/\x1b[2J\n\xff", [line.split()[-1] for line in lines])

    def test_csv_has_one_header_and_the_fields_of_json(self):
        for view in ("process", "thread", "command", "user", "cgroup", "file", "device"):
            command = ["--by", view, "--", IO, "files", self.folder / "file", 3]
            rows = list(csv.DictReader(self.text("--csv", *command), strict=True))
            self.assertEqual(sum(int(row["file_write_bytes"]) for row in rows), 30, view)
            self.assertFalse(any(None in row or None in row.values() for row in rows))
            self.assertLess(set(totals(*command)["rows"][0]) - {"by_type"}, set(rows[0]))

    def test_the_longest_command_line(self):
        (row,) = totals("--", IO, "name", "x" * 5000)["rows"]
        self.assertEqual(row["cmdline"], f"{IO} name {'x' * 5000}"[:1024])

    def test_exit_statuses(self):
        harness.run([IOTOP, "--", "sh", "-c", "exit 7"], status=7)
        self.assertIn("no-such", harness.run([IOTOP, "--", "no-such-command"], status=127).stderr)

    def test_a_signal_ends_it_with_the_totals(self):
        target = self.start_stopped("stop", "null", 33, "stop")
        tracer = self.start_iotop("--json", "-d", "1h", "-p", target.pid)
        self.run_to_stop(target)
        tracer.send_signal(signal.SIGINT)
        lines = harness.json_lines(self.finish(tracer))
        self.assertEqual(
            [(line["type"], line["rows"][0]["write_bytes"]) for line in lines],
            [("interval", 33), ("total", 33)],
        )

    def test_a_closed_pipe_ends_it_quietly(self):
        target = self.start_stopped("stop")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        tracer = self.start([IOTOP, "-d", "0.01", "-p", target.pid], **pipes)
        tracer.stdout.readline()
        tracer.stdout.close()
        self.assertEqual((tracer.wait(harness.TIMEOUT), tracer.stderr.read()), (0, b""))
