"""stacksample record --requests."""

import contextlib
import signal
import sqlite3
import zlib

import harness
import servers
from requests_support import SECRET, RequestsTestCase, wait_until_idle


def all_that_is_in(path):
    """The file's bytes, and those of its packed values."""
    parts = [file.read_bytes() for file in path.parent.glob(f"{path.name}*")]
    with contextlib.closing(sqlite3.connect(path)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            for row in database.execute(f"SELECT * FROM {table}"):
                for value in row:
                    with contextlib.suppress(TypeError, zlib.error):
                        parts.append(zlib.decompress(value))
    return b"".join(parts).decode(errors="replace")


def counts_and_errors(path):
    table = harness.run([harness.tool("stacksample"), "report", path, "--by", "request"]).stdout
    rows = [line.split(maxsplit=10) for line in table.splitlines()[1:]]
    return {row[-1]: (int(row[0]), int(row[1])) for row in rows}


class Recording(RequestsTestCase):
    def test_all_are_counted_and_slow_ones_explained(self):
        path = self.folder / "recording"
        self.assertIn("53 requests, 0 unanswered, 0 unpaired", servers.recorded_requests(path))
        self.assertEqual(
            counts_and_errors(path),
            {"GET /": (50, 0), "GET /checkout": (1, 0), "GET /broken": (1, 1), "DEBUG": (1, 0)},
        )
        stored = all_that_is_in(path)
        # No CPU sample is likely to fall in these two.
        self.assertIn("wait_for_audit", stored)
        self.assertIn("reserve_stock", stored)
        self.assertNotIn(SECRET, stored)

    def test_literals_and_passwords_are_not_stored(self):
        path = self.folder / "recording"
        redis = self.enterContext(servers.redis("--requirepass", "another"))
        mariadb = self.enterContext(servers.mariadb())
        argv = [harness.tool("stacksample"), "record", path, "--requests", "--min", "1us"]
        # No sample comes before the requests, and they must have their dates all the same.
        argv += ["-F", "1"]
        recorder = self.start_tracer([*argv, "-p", f"{redis.pid},{mariadb.pid}"])
        harness.run(redis.client("AUTH", SECRET), status=None)
        harness.run(mariadb.client("-e", f"SELECT '{SECRET}'"))
        for server in redis, mariadb:
            wait_until_idle(server.pid)
        recorder.send_signal(signal.SIGINT)
        recorder.wait(harness.TIMEOUT)
        self.assertEqual(counts_and_errors(path), {"AUTH": (1, 1), "SELECT ?": (1, 0)})
        stored = all_that_is_in(path)
        self.assertIn("WRONGPASS", stored)
        self.assertNotIn(SECRET, stored)

    def test_the_stacks_of_sleepers_are_not_counted_as_samples(self):
        path = self.folder / "recording"
        stderr = servers.recorded_requests(path, "--mode", "cpu", "-F", "10")
        report = [harness.tool("stacksample"), "report", path, "--format", "folded"]
        stored = sum(int(line.split()[-1]) for line in harness.run(report).stdout.splitlines())
        self.assertRegex(stderr, rf": {stored} samples?, ")

    def test_min_needs_requests(self):
        argv = [harness.tool("stacksample"), "record", self.folder / "recording", "--min", "1s"]
        self.assertIn("--min needs --requests", harness.run([*argv, "--", "true"], 2).stderr)
