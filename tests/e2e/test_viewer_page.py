"""The viewer in Chromium: the same tests on the served page and on the self-contained one."""

import json
import os

import browser
import harness
from viewer_cases import HOSTILE, SHOP, STACKSAMPLE, BrowserTestCase, add_run, at, write_shop


class EitherPage:
    def setUp(self):
        super().setUp()
        self.recording = self.folder / "shop.db"
        write_shop(self.recording)

    def view(self, **options):
        return self.open(self.publish(self.recording), **options)

    def test_dragging_selects_and_the_table_sorts(self):
        page = self.view()
        page.drag("cpu", at(20), at(40))
        self.assertEqual(
            page.text("#summary"), "Tue 10 Mar 12:00:20 – 12:00:40 25 s on CPU, 2,500 samples"
        )
        # The recursive walk counts once.
        self.assertEqual(page.rows(), [
            ["80.00%", "80.00%", "compress"],
            ["20.00%", "20.00%", "walk"],
            ["0.00%", "100.00%", "main"],
            ["0.00%", "80.00%", "handle"],
        ])
        for column, first in (("total", "main"), ("total", "walk"), ("name", "compress")):
            page.pick(f"sort {column}")
            self.assertEqual(page.rows()[0][2], first)
        page.pick("sort self")

        page.drag("stall", at(29), at(35))
        self.assertIn("4 s stalled", page.text("#summary"))
        self.assertEqual(page.rows()[0], ["100.00%", "100.00%", "flush"])
        page.do("click", "#kernel")
        self.assertEqual(page.rows()[0], ["100.00%", "100.00%", "io_schedule kernel"])

    def test_highlighting_zooming_and_flipping(self):
        page = self.view()
        page.drag("cpu", at(0), at(20))
        [lit] = page.themed("lit")
        under_cron, under_handle = page.frame(4, 0.1), page.frame(4, 0.9)
        self.assertNotEqual(page.colour(under_cron), lit)

        page.pick("parse")
        self.assertEqual(page.text("#match"), "parse 100.00% called by handle 80.00% cron 20.00%")
        self.assertEqual([page.colour(under_cron), page.colour(under_handle)], [lit, lit])
        self.assertNotEqual(page.colour(page.frame(3, 0.1)), lit)

        page.do("fill", "#search", "CRO")
        self.assertEqual(page.text("#match"), "“CRO” 20.00% called by main 100.00%")
        self.assertEqual(page.colour(page.frame(3, 0.1)), lit)
        self.assertEqual(page.rows(), [["0.00%", "20.00%", "cron"]])

        figures = "parse Total 20.00% (5 s, 500 samples) Self 20.00% (5 s, 500 samples)"
        self.assertEqual(page.tip(under_cron), f"{figures} /usr/bin/shop")
        page.do("mouse.click", *page.frame(3, 0.1))
        self.assertIn(figures, page.tip(under_handle))

        page.do("click", "#flip")
        self.assertIsNone(page.tip(page.frame(0, 0.5)))
        area = page.box("#graph")
        self.assertRegex(page.tip((area["x"] + 9, area["bottom"] - 9)), "^all Total 100.00%")

    def test_the_map_tells_busy_from_idle_from_unrecorded(self):
        page = self.view()
        self.assertLess(page.grid("cpu")["step"], 1000)
        self.assertIn("1.3 CPUs busy", page.tip(page.square("cpu", at(10))))
        self.assertIn("0 CPUs busy", page.tip(page.square("cpu", at(55))))
        self.assertIn("Not recorded", page.tip(page.square("cpu", at(70))))
        self.assertIn("1 CPUs busy", page.tip(page.square("cpu", at(100))))
        self.assertEqual(page.colour(page.square("cpu", at(10))), page.themed("heat")[-1])
        self.assertEqual(page.colour(page.square("cpu", at(55))), page.themed("idle")[0])
        self.assertNotEqual(page.colour(page.square("cpu", at(70))), page.themed("idle")[0])

        for caveat in ("Only 1.5 min of 2 min", "50 and 100 Hz are weighted", "7 samples lost"):
            self.assertIn(caveat, page.text("#summary"))
        # 30 s of 86, although it has only 1,500 samples of 7,100.
        self.assertEqual(page.rows()[0], ["34.88%", "34.88%", "render"])
        page.drag("cpu", at(65), at(80))
        self.assertIn("Nothing was recorded in this range", page.text("#empty"))
        page.drag("cpu", at(52), at(58))
        self.assertIn("No thread was on CPU", page.text("#empty"))

    def test_filters(self):
        page = self.view()
        for selector, text, amount in (
            ("#process", "200", "6 s"),
            ("#process", "shop", "1.33 min"),
            ("#process", "backup", "6 s"),
            ("#process", "", "1.43 min"),
            ("#cgroup", "4f2a", "6 s"),
        ):
            page.enter(selector, text)
            self.assertIn(f" {amount} on CPU", page.text("#summary"), text)
        self.assertIn("0 CPUs busy", page.tip(page.square("cpu", at(10))))
        page.enter("#process", "shop")
        self.assertIn("No samples match", page.text("#empty"))

        page.enter("#process", "")
        page.enter("#cgroup", "")
        page.do("click", "#tab-processes")
        self.assertEqual(
            page.rows("#processes")[0],
            ["93.02%", "shop 100 shop.service shop --serve"],
        )
        page.do("click", "#processes .cgroup")
        self.assertEqual([row[0] for row in page.rows("#processes")], ["100.00%"])

    def test_comparing_and_the_view_in_the_url(self):
        page = self.view()
        page.drag("cpu", at(10), at(30))
        page.do("click", "#compare")
        page.drag("cpu", at(0), at(10))
        page.do("click", "#by-share")
        self.assertEqual(page.rows()[:2], [
            ["−50.00", "−50.00", "100.00%", "50.00%", "parse"],
            ["+40.00", "+40.00", "0.00%", "40.00%", "compress"],
        ])
        # By name: cron is 15% wide, then compress under handle 20%.
        grown, shrunk = page.frame(4, 0.25), page.frame(4, 0.7)
        self.assertIn("compress Total 0.00% to 40.00%", page.tip(grown))
        # What halved is half-way to blue, and what is new is wholly red.
        self.assertEqual([page.colour(grown), page.colour(shrunk)], ["#f2665a", "#a4c4ee"])

        page.pick("parse")
        page.do("mouse.click", *page.frame(3, 0.5))
        page.do("click", "#zoom-in")

        def look():
            return page.text("main"), page.grid("cpu"), page.tip(page.frame(3, 0.01))

        shown = look()
        self.assertIn("100.00% to 50.00%", shown[0])
        self.assertRegex(shown[2], "^handle")
        page.do("reload")
        self.assertEqual(look(), shown)
        page.do("evaluate", "new Promise((done) => { onpopstate = done; history.back(); })")
        self.assertGreater(page.grid("cpu")["step"], shown[1]["step"])

    def test_a_comparison_is_of_time_per_second_and_the_first_range_stays_its_subject(self):
        path = self.folder / "spike.db"
        quiet = [("cpu", *span, 1000, SHOP, ["main", "spin"]) for span in ((0, 10), (20, 60))]
        add_run(path, 100, 0, 60, [*quiet, ("cpu", 10, 20, 20, SHOP, ["main", "spin"])])
        page = self.open(self.publish(path))
        blue, grey, red = page.themed("change")
        page.drag("cpu", at(10), at(20))
        self.call("keyboard.down", "Shift")
        for baseline in ((30, 60), (0, 5)):
            page.drag("cpu", *map(at, baseline))
            self.assertIn("Selection Tue 10 Mar 12:00:10 – 12:00:20", page.text("#summary"))
            self.assertEqual(page.rows()[0], ["+49.00", "+49.00", "1.00%", "50.00%", "spin"])
            self.assertEqual(page.colour(page.frame(3, 0.5)), red)
        self.call("keyboard.up", "Shift")
        page.do("click", "#swap")
        self.assertEqual(page.rows()[0], ["−49.00", "−49.00", "50.00%", "1.00%", "spin"])
        self.assertEqual(page.colour(page.frame(3, 0.5)), blue)
        page.do("click", "#by-share")
        self.assertEqual(page.colour(page.frame(3, 0.5)), grey)

    def test_a_threads_name_is_no_function(self):
        page = self.view()
        page.do("fill", "#search", "worker")
        self.assertEqual(page.text("#match"), "“worker” 0.00% not in this range")
        self.assertIn("No function has such a name", page.text("#functions"))

    def test_a_damaged_url_gives_the_default_view(self):
        junk = "#mode=constructor&range=9-1&view=x&last=-1&sort=%&zoom=..&fn=%00&before=1-1e99"
        page = self.open(self.publish(self.recording) + junk)
        self.assertEqual(page.rows()[0][2], "render")

    def test_the_download_is_what_report_prints(self):
        page = self.view()
        page.drag("cpu", at(15), at(45))
        times = ["--from", "2026-03-10T12:00:15Z", "--to", "2026-03-10T12:00:45Z"]
        expected = harness.run([STACKSAMPLE, "report", self.recording, *times]).stdout
        self.assertIn("worker 1;main;handle;compress 2000\n", expected)
        self.assertCountEqual(self.call("download", "#download").split("\n"), expected.split("\n"))

    def test_names_stay_text(self):
        page = self.view()
        page.drag("cpu", at(40), at(50))
        self.assertEqual(page.rows()[0][2], HOSTILE)
        page.pick(HOSTILE)
        self.assertIn(HOSTILE, page.text("#match"))
        self.assertIn(HOSTILE, page.tip(page.frame(3, 0.5)))
        page.do("click", "#warning-count")
        self.assertIn(HOSTILE, page.text("#warning-list"))
        page.do("click", "#tab-processes")
        self.assertEqual(page.text("#processes").count(HOSTILE), 3)
        page.do("click", "#processes .comm")
        self.assertIn("6 s on CPU", page.text("#summary"))
        self.assertEqual(page.evaluate("document.images.length"), 0)

    def test_by_keyboard_in_the_dark(self):
        page = self.view(colorScheme="dark")
        self.assertEqual(page.themed("card"), ["#191c22"])
        page.press("m", "h", "ArrowDown", "Shift+ArrowDown", "Enter")
        self.assertIn("12:00:30.0 – 12:00:30.2 200 ms stalled", page.text("#summary"))
        page.press("m", "t", "ArrowDown", "Enter")
        self.assertRegex(page.text("#match"), "^walk 20.00%")
        page.press("g", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        self.assertRegex(page.tip(page.frame(3, 0.01)), "^walk")
        page.press("Escape", "Escape", "Escape")
        self.assertEqual(page.evaluate("location.hash"), "#mode=cpu")

        dark = page.colour(page.square("cpu", at(55)))
        page.do("click", "#theme")
        self.assertEqual(page.colour(page.square("cpu", at(55))), page.themed("idle")[0])
        self.assertNotEqual(dark, page.themed("idle")[0])
        page.do("reload")
        self.assertEqual(page.themed("card"), ["#ffffff"])
        page.do("click", "#theme")
        self.assertEqual(page.evaluate("localStorage.length"), 0)

    def test_a_week_is_in_minutes_of_local_time(self):
        week, spike = 7 * 86400, 3 * 86400 + 600
        add_run(self.folder / "week.db", 100, 0, week, [
            ("cpu", 0, week, 3600_000, SHOP, ["main", "tick"]),
            ("cpu", spike, spike + 120, 100, SHOP, ["main", "collect_garbage"]),
        ])
        page = self.open(self.publish(self.folder / "week.db"), timezoneId="Asia/Kolkata")
        self.assertEqual(page.grid("cpu")["step"], 60_000)
        page.drag("cpu", at(spike), at(spike + 120))
        self.assertEqual(
            page.text("#summary"), "Fri 13 Mar 17:40 – 17:42 12 s on CPU, 1,200 samples"
        )
        page.do("click", "#periods [value='86400']")
        self.assertEqual(page.grid("cpu")["step"], 60_000)
        self.assertLess(page.grid("cpu")["columns"], 100)


class ServedPage(EitherPage, BrowserTestCase):
    def publish(self, recording):
        return self.serve(recording)

    def test_it_follows_a_recording_from_nothing(self):
        path = self.folder / "new.db"
        add_run(path, 100, 0, 0, [])
        page = self.open(self.serve(path))
        self.assertIn("stacksample record", page.text("#nothing"))
        add_run(path, 100, 0, 10, [("cpu", 0, 10, 10, SHOP, ["main", "parse"])])
        page.do("waitForSelector", "#functions [data-key=parse]")
        self.assertFalse(self.call("isVisible", "#nothing"))

    def test_a_refresh_keeps_the_range_that_is_being_picked(self):
        path = self.folder / "live.db"
        add_run(path, 100, 0, 100, [("cpu", 0, 100, 100, SHOP, ["main", "parse"])])
        page = self.open(self.serve(path) + "#last=60")
        # The page rests longer after a slow answer.
        page.evaluate(f"""{{
            const wait = setTimeout;
            window.setTimeout = (run, ms) => wait(run, ms === {harness.TIMEOUT * 1000} ? ms : 100);
            null;
        }}""")
        self.call("mouse.move", *page.square("cpu", at(70)))
        page.press("h", "Shift+ArrowRight")
        add_run(path, 100, 100, 110, [("cpu", 100, 110, 100, SHOP, ["main", "later"])])
        page.do("waitForSelector", "#functions [data-key=later]")
        self.assertEqual(page.grid("cpu")["from"], at(50))
        page.press("Shift+ArrowRight", "Enter")
        self.assertIn("12:01:10.000 – 12:01:12.050", page.text("#summary"))

        # An answer that is on its way when a drag begins moves the squares under it.
        add_run(path, 100, 110, 120, [])
        self.call("evaluate", """new Promise((asked) => {
            const ask = fetch;
            window.fetch = (url) => {
                window.fetch = ask;
                asked();
                const pressed = new Promise((go) => addEventListener("pointerdown", go));
                return pressed.then(() => ask(url));
            };
        })""")
        self.call("mouse.move", *page.square("cpu", at(80)))
        self.call("mouse.down")
        page.do("waitForSelector", f"[data-mode=cpu] [data-from='{at(60)}']")
        self.call("mouse.move", *page.square("cpu", at(90) - 1))
        page.do("mouse.up")
        self.assertIn("12:01:20 – 12:01:30", page.text("#summary"))

    def test_it_says_when_the_server_has_gone(self):
        page = browser.Page(self.call, self.serve(self.recording))
        self.stop(self.server)
        page.drag("cpu", at(0), at(10))
        self.assertIn("The server does not answer", page.text("#error"))


class SavedPage(EitherPage, BrowserTestCase):
    def publish(self, recording):
        return self.save(recording)

    def test_it_holds_only_what_was_asked_for(self):
        url = self.save(self.recording, "-p100", "--to=2026-03-10T12:00:35Z", "--mode=stall")
        text = (self.folder / "page.html").read_text()
        self.assertNotIn("4f2a9c", text)
        self.assertNotIn('"render"', text)
        self.assertIn("4 s stalled", self.open(url).text("#summary"))

    def test_on_a_phone_a_swipe_scrolls_and_names_have_room(self):
        ranges = f"#range={at(10)}-{at(30)}&before={at(0)}-{at(10)}"
        phone = {"viewport": {"width": 390, "height": 720}, "hasTouch": True}
        page = self.open(self.save(self.recording) + ranges, **phone)
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 390)
        self.assertGreater(page.box("#functions td:last-child")["width"], 200)

        start, end = page.square("cpu", at(20)), page.square("cpu", at(40))
        page.do("swipe", start, end)
        self.assertRegex(page.text("#summary"), "^Tue 10 Mar 12:00:20.* – 12:00:40")
        chosen = page.evaluate("location.hash")
        x, y = page.square("stall", at(51.9))
        page.do("swipe", (x, y), (x, y - 150))
        page.do("waitForFunction", "scrollY > 0")
        self.assertEqual(page.evaluate("location.hash"), chosen)

    def test_a_page_that_was_cut_short_says_so(self):
        url = self.save(self.recording)
        path = self.folder / "page.html"
        os.truncate(path, path.stat().st_size - 99)
        self.assertIn("cut short", self.open(url).text("#error"))

    def test_a_page_that_is_too_full_is_thinned_and_says_so(self):
        path = self.folder / "full.db"
        # 1,000 slices of 600 stacks, where each of the two modes has room for 500,000 entries.
        light = [("cpu", 0, 10, 10, SHOP, ["main", f"light_{i}"]) for i in range(599)]
        add_run(path, 100, 0, 10, light + 100 * [("cpu", 0, 10, 10, SHOP, ["main", "heavy"])])
        done = harness.run([STACKSAMPLE, "report", path, "-o", self.folder / "page.html"])
        self.assertIn("thinned", done.stderr)
        page = self.open((self.folder / "page.html").as_uri())
        self.assertIn("699,000 samples Thinned to", page.text("#summary"))
        self.assertEqual(page.rows()[0], ["14.31%", "14.31%", "heavy"])

    def test_the_policy_stops_other_scripts(self):
        page = browser.Page(self.call, self.save(self.recording))
        markup = json.dumps("<b onclick='window.hasRun = true'>x</b>")
        page.evaluate(f"document.querySelector('h1').innerHTML = {markup}")
        page.do("click", "h1 b")
        self.assertIsNone(page.evaluate("window.hasRun"))
