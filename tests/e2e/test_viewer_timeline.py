"""Disks, memory, requests and other tools' files in Chromium, served and saved."""

from viewer_cases import HOSTILE, MIB, SHOP, BrowserTestCase, add_run, at, write_night


class EitherPage:
    def night(self, *parts):
        write_night(self.folder / "night.db", *parts)
        return self.open(self.publish(self.folder / "night.db"))

    def test_the_disk_strip_leads_to_the_writer_and_a_click_narrows_everything(self):
        page = self.night()
        busy, quiet = page.spot("disk", at(15.5), 20), page.spot("disk", at(30.5), 20)
        self.assertEqual([page.colour(busy)], page.themed("written"))
        self.assertEqual([page.colour(quiet)], page.themed("idle"))
        self.assertIn("200 MiB written, 200 MiB/s 1 MiB read", page.tip(busy))

        page.stroke(page.spot("disk", at(10.5), 20), page.spot("disk", at(19.5), 20))
        self.assertIn("12:00:10 – 12:00:20", page.text("#summary"))
        self.assertCountEqual(page.rows("#processes")[1:], [
            ["2 s", "5 s", "10 MiB", "0", "0", "shop 100 shop.service shop --serve"],
            ["0", "0", "0", "0", "+100 MiB", "leak 400 leak.service leak --serve"],
        ])
        self.assertEqual(
            page.rows("#processes")[0],
            ["1 s", "0", "0", "1.95 GiB", "0", "fio 300 4f1c9e0b7a23 fio --serve"],
        )
        page.do("click", "#processes [data-key='sort stall']")
        page.do("click", "#processes tbody td")
        self.assertEqual(len(page.rows("#processes")), 1)
        self.assertIn(" 2 s on CPU", page.text("#summary"))
        self.assertIn("0 B written", page.tip(busy))
        self.assertIn("100 MiB resident", page.tip(page.spot("memory", at(30.5), 20)))
        self.assertIsNone(page.tip(page.dot(at(50), 200)))

    def test_the_memory_strip_leads_to_the_leak_and_marks_its_kill(self):
        page = self.night()
        self.assertIn("420 MiB resident Up by 10 MiB", page.tip(page.spot("memory", at(30.5), 20)))
        kill = "Out of memory at 12:00:40: leak (400) was killed, holding 410 MiB"
        self.assertEqual([page.colour(page.spot("memory", at(40.5), 20))], page.themed("alarm"))
        self.assertIn(kill, page.tip(page.spot("memory", at(40.5), 20)))
        self.assertIn(kill, page.text("#summary"))
        page.stroke(page.spot("memory", at(20.5), 20), page.spot("memory", at(39.5), 20))
        self.assertNotIn(kill, page.text("#summary"))
        self.assertEqual(
            page.rows("#processes")[0][4:], ["+200 MiB", "leak 400 leak.service leak --serve"]
        )

    def test_from_a_dot_to_its_explanation_and_its_own_graph(self):
        page = self.night()
        checkout, failed = page.dot(at(12), 450), page.dot(at(15), 2000)
        self.assertEqual([page.colour(checkout)], page.themed("dot"))
        self.assertEqual([page.colour(failed)], page.themed("alarm"))
        page.do("mouse.click", *checkout)
        for text in (
            "450 ms GET /checkout → 200",
            "shop (100), thread 100 · from 10.0.0.7:51234",
            "150 ms on CPU 300 ms asleep",
            "300 ms postgres UPDATE stock SET n = ? → OK at 10.0.0.9:5432",
            "150 ms on CPU in serve (shop.src:7) › check_coupon (shop.src:7)",
            "woken by the network",
        ):
            self.assertIn(text, page.text("#explanation"))
        page.do("reload")
        page.do("click", "#tab-functions")
        self.assertEqual(page.rows()[:2], [
            ["66.67%", "66.67%", "recv"], ["33.33%", "100.00%", "check_coupon (shop.src:7)"],
        ])
        self.assertIn("on CPU Total 33.33% (150 ms)", page.tip(page.frame(1, 0.1)))
        page.press("Escape")
        self.assertFalse(self.call("isVisible", "#explanation"))
        self.assertEqual(page.rows()[0][0], "92.31%")

    def test_dragging_over_dots_lists_them(self):
        page = self.night()
        page.stroke(page.dot(at(5), 2200), page.dot(at(55), 300))
        self.assertEqual(page.rows("#slow"), [
            ["2 s", "12:00:15.0", "500", f"GET /{HOSTILE}"],
            ["450 ms", "12:00:12.0", "200", "GET /checkout"],
        ])
        page.stroke(page.dot(at(14), 1000), page.dot(at(30), 1000))
        self.assertEqual([row[0] for row in page.rows("#slow")], ["2 s", "110 ms"])
        page.do("click", "#slow tbody button")
        self.assertEqual(page.text("#explanation").count(HOSTILE), 4)
        self.assertEqual(page.evaluate("document.images.length"), 0)

        page.do("click", "#clear")
        page.do("click", "#tab-labels")
        count, errors, *_, label = page.rows("#labels")[0]
        self.assertEqual((count, errors, label), ("1", "1", f"GET /{HOSTILE}"))

    def test_a_storm_of_requests_is_thinned_and_says_so(self):
        path = self.folder / "storm.db"
        storm = [("request", 1 + i / 1000, SHOP, "GET /", "200", 900, 0, "") for i in range(4000)]
        lone = ("request", 50, SHOP, "GET /lone", "200", 100, 0, "")
        add_run(path, 100, 0, 60, [*storm, lone], "requests")
        page = self.open(self.publish(path))
        self.assertRegex(page.text("[data-lane=requests]"), "3,000 of 4,001|1,000 saved")
        self.assertIn("GET /lone", page.tip(page.dot(at(50), 100)))

    def test_native_frames_can_be_left_out_of_scripts(self):
        path = self.folder / "mixed.db"
        add_run(path, 100, 0, 1, [
            ("cpu", 0, 0.3, 10, SHOP, ["main", "python:outer", "call", "python:inner", "memcpy"]),
            ("cpu", 0.3, 0.6, 10, SHOP, ["main", "run", "python:outer", "python:inner", "k:fault"]),
            ("cpu", 0.6, 1, 10, SHOP, ["main", "run", "collect"]),
        ])
        page = self.open(self.publish(path))
        page.do("click", "#scripts")
        self.assertEqual(page.rows()[0], ["60.00%", "60.00%", "inner (shop.src:7)"])
        self.assertEqual(self.call("download", "#download").splitlines(), [
            "worker 1;main;run;collect 40", "worker 1;outer (shop.src:7);inner (shop.src:7) 60",
        ])

    def test_new_pages_are_in_bytes(self):
        page = self.night("faults")
        page.drag("faults", at(10), at(20))
        self.assertIn("100 MiB of new pages", page.text("#summary"))
        self.assertIn("session_new Total 100.00% (100 MiB)", page.tip(page.frame(3, 0.5)))
        page.do("click", "#compare")
        page.drag("faults", at(0), at(10))
        self.assertEqual(
            page.rows()[0], ["+9 MiB/s", "+9 MiB/s", "1 MiB/s", "10 MiB/s", "session_new"]
        )

    def test_perf_script_has_a_heat_map_from_its_first_sample(self):
        path = self.folder / "perf.txt"
        path.write_text("".join(
            f"my app  77 {5000.5 + i / 100:.6f}:   10000000 cpu-clock:\n"
            f"\t1f {'late' if i >= 600 else 'early'}+0x4 (/bin/app)\n\t2f main (/bin/app)\n\n"
            for i in range(1000)
        ))
        page = self.open(self.publish(path), timezoneId="Asia/Kolkata")
        page.drag("cpu", 5000, 9000)
        self.assertEqual(page.text("#summary"), "0:05 – 0:09 4 s on CPU, 400 samples")
        self.assertEqual(page.rows()[0], ["75.00%", "75.00%", "late"])
        page.do("click", "#tab-processes")
        self.assertEqual(page.rows("#processes"), [["100.00%", "my app 77"]])

    def test_a_folded_file_has_no_heat_map(self):
        (self.folder / "a.folded").write_text("main;parse 30\nmain;walk 10.5\n")
        page = self.open(self.publish(self.folder / "a.folded"))
        self.assertEqual(page.text("#summary"), "40.5 counts")
        self.assertEqual(page.rows()[0], ["74.07%", "74.07%", "parse"])
        for part in ("#timeline", "#tab-processes", "#process"):
            self.assertFalse(self.call("isVisible", part), part)


class ServedPage(EitherPage, BrowserTestCase):
    def publish(self, path):
        return self.serve(path)


class SavedPage(EitherPage, BrowserTestCase):
    def publish(self, path):
        return self.save(path)

    def test_the_lightest_of_many_writers_count_in_the_total_and_it_says_so(self):
        writers = [("usage", 0, 1, (pid, "dd", "/", "dd"), 0, MIB, 0, 0) for pid in range(1, 301)]
        add_run(self.folder / "many.db", 100, 0, 2, writers, "usage")
        page = self.open(self.save(self.folder / "many.db") + "#tab=processes")
        self.assertIn("300 MiB written", page.tip(page.spot("disk", at(0.5), 20)))
        self.assertIn("leaves out the lightest", page.text("#processes .foot"))
        page.enter("#process", "dd")
        self.assertIn("Disk (at least)", page.text("[data-lane=disk]"))

    def test_it_holds_only_the_processes_that_were_asked_for(self):
        write_night(self.folder / "night.db")
        self.save(self.folder / "night.db", "-p", "300")
        text = (self.folder / "page.html").read_text()
        self.assertIn("fio --serve", text)
        for other in ("shop --serve", "leak --serve", "GET /cart"):
            self.assertNotIn(other, text)
