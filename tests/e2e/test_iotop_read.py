"""iotop-bpf --read, on a recording whose contents are known. Nothing here needs root."""

import contextlib
import csv
import os
import shutil
import sqlite3

import harness
from iotop_cases import MIB
from iotop_support import IOTOP
from recorder_support import FIXTURE, FIXTURE_2

GIB = 1 << 30
FLOOD = ("--from", "05:15:00", "--to", "05:15:02")


def read(*arguments, path=FIXTURE_2, **options):
    argv = [IOTOP, "--read", path, *arguments]
    return harness.run(argv, env={**os.environ, "TZ": "UTC"}, **options)


def periods(*arguments):
    return harness.json_lines(read("--json", *arguments).stdout)


def column(field, *arguments):
    return [row[field] for row in periods(*arguments)[-1]["rows"]]


class Read(harness.TestCase):
    def test_a_stretch_is_one_interval_with_nulls_for_what_was_not_recorded(self):
        interval, total = periods(*FLOOD)
        self.assertEqual((interval["type"], total["type"]), ("interval", "total"))
        self.assertEqual(interval["rows"], total["rows"])
        self.assertEqual(total["time"], "2026-12-25T05:15:02.000000000+00:00")
        self.assertEqual(total["seconds"], 2)
        fio, postgres, api = total["rows"]
        known = {name: value for name, value in fio.items() if value is not None}
        self.assertEqual(set(known.pop("by_type")["file"].values()), {None})
        self.assertEqual(
            known,
            {
                **{"pid": 300, "comm": "fio", "cmdline": "fio flood.fio", "user": "root", "uid": 0},
                **{"exited": True, "other": False, "disk_read_bytes": 0, "major_faults": 0},
                **{"disk_write_bytes": 6 * GIB, "cancelled_write_bytes": 0, "io_wait_ns": 1.8e9},
            },
        )
        self.assertEqual((postgres["disk_read_bytes"], postgres["exited"]), (2 * MIB, False))
        self.assertEqual((api["uid"], total["sum"]["write_bytes"]), (54321, None))
        self.assertEqual(total["devices"][0]["write_bytes"], 6 * GIB)

    def test_intervals_add_up_across_merged_minutes_and_gaps(self):
        *intervals, total = periods("-d", "7", "-o")
        self.assertEqual([line["seconds"] for line in intervals[9:11]], [60, 7])
        self.assertEqual(sum(line["seconds"] for line in intervals), 1210)
        for field, size in ("disk_read_bytes", 1210 * MIB), ("disk_write_bytes", 6 * GIB + 4096):
            self.assertEqual(sum(row[field] for line in intervals for row in line["rows"]), size)
            self.assertEqual(total["sum"][field], size)
        self.assertEqual(len(periods("-d", "1", "-n", "3")), 3 + 1)

    def test_text_has_dashes_and_tells_of_gaps_and_kills(self):
        self.assertRegex(read(*FLOOD).stdout, r"\n +300 root( +-){5} +0B/s +3.0G/s .* 90% fio")
        done = read("-a")
        self.assertIn("Recorded 2026-12-25 05:00:00 to 06:00:10\n", done.stdout)
        self.assertIn(r'=1+1,"x"\n (exited)', done.stdout)
        self.assertIn("of this stretch was not recorded", done.stderr)
        self.assertIn("05:17:59 the kernel killed api (PID 200, 1.1 GiB)", done.stderr)

    def test_csv_leaves_unknown_cells_empty(self):
        rows = list(csv.DictReader(read("--csv", "-o").stdout.splitlines(keepends=True)))
        self.assertEqual((rows[0]["disk_write_bytes"], rows[0]["write_bytes"]), (str(6 * GIB), ""))
        self.assertTrue(rows[2]["cmdline"].startswith("'=1+1"))

    def test_views_orders_and_filters(self):
        self.assertEqual(column("comm", "--by", "command", "--rows", "2"), ["fio", "postgres"])
        self.assertEqual(column("processes", "--by", "user"), [3, 1])
        self.assertEqual(column("cgroup", "--by", "cgroup")[1], "/system.slice/postgresql.service")
        self.assertEqual(column("device", "--by", "device"), ["vda", "loop0"])
        self.assertEqual(column("latency_mean_ns", "--by", "device")[0], 2_000_000)
        self.assertEqual(column("pid", "--sort", "wait")[:2], [100, 300])
        for words, pids in {
            ("-p", "100,400"): [100, 400],
            ("--name", "f*"): [300],
            ("--unit", "postgresql"): [100],
            ("--container", "4f1c"): [200],
            ("--cgroup", "/sys/fs/cgroup/system.slice/"): [100, 200],
            ("--cgroup", "/system"): [],
            ("-u", "54321"): [200],
        }.items():
            self.assertEqual(column("pid", *words), pids, words)

    def test_targets_are_spelt_as_for_a_live_run(self):
        path = shutil.copyfile(FIXTURE_2, self.folder / "named.db")
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.executemany(
                "UPDATE processes SET comm = ?, cgroup = ? WHERE pid = ?",
                [
                    ("systemd-journal", "/system.slice/_cpu.service", 100),
                    ("api", "/lxc.payload.shop/init.scope", 200),
                    ("fio", "/bench", 300),
                ],
            )
        for words, pids in {
            ("--name", "systemd-journald"): [100],
            ("--unit", "cpu"): [100],
            ("--container", "shop"): [200],
            ("--container", "bench"): [300],
            ("--cgroup", "/sys/fs/cgroup/unified/bench"): [300],
            ("--unit", "bench"): [],
        }.items():
            total = harness.json_lines(read("--json", *words, path=path).stdout)[-1]
            self.assertEqual([row["pid"] for row in total["rows"]], pids, words)

    def test_a_choice_that_matches_nothing_is_told(self):
        for words, advice in {
            ("--name", "postgers"): "; near names: postgres\n",
            ("--unit", "postgres"): "; near names: postgresql.service\n",
            ("--container", "shop"): "; most containers are recorded by ID",
            ("-p", "400", *FLOOD): "\n",
            ("-p", "100", "-u", "54321"): "\n",
            ("-u", "4242"): "\n",
        }.items():
            self.assertIn("in this stretch matches" + advice, read(*words).stderr)
        self.assertNotIn("matches", read("-p", "400").stderr)

    def test_it_needs_no_root(self):
        self.folder.chmod(0o755)
        tool, path = shutil.copy(IOTOP, self.folder), shutil.copy(FIXTURE_2, self.folder)
        done = harness.run([tool, "--read", path], user=None if os.geteuid() else 65534)
        self.assertIn("fio flood.fio", done.stdout)

    def test_what_cannot_be_shown_is_explained(self):
        for words, status, text in [
            (["--by", "file"], 2, "no rows by file"),
            (["--threads"], 2, "no rows by thread"),
            (["-d", "0.5"], 2, "whole seconds"),
            (["--from", "teatime"], 2, "'teatime' is not a time"),
            (["--", "true"], 2, "does not go with"),
            (["--from", "2026-12-25 05:30", "--to", "2026-12-25 05:40"], 1, "05:00:00 to"),
            (["--sort", "syncs"], 0, "syncs is not recorded"),
        ]:
            self.assertIn(text, read(*words, status=status).stderr)
        self.assertIn("holds no I/O", read(path=FIXTURE, status=1).stderr)
        self.assertIn("not a", read(path=__file__, status=1).stderr)
        self.assertIn("need --read", harness.run([IOTOP, "--from", "-1h"], status=2).stderr)
