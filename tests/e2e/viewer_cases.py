"""Recordings whose every sample is known, and a base for the tests that view them."""

import subprocess
from datetime import datetime, timezone

import browser
import harness

STACKSAMPLE = harness.tool("stacksample")
NOON_MS = int(datetime(2026, 3, 10, 12, tzinfo=timezone.utc).timestamp()) * 1000
HOSTILE = "</script><img src=x onerror=alert(1)><!--]]>&amp;"
SHOP = (100, "shop", "/system.slice/shop.service", "worker 1")
BACKUP = (200, HOSTILE, f"/docker/4f2a9c/{HOSTILE}", "backup")
CONTAINER_ID = "4f1c9e0b7a23" + "0" * 52
FIO = (300, "fio", f"/system.slice/docker-{CONTAINER_ID}.scope", "fio")
LEAK = (400, "leak", "/system.slice/leak.service", "leak")
RUNTIMES = ["java", "python", "node", "ruby", "php", "perl"]
MIB = 1 << 20


def at(seconds):
    return NOON_MS + round(seconds * 1000)


def add_run(path, hertz, start, end, events, *parts):
    """Events are viewer_script's lines, with times in seconds, and tasks and frames as lists."""
    lines = []
    for kind, time, *rest in events:
        if kind in ("cpu", "stall", "faults", "usage"):
            rest[0] = at(rest[0])
        fields = [kind, at(time)]
        for part in rest:
            fields += part if isinstance(part, (list, tuple)) else [part]
        lines.append("\t".join(map(str, fields)) + "\n")
    argv = [harness.workload("viewer_script"), path, hertz, at(start), at(end), *parts]
    harness.run(argv, input="".join(lines))


def write_shop(path):
    """Two minutes: parsing, compressing, a backup, idleness, a gap, and a run at half the rate."""
    add_run(path, 100, 0, 60, [
        ("cpu", 0, 20, 10, SHOP, ["main", "handle", "parse"]),
        ("cpu", 0, 20, 40, SHOP, ["main", "cron", "parse"]),
        ("cpu", 20, 40, 10, SHOP, ["main", "handle", "compress"]),
        ("cpu", 20, 40, 40, SHOP, ["main", "walk", "walk", "walk"]),
        ("cpu", 40, 50, 20, BACKUP, ["main", HOSTILE]),
        ("cpu", 40, 50, 100, BACKUP, ["main", "[u8; 4] 2"]),
        ("stall", 30, 34, 10, SHOP, ["main", "flush", "k:ext4_sync_file", "k:io_schedule"]),
        ("warning", 1, f"java needs a flag {HOSTILE}"),
        ("lost", 45, 7),
    ])
    add_run(path, 50, 90, 120, [("cpu", 90, 120, 20, SHOP, ["main", "handle", "render"])])


def write_night(path, *parts):
    """A minute in which fio writes, a leak is killed, and four requests are slow."""
    view = ["main", "python:serve", "python:check_coupon"]
    update = "UPDATE stock SET n = ?"
    add_run(path, 100, 0, 60, [
        ("cpu", 0, 60, 50, SHOP, view),
        ("cpu", 10, 20, 100, FIO, ["main", "do_io"]),
        ("stall", 10, 20, 20, SHOP, ["main", "flush", "k:io_schedule"]),
        ("faults", 0, 10, 1000, LEAK, ["main", "session_new"]),
        ("faults", 10, 40, 100, LEAK, ["main", "session_new"]),
        ("usage", 0, 60, SHOP, 60 * MIB, 0, 100 * MIB, 100 * MIB),
        ("usage", 0, 40, LEAK, 0, 0, 10 * MIB, 410 * MIB),
        ("sizes", 0),
        ("usage", 10, 20, FIO, 0, 2000 * MIB, 0, 0),
        ("usage", 40, 41, LEAK, 0, 0, 410 * MIB, 0),
        ("kill", 40.5, LEAK, 410 * MIB),
        ("request", 12, SHOP, "GET /checkout", "200", 150, 300, update, view),
        ("request", 15, SHOP, f"GET /{HOSTILE}", "500", 100, 1900, HOSTILE, ["main", HOSTILE]),
        ("request", 18, SHOP, "GET /cart", "200", 110, 0, "", ["main", "python:total"]),
        ("request", 50, BACKUP, "GET /status", "200", 200, 0, "", ["main", "status"]),
    ], "usage", "requests", *parts)


class ViewerTestCase(harness.TestCase):
    def serve(self, recording, *options):
        """Returns the address that `serve` printed."""
        log = self.enterContext(open(self.folder / "serve.log", "a"))
        self.server = self.start(
            [STACKSAMPLE, "serve", recording, *options], stdout=subprocess.PIPE, stderr=log
        )
        self.addCleanup(self.stop, self.server)
        url = self.server.stdout.readline().decode().strip()
        self.assertTrue(url, (self.folder / "serve.log").read_text())
        return url

    def stop(self, server):
        server.terminate()
        self.assertEqual(server.wait(harness.TIMEOUT), 0, (self.folder / "serve.log").read_text())

    def save(self, recording, *options):
        """Returns the address of a self-contained page."""
        harness.run([STACKSAMPLE, "report", recording, "-o", self.folder / "page.html", *options])
        return (self.folder / "page.html").as_uri()


class BrowserTestCase(ViewerTestCase):
    @classmethod
    def setUpClass(cls):
        cls.call = staticmethod(cls.enterClassContext(browser.chromium()))

    def open(self, url, **options):
        """The test fails if the page logs an error, or loads anything from elsewhere."""
        page = browser.Page(self.call, url, **options)
        self.addCleanup(self.assert_quiet, url.partition("#")[0])
        return page

    def assert_quiet(self, url):
        seen = self.call("seen")
        self.assertEqual(seen["errors"], [])
        self.assertEqual([other for other in seen["requests"] if not other.startswith(url)], [])
