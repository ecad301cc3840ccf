"""The viewer on real samples: two busy phases and one stalled on fsync; and a slow request."""

import harness
import servers
from viewer_cases import STACKSAMPLE, BrowserTestCase

MODE_OF = {"parse_requests": "cpu", "compress_logs": "cpu", "flush_journal": "stall"}


class RealPhases(BrowserTestCase):
    def setUp(self):
        harness.need_kernel()
        super().setUp()

    def trace(self, *arguments):
        """Returns each phase's start and end."""
        with harness.loop_disk(64) as (disk, _):
            workload = [harness.workload("viewer_phases"), disk / "journal", 1]
            done = harness.run([STACKSAMPLE, *arguments, "-F499", "--", *workload])
        lines = [line.split() for line in done.stdout.splitlines()]
        return {name: (int(start), int(end)) for name, start, end in lines}

    def check_phase(self, page, function, start_ms, end_ms):
        page.drag(MODE_OF[function], start_ms + 100, end_ms - 100)
        if MODE_OF[function] == "cpu":
            self.assertEqual(page.rows()[0][2], function)
        else:
            # On a loaded machine the wait for a CPU can be longer than the wait for the disk.
            top = next(row[2] for row in page.rows() if row[2] != "[runqueue]")
            self.assertRegex(top, r"^\w*fsync$")
            page.pick(top)
            self.assertRegex(page.text("#match"), f"called by {function} 100.00%")
            page.press("Escape")
        [lit] = page.themed("lit")
        column = [page.frame(depth, 0.5) for depth in range(12)]
        self.assertNotIn(lit, [page.colour(point) for point in column])
        page.pick(function)
        self.assertRegex(page.text("#match"), f"^{function} [0-9.]+% called by run_phase")
        column = [page.frame(depth, 0.5) for depth in range(12)]
        [highlighted] = [point for point in column if page.colour(point) == lit]
        self.assertRegex(page.tip(highlighted), f"^{function} Total")
        page.press("Escape")

    def test_a_recording(self):
        phases = self.trace("record", self.folder / "flight.db")
        page = self.open(self.serve(self.folder / "flight.db"))
        for function in MODE_OF:
            self.check_phase(page, function, *phases[function])

    def test_a_plain_capture(self):
        phases = self.trace("-o", self.folder / "capture.html")
        page = self.open((self.folder / "capture.html").as_uri())
        for function in ("parse_requests", "compress_logs"):
            self.check_phase(page, function, *phases[function])

    def test_from_a_slow_request_to_its_function(self):
        servers.recorded_requests(self.folder / "shop.db")
        page = self.open(self.serve(self.folder / "shop.db"))
        # A level drag, from edge to edge.
        box = page.box("[data-lane=requests] canvas")
        page.stroke((box["left"] + 20, box["y"] + 50), (box["right"] - 1, box["y"] + 50))
        listed = [row[2:] for row in page.rows("#slow")]
        for row in (["200", "GET /checkout"], ["500", "GET /broken"]):
            self.assertIn(row, listed)
        page.do("click", "#slow tbody tr:has-text('/checkout')")
        self.assertRegex(page.text("#explanation"), "/checkout → 200.* on CPU.* redis DEBUG")
        for function in ("check_coupon", "reserve_stock"):
            page.do("fill", "#search", function)
            self.assertRegex(page.text("#match"), r"called by Shop.do_GET \(shop.py\) 100.00%")
        self.assertNotIn("hunter2", page.text("main"))
