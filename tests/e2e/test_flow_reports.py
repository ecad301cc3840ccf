"""The text listing, --min, -c and the Trace Event format."""

import json
import os
import pty
import re
import time
from subprocess import PIPE

import harness
from flow_trace import FLOW, FlowTestCase

CALLS = harness.workload("flow_calls")
FUNCTIONS = harness.workload("flow_functions-gcc-O2")
SLEEPER = "def fast(): pass\ndef nap(): time.sleep(.3)\ndef job(): fast(); nap(); fast()\njob()"


def python(code):
    return [harness.need_program("/usr/bin/python3.11"), "-Sc", f"import time\n{code}"]


class Text(FlowTestCase):
    def listing(self, *words):
        path = self.folder / "listing"
        harness.run([FLOW, "-o", path, "-e", "lseek", *words, "--", FUNCTIONS, "plain", 6])
        return path.read_text().splitlines()

    def test_columns_and_indentation(self):
        heading, *lines = self.listing("-f", "fn_outer", "-f", "fn_middle")
        self.assertEqual(heading.split(), ["C", "TIME", "TID", "DURATION", "FILE", "CALL"])
        self.assertEqual(
            [line[heading.index("CALL"):] for line in lines[1:-1]],
            [
                "-> fn_outer",
                "  -> fn_middle",
                "    -> lseek(-1, 6, SEEK_SET)",
                "    <- lseek = -1 EBADF (Bad file descriptor)",
                "  <- fn_middle",
                "<- fn_outer",
            ],
        )
        self.assertRegex(
            lines[-2], r"^ *\d+  \d\d:\d\d:\d\d\.\d{6} +\d+ +\d+\.\d [mu]s  flow_functions.c "
        )

    def test_time_styles(self):
        def times(style):
            return [float(line.split()[1]) for line in self.listing("--time", style)[1:]]

        self.assertEqual(times("relative")[0], 0)
        deltas = times("delta")
        self.assertLess(deltas[2], deltas[1] + deltas[3])
        before = time.monotonic()
        self.assertTrue(before < times("mono")[0] < time.monotonic())

    def test_colour_only_on_a_terminal_and_not_with_no_color(self):
        for no_colour, is_coloured in (("", True), ("1", False)):
            ours, theirs = pty.openpty()
            environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
            harness.run([FLOW, "-e", "none", "--", "true"], stdout=theirs, env=environment)
            self.assertEqual(b"\x1b[" in os.read(ours, 4096), is_coloured)
            os.close(ours)
            os.close(theirs)


class Reports(FlowTestCase):
    def table(self, *words):
        path = self.folder / "table"
        harness.run([FLOW, "--json", "-c", "-o", path, *words], cwd=self.folder)
        *rows, summary = harness.json_lines(path.read_text())
        self.assertEqual((summary["type"], summary["lost"]), ("summary", 0))
        return rows

    def test_min_keeps_slow_calls_and_their_callers(self):
        trace = self.trace("--min", "250ms", "--lang", "python", "--", *python(SLEEPER))
        self.assertIn(
            "<module>( job( nap( clock_nanosleep() ) ) )", trace.outline(tid=trace.events[0]["tid"])
        )
        self.assertGreaterEqual(min(exit["duration_ns"] for exit in trace.of("exit")), 250e6)

    def test_min_shows_a_call_that_is_still_stuck(self):
        target = self.start(["sh", "-c", "read a; read b"], stdin=PIPE)
        self.attach("--min", "50ms", "-e", "read", "-p", target.pid)
        target.stdin.write(b"\n")
        target.stdin.flush()
        harness.wait_until(lambda: '"enter"' in self.output.read_text(), "the entry")

    def test_table_of_calls(self):
        rows = self.table("-f", "fn_*", "-e", "lseek", "--", FUNCTIONS, "many-times", 100)
        rows = {row["name"]: row for row in rows}
        self.assertEqual(
            {name: (row["count"], row["errors"]) for name, row in rows.items()},
            {"fn_outer": (100, 0), "fn_middle": (100, 0), "fn_leaf": (200, 0), "lseek": (100, 100)},
        )
        self.assertEqual(sum(row["self_ns"] for row in rows.values()), rows["fn_outer"]["total_ns"])
        for row in rows.values():
            self.assertTrue(0 < row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["total_ns"])

    def test_recursion_is_counted_once_in_the_total(self):
        (row,) = self.table("-f", "fn_*", "-e", "none", "--", FUNCTIONS, "recursion", 50)
        self.assertEqual((row["count"], row["total_ns"]), (50, row["max_ns"]))

    def test_table_of_processes(self):
        mount, _ = self.enterContext(harness.loop_disk(64))
        spin = "import time\nwhile time.process_time() < .2: pass"
        write = f"dd if=/dev/zero of={mount}/a bs=64k count=200 oflag=direct"
        rows = self.table(
            "--by",
            "process",
            "--",
            "sh",
            "-c",
            f'sleep .3; "$@"; {write}; exit 0',
            "sh",
            *python(spin),
        )
        self.assertEqual(
            [row["wall_ns"] for row in rows], sorted((row["wall_ns"] for row in rows), reverse=True)
        )
        shell, spinner, sleeper, writer = (
            next(row for row in rows if re.match(start, row["cmdline"]))
            for start in ("sh ", "/usr/bin/python", "sleep .3", "dd ")
        )
        self.assertEqual({row["parent"] for row in (spinner, sleeper, writer)}, {shell["pid"]})
        self.assertTrue(sleeper["cpu_ns"] < 300e6 <= sleeper["wall_ns"])
        self.assertTrue(190e6 <= spinner["cpu_ns"] <= spinner["wall_ns"])
        self.assertTrue(0 < writer["io_wait_ns"] < writer["wall_ns"])
        self.assertLess(sleeper["time"], spinner["time"])

    def test_a_process_shorter_than_a_tick_has_its_cpu_time(self):
        rows = self.table("--by", "process", "--", harness.workload("flow_order"), "forks", 50)
        self.assertEqual([row["cpu_ns"] > 0 for row in rows], [True] * 51)

    def test_text_tables(self):
        calls = harness.run([FLOW, "-c", "-e", "lseek", "--", FUNCTIONS, "many-times", 7]).stdout
        self.assertRegex(
            calls, r"COUNT +ERRORS +TOTAL +SELF +P50 +P99 +MAX +CALL\n +7 +7 .* lseek\n"
        )
        processes = harness.run([FLOW, "-c", "--by", "process", "--", "false"], status=1).stdout
        self.assertRegex(processes, r"I/O WAIT +STATUS +COMMAND\n.* 1  false\n")

    def test_trace_events_load_in_speedscope(self):
        path = self.folder / "trace.json"
        harness.run(
            [FLOW, "--format", "chrome", "-o", path, "-f", "fn_*", "--", FUNCTIONS, "plain", 6]
        )
        self.assertEqual(json.loads(path.read_text())["otherData"]["lost"], 0)
        page = harness.ROOT / "tests/node_modules/speedscope/dist/release/index.html"
        if not page.exists():
            harness.cannot_run("speedscope is not installed; run `npm ci` in tests")
        script = harness.ROOT / "tests/e2e/recorder_speedscope.mjs"
        node, chromium = map(harness.need_program, ("node", "chromium"))
        (stacks,) = json.loads(harness.run([node, script, chromium, page, path]).stdout)
        calls = {";".join(re.findall(r"(?:^|;)(\w+)", stack)) for stack in stacks}
        self.assertLessEqual({"fn_outer;fn_middle;lseek", "fn_outer;fn_leaf", "execve"}, calls)
