"""Flame graphs: `--format svg`, and the red and blue one of `diff`."""

from xml.etree import ElementTree

import harness
from viewer_cases import HOSTILE, RUNTIMES, SHOP, STACKSAMPLE, BrowserTestCase, add_run, write_shop

SVG = "{http://www.w3.org/2000/svg}"


def frames_in(path):
    """Each frame's rectangle, by its tooltip."""
    groups = ElementTree.parse(path).findall(f"{SVG}g/{SVG}g")
    return {group.findtext(f"{SVG}title"): group.find(f"{SVG}rect").attrib for group in groups}


class FlameGraph(BrowserTestCase):
    def report(self, *options):
        write_shop(self.folder / "shop.db")
        path = self.folder / "graph.svg"
        harness.run([STACKSAMPLE, "report", self.folder / "shop.db", "-o", path, *options])
        return path

    def diff(self, before, after):
        paths = [self.folder / name for name in ("before.folded", "after.folded", "diff.svg")]
        paths[0].write_text(before)
        paths[1].write_text(after)
        harness.run([STACKSAMPLE, "diff", paths[0], paths[1], "-o", paths[2]])
        return paths[2]

    def search(self, text):
        self.call("answerPrompts", text)
        self.call("keyboard.press", "/")
        return self.call("textContent", "#matched")

    def test_frames_are_as_wide_as_their_share(self):
        frames = frames_in(self.report("--to", "2026-03-10T12:00:20Z"))
        self.assertEqual({title: (rect["x"], rect["width"]) for title, rect in frames.items()}, {
            "all (2500 samples, 100.00%)": ("10.00", "1180.00"),
            "worker 1 (2500 samples, 100.00%)": ("10.00", "1180.00"),
            "main (2500 samples, 100.00%)": ("10.00", "1180.00"),
            "cron (500 samples, 20.00%)": ("10.00", "236.00"),
            "parse (500 samples, 20.00%)": ("10.00", "236.00"),
            "handle (2000 samples, 80.00%)": ("246.00", "944.00"),
            "parse (2000 samples, 80.00%)": ("246.00", "944.00"),
        })

    def test_zooming_searching_and_names_that_stay_text(self):
        path = self.report("--to", "2026-03-10T12:01:00Z")
        self.assertIn(f"{HOSTILE} (500 samples, 8.93%)", frames_in(path))
        self.call("open", path.as_uri(), {})
        self.assertEqual(self.search("WALK"), "Matched: 8.93%")
        self.assertEqual(self.call("evaluate", "document.querySelectorAll('.lit').length"), 3)
        self.assertEqual(self.search("worker"), "Matched: 0.00%")

        def shown():
            labels = "document.querySelectorAll('#frames g:not(.hidden) text')"
            return self.call("evaluate", f"Array.from({labels}, (text) => text.textContent)")

        everything = shown()
        self.call("click", "#frames g:has(> text:text-is('backup'))")
        self.assertEqual(shown(), ["all", "backup", "main", HOSTILE, "[u8; 4] 2"])
        self.assertEqual(self.call("textContent", "#details"), "backup (600 samples, 10.71%)")
        self.call("click", "#reset")
        self.assertEqual(shown(), everything)
        self.assert_quiet(path.as_uri())

    def test_diff_is_red_and_blue_by_share(self):
        path = self.diff(
            "main;same 10\nmain;gone 10\nmain;less 20\n",
            "main;same 100\nmain;less 100\nmain;new 200\n",
        )
        frames = frames_in(path)

        def redness(title):
            fill = frames[title]["fill"]
            return int(fill[1:3], 16) - int(fill[5:7], 16)

        self.assertGreater(redness("new (0.00% to 50.00%)"), 100)
        self.assertLess(redness("less (50.00% to 25.00%)"), -50)
        self.assertLess(redness("gone (25.00% to 0.00%)"), redness("less (50.00% to 25.00%)"))
        self.assertEqual(redness("same (25.00% to 25.00%)"), 0)
        self.assertEqual(frames["gone (25.00% to 0.00%)"]["width"], "147.50")
        self.call("open", path.as_uri(), {})
        self.assertEqual(self.search("less"), "Matched: 50.00% to 25.00%")

    def test_diff_is_by_time_per_second_where_both_sides_have_a_duration(self):
        db, path = self.folder / "spike.db", self.folder / "diff.svg"
        add_run(db, 100, 0, 60, [
            ("cpu", 0, 50, 1000, SHOP, ["spin"]), ("cpu", 50, 60, 20, SHOP, ["spin"]),
        ])
        sides = [f"{db}@..2026-03-10T12:00:50Z", f"{db}@2026-03-10T12:00:50Z.."]
        harness.run([STACKSAMPLE, "diff", *sides, "-o", path])
        self.assertEqual(frames_in(path)["spin (1.00% to 50.00%)"]["fill"], "#f2695d")
        harness.run([STACKSAMPLE, "diff", *sides, "-o", path, "--compare", "share"])
        self.assertEqual(frames_in(path)["spin (100.00% to 100.00%)"]["fill"], "#e6e6e6")
        self.assertIn("from 1.00% to 50.00%", harness.run([STACKSAMPLE, "diff", *sides]).stderr)
        table = harness.run([STACKSAMPLE, "diff", *sides, "--compare", "rate"]).stdout
        self.assertRegex(table, r"\n +1.00% to 50.00% +\+49.00 .* spin\n")

    def test_each_runtime_has_its_colour_here_and_on_the_page(self):
        db, path = self.folder / "all.db", self.folder / "all.svg"
        frames = ["native", *(f"{runtime}:{runtime}" for runtime in RUNTIMES)]
        add_run(db, 100, 0, 1, [("cpu", 0, 1, 10, SHOP, frames)])
        harness.run([STACKSAMPLE, "report", db, "-o", path])
        fills = [rect["fill"] for rect in frames_in(path).values()]
        page = self.open(self.save(db))
        self.assertEqual(page.text("#kinds"), "native Java Python JavaScript Ruby PHP Perl")
        self.assertEqual(len({page.themed(f"frame-{name}")[0] for name in RUNTIMES}), 6)
        for depth, name in enumerate(["user", *RUNTIMES], start=2):
            for colour in (fills[depth], page.colour(page.frame(depth, 0.9))):
                for at in (1, 3, 5):
                    low, high = sorted(end[at:at + 2] for end in page.themed(f"frame-{name}"))
                    self.assertTrue(low <= colour[at:at + 2] <= high, (name, colour))

    def test_the_limit_on_frames_holds_for_deep_stacks(self):
        deep = "".join(f"{name};" * 200_000 + "leaf 1\n" for name in "abcde")
        path = self.diff(deep, deep)
        self.assertLessEqual(path.read_text().count("<g data-at"), 30_000)
        self.assertRegex(path.read_text(), r"stacks are cut above \d+ rows")

    def test_frames_too_narrow_to_draw_are_admitted(self):
        folded = "main;leaf 1000000\n" + "".join(f"main;leaf_{i} 1\n" for i in range(50_000))
        path = self.diff(folded, folded)
        self.assertEqual(len(frames_in(path)), 3)
        self.call("open", path.as_uri(), {})
        self.assertEqual(self.search("leaf"), "Matched: at least 95.24% to 95.24%")

    def test_a_tall_graph_opens_at_its_root(self):
        folded = "main 99\nmain" + 200 * ";recurse" + " 1\n"
        self.call("open", self.diff(folded, folded).as_uri(), {})
        box = "document.querySelector('#search').getBoundingClientRect()"
        self.assertTrue(self.call("evaluate", f"{box}.bottom <= innerHeight && scrollY > 0"))
