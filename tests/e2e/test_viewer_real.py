"""The viewer on real samples of a workload with two busy phases and one stalled on fsync."""

import harness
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
