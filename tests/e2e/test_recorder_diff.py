"""`stacksample diff`, and folded files however they were saved."""

import gzip
import os
import resource
import xml.etree.ElementTree as ElementTree

import harness
from recorder_support import FIXTURE, stacksample

BEFORE = "app;main;parse 1905\napp;main;größe(int, char) 8000\napp;main;walk;walk;read_[k] 95\n"
AFTER = "app;main;parse 90.3\napp;main;größe(int, char) 909.7\n"
TABLE = """\
before: 10000 counts
after:  1000 counts

              SELF  CHANGE               TOTAL  CHANGE  FUNCTION
  80.00% to 90.97%  +10.97    80.00% to 90.97%  +10.97  größe(int, char)
   19.05% to 9.03%  -10.02     19.05% to 9.03%  -10.02  parse
    0.95% to 0.00%   -0.95      0.95% to 0.00%   -0.95  read_[k]
    0.00% to 0.00%    0.00      0.95% to 0.00%   -0.95  walk
    0.00% to 0.00%    0.00  100.00% to 100.00%    0.00  app
    0.00% to 0.00%    0.00  100.00% to 100.00%    0.00  main
"""
SAVED = {
    "plain": BEFORE.encode(),
    "CRLF": BEFORE.replace("\n", "\r\n").encode(),
    "CR": BEFORE.replace("\n", "\r").encode(),
    "byte-order mark": BEFORE.encode("utf-8-sig"),
    "UTF-16": BEFORE.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 past one block": (" " * 32760 + BEFORE).encode("utf-16-be"),
    "blank lines and comments": ("# made on day 3\n\n" + BEFORE.replace("\n", " \n\t\n")).encode(),
    "no last newline": BEFORE.strip().encode(),
    "tabs": BEFORE.replace(" 1905", "\t1905").replace(" 95", "   95").encode(),
    "decimals": BEFORE.replace("1905", "1905.00").replace("8000", "8e+03").encode(),
    "a stack twice": BEFORE.replace("1905", "1904.5\napp;main;parse .5\nidle 0").encode(),
    "gzip": gzip.compress(BEFORE.encode()),
    "gzips joined": b"".join(
        gzip.compress(f"{line}\r\n".encode("utf-8-sig")) for line in BEFORE.splitlines()
    ),
}


def cap_memory():
    if not os.environ.get("TRACEKIT_SANITIZE"):
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


class Diff(harness.TestCase):
    def diff(self, before, *arguments, **options):
        (self.folder / "before").write_bytes(before)
        (self.folder / "after").write_text(AFTER)
        return stacksample("diff", "before", "after", *arguments, cwd=self.folder, **options)

    def test_folded_files_however_they_were_saved(self):
        for name, data in SAVED.items():
            with self.subTest(name):
                done = self.diff(data)
                self.assertEqual((done.stdout, done.stderr), (TABLE, ""))
        piped = stacksample("diff", "-", self.folder / "after", input=BEFORE)
        self.assertEqual(piped.stdout, TABLE)

    def test_bad_files_name_the_cause(self):
        for data, text in [
            (b"a;b 1\r\n\r\na;b\r\n", "before, line 3: 'a;b' is not a count"),
            (b"a;b -4\n", "'-4' is not a count"),
            (b"a;b nan\n", "'nan' is not a count"),
            (b"a;b 1e999\n", "'1e999' is not a count"),
            (b"a;b 1,234\n", "could mean two things"),
            (b"12\n", "no stack"),
            (b"\n", "no samples"),
            (b"\x7fELF\x02\x01\x01\0\0\0", "not text"),
            (gzip.compress(BEFORE.encode())[:-9], "cut short"),
        ]:
            self.assertIn(text, self.diff(data, status=1).stderr)
        self.assertIn("only to recordings", self.diff(b"a 1", "-p", "1", status=2).stderr)

    def test_limits_under_a_cap_on_memory(self):
        endless_line = gzip.compress(b"x" * (1 << 20)) * 4096
        done = self.diff(endless_line, status=1, preexec_fn=cap_memory)
        self.assertIn("line 1: longer than the limit of 16 MiB", done.stderr)
        deep = self.diff(b"f;" * 1_000_000 + b"leaf 1\n", preexec_fn=cap_memory)
        self.assertRegex(deep.stdout, r"100.00% to 0.00% -100.00 .* leaf\n")

    def test_a_last_frame_that_is_a_space_is_a_frame(self):
        rows = self.diff(b"main;  3\nmain 1\n").stdout
        self.assertRegex(rows, r"\n +75.00% to 0.00% .*   \n")
        self.assertRegex(rows, r"\n +25.00% to 0.00% .*  main\n")

    def test_a_small_total_keeps_its_figures(self):
        self.assertIn("before: 0.003 counts\n", self.diff(b"a 0.001\nb 0.002\n").stdout)

    def test_the_graph(self):
        self.diff(BEFORE.encode(), "-o", "change.svg")
        text = "".join(ElementTree.parse(self.folder / "change.svg").getroot().itertext())
        self.assertIn("19.05% to 9.03%", text)

    def test_ranges(self):
        done = stacksample("diff", f"{FIXTURE}@..06:20", f"{FIXTURE}@2026-12-24 07:00..")
        self.assertRegex(done.stdout, r"\n +33.33% to 0.00% .* scan\n +50.00% to 25.00% .* parse")
        self.assertIn("@FROM..TO", stacksample("diff", FIXTURE, f"{FIXTURE}@5:00", status=2).stderr)

    def test_a_recording_does_not_differ_from_its_own_folded_file(self):
        folded = stacksample("report", FIXTURE).stdout
        rows = stacksample("diff", FIXTURE, "-", input=folded).stdout.splitlines()[4:]
        self.assertEqual(len(rows), 15)
        for row in rows:
            self.assertRegex(row, r"^ *(\S+) to \1 +0.00 +(\S+) to \2 +0.00 ")
