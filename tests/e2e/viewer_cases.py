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


def at(seconds):
    return NOON_MS + round(seconds * 1000)


def add_run(path, hertz, start, end, events):
    """An event is a mode, a start, an end, the milliseconds between samples, a task and frames."""
    lines = []
    for kind, time, *rest in events:
        if kind in ("cpu", "stall"):
            until, every_ms, task, frames = rest
            rest = [at(until), every_ms, *task, *frames]
        lines.append("\t".join(str(field) for field in (kind, at(time), *rest)) + "\n")
    argv = [harness.workload("viewer_script"), path, hertz, at(start), at(end)]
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
