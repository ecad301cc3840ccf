"""Each limit in flow(1), under a cap on the tool's memory and CPU time."""

import os

import harness
from flow_trace import FLOW, FlowTestCase

ORDER = harness.workload("flow_order")
FUNCTIONS = harness.workload("flow_functions-gcc-O2")
CAPPED = ["prlimit", "--cpu=120"]
if not os.environ.get("TRACEKIT_SANITIZE"):
    CAPPED.append(f"--data={96 << 20}:unlimited")
UNCAPPED = ["prlimit", "--data=unlimited"]


class Limits(FlowTestCase):
    def test_a_path_of_too_many_components(self):
        deep = self.folder.joinpath(*["d"] * 200)
        deep.mkdir(parents=True)
        (deep / "file").write_text("")
        trace = self.trace("-e", "read", "--", "cat", deep / "file", before=CAPPED)
        self.assertEqual(trace.of("enter")[-1]["path"], "..." + "/d" * 127 + "/file")

    def test_long_command_lines(self):
        words = ["w" * 300] * 1000
        script = 'exec /bin/true "$@"'
        trace = self.trace("-e", "execve", "--", "sh", "-c", script, "sh", *words, before=CAPPED)
        shown = trace.of("exit", path="/bin/true")[0]["args"]
        self.assertEqual(shown.count('"' + "w" * 256 + '"...'), 31)
        self.assertIn(", ...]", shown)
        line = trace.of("exec")[-1]
        self.assertEqual((len(" ".join(line["argv"])), line["truncated"]), (8192, True))

    def test_deep_recursion(self):
        argv = [FLOW, "-e", "none", "-f", "fn_*", "--", FUNCTIONS, "recursion", 5000]
        done = harness.run([*CAPPED, *argv])
        self.assertIn("[4999] <- fn_recurse", done.stdout)
        self.assertLess(max(map(len, done.stdout.splitlines())), 500)
        self.assertIn("10000 events, 0 lost", done.stderr)

    def test_too_many_functions_are_refused(self):
        source, program = self.folder / "many.s", self.folder / "many"
        text = ".globl {0}\n.type {0}, %function\n{0}: ret\n.size {0}, . - {0}\n"
        source.write_text("".join(map(text.format, ["main", *(f"f{i}" for i in range(50_001))])))
        harness.run([harness.need_program("gcc"), "-o", program, source])
        done = harness.run([*CAPPED, FLOW, "-f", "many:f*", "--", program], status=1)
        self.assertIn("more than 50000 functions", done.stderr)

    def test_10000_threads(self):
        harness.need_x86("too slow under emulation")
        argv = ["-e", "lseek", "--", *UNCAPPED, ORDER, "hop", 10_000, 2, 0]
        trace = self.trace(*argv, before=CAPPED)
        self.assertEqual(list(trace.marks().values()), [[0, 1]] * 10_000)

    def test_the_shortest_processes_are_folded(self):
        harness.need_x86("too slow under emulation")
        argv = [FLOW, "--json", "-c", "--by", "process", "--", ORDER, "forks", 10_100]
        *rows, folded, summary = harness.json_lines(harness.run([*CAPPED, *argv]).stdout)
        self.assertEqual((len(rows), folded["count"], summary["lost_other"]), (10_000, 101, 0))
