"""The test runner never calls a broken file a pass."""

import os
import sys
import textwrap

import harness

RUNNER = harness.ROOT / "tests/runner/main.py"
CMOCKA = """
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <cmocka.h>
static void good(void **state) {}
static void bad(void **state) { assert_int_equal(0x2a, 7); }
static void absent(void **state) { skip(); }
static void quits(void **state) { _exit(0); }
int main(void) {
    const struct CMUnitTest tests[] = {%s};
    return cmocka_run_group_tests(tests, NULL, NULL) + %d;
}
"""


class Runner(harness.TestCase):
    def run_files(self, *words, status=1, ci=""):
        argv = [sys.executable, "-B", RUNNER, *words]
        return harness.run(argv, status=status, env={**os.environ, "CI": ci}).stdout

    def module(self, body):
        path = self.folder / "test_sample.py"
        head = "import os, signal, unittest\nclass T(unittest.TestCase):\n"
        path.write_text(head + textwrap.indent(textwrap.dedent(body), "    "))
        return path

    def cmocka(self, *tests, extra_status=0):
        path = self.folder / "test_program"
        source = CMOCKA % (", ".join(f"cmocka_unit_test({name})" for name in tests), extra_status)
        compiler = harness.need_program("cc")
        harness.run([compiler, "-xc", "-", "-o", path, "-lcmocka"], input=source)
        return path

    def assertCounts(self, output, counts):
        self.assertEqual(output.splitlines()[-1], counts, output)

    def test_each_test_counts_once_and_failures_are_shown(self):
        output = self.run_files(self.module("""
            def test_good(self): pass
            def test_error(self): raise KeyError("the cause")
            def test_subtests(self):
                for number in range(3):
                    with self.subTest(number=number): self.assertFalse(number)
        """))
        self.assertCounts(output, "1 passed, 2 failed")
        for text in ("KeyError: 'the cause'", "(number=1)", "(number=2)"):
            self.assertIn(text, output)

    def test_skip_is_listed_and_fails_under_ci(self):
        path = self.module("def test_a(self): self.skipTest('no widget')")
        output = self.run_files(path, status=0)
        self.assertCounts(output, "0 passed, 0 failed, 1 skipped")
        self.assertIn("T.test_a: no widget", output)
        self.assertCounts(self.run_files(path, ci="true"), "0 passed, 1 failed")

    def test_file_that_does_not_run_to_its_end_fails(self):
        for body in (
            "pass",
            "import no_such_module",
            "syntax error",
            "def test_a(self): os._exit(0)",
            "def test_a(self): os.kill(os.getpid(), signal.SIGKILL)",
            "def setUpClass(): raise OSError\ndef test_a(self): pass",
        ):
            with self.subTest(body):
                self.assertCounts(self.run_files(self.module(body)), "0 passed, 1 failed")

    def test_hang_is_ended(self):
        output = self.run_files("--timeout=0.2", self.module("def test_a(self): signal.pause()"))
        self.assertCounts(output, "0 passed, 1 failed")
        self.assertIn("still running after 0.2 s", output)

    def test_sanitizer_report_fails_a_file_whose_tests_pass(self):
        output = self.run_files(self.module("""
            def test_a(self):
                with open(os.environ["ASAN_OPTIONS"].split("log_path=")[-1] + ".1", "w") as log:
                    log.write("heap-use-after-free")
        """))
        self.assertCounts(output, "1 passed, 1 failed")
        self.assertIn("heap-use-after-free", output)

    def test_cmocka_outcomes(self):
        output = self.run_files(self.cmocka("good", "bad", "absent"))
        self.assertCounts(output, "1 passed, 1 failed, 1 skipped")
        self.assertIn("0x2a != 0x7", output)

    def test_cmocka_program_that_ends_badly_fails(self):
        self.assertCounts(self.run_files(self.cmocka("good", "quits")), "1 passed, 1 failed")
        self.assertCounts(self.run_files(self.cmocka("good", extra_status=1)), "1 passed, 1 failed")
