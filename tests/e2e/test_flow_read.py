"""--read: a saved trace is rendered as a live one is, and a damaged one as far as it goes."""

import gzip
import json
import os
from subprocess import PIPE

import harness
from flow_trace import FIXTURES, FLOW, FlowTestCase, Trace, await_call

RELEASED = FIXTURES / "released.json"
FUNCTIONS = harness.workload("flow_functions-gcc-O2")


def read(path, *words, **options):
    return harness.run([FLOW, "--read", path, *words], **options)


class Released(harness.TestCase):
    """The fixture was saved by version 0.1.0, in the time zone +05:30."""

    def trace(self, *words):
        return Trace(read(RELEASED, "--json", *words).stdout)

    def variant(self, data, *words, **options):
        (self.folder / "saved").write_bytes(data)
        return read(self.folder / "saved", *words, **options)

    def test_every_field_comes_back(self):
        saved, shown = Trace(RELEASED.read_text()), self.trace()
        self.assertEqual(shown.events, saved.events)
        self.assertEqual(shown.summary, saved.summary)

    def test_the_listing_has_the_traced_machines_time(self):
        text = read(RELEASED, env={**os.environ, "TZ": "UTC"}).stdout
        self.assertIn(self.trace().events[0]["time"][11:26], text.splitlines()[1])
        self.assertRegex(text, r"flow_functions.c +-> fn_outer\n.*    -> fn_middle\n")
        self.assertIn("killed by SIGTERM", text)

    def test_filters(self):
        missing = self.trace("-Z", "-P", "*.conf").calls
        self.assertEqual([(c["type"], c["path"]) for c in missing], [("exit", "/no/app.conf")])
        slow = self.trace("--min", "50ms", "-e", "!fsync,!block,!execve")
        self.assertIn("clock_nanosleep()", slow.outline())
        self.assertGreaterEqual(min(exit["duration_ns"] for exit in slow.of("exit")), 50e6)
        self.assertEqual(self.trace("-e", "none", "-f", "*_leaf").outline(), "fn_leaf() fn_leaf()")

    def test_a_process_with_and_without_its_children(self):
        whole = self.trace()
        shell = whole.events[0]["pid"]
        self.assertEqual(self.trace("-p", shell).events, whole.events)
        self.assertEqual(
            self.trace("-p", shell, "--no-children").events,
            [event for event in whole.events if event["pid"] == shell],
        )
        self.assertIn("no process with that PID", read(RELEASED, "-p", 1).stderr)

    def test_tables(self):
        pid = self.trace().one("enter", name="fn_outer")["pid"]
        rows = harness.json_lines(read(RELEASED, "-c", "--json", "-p", pid).stdout)[:-1]
        rows = {row["name"]: row for row in rows}
        self.assertEqual([rows[name]["count"] for name in ("fn_outer", "fn_leaf")], [1, 2])
        inner = ("fn_outer", "fn_middle", "fn_leaf", "lseek")
        self.assertEqual(sum(rows[name]["self_ns"] for name in inner), rows["fn_outer"]["total_ns"])
        shell, *children, _ = harness.json_lines(
            read(RELEASED, "-c", "--by", "process", "--json").stdout
        )
        self.assertEqual([child["parent"] for child in children], [shell["pid"]] * 4)
        self.assertEqual((shell["status"], shell["cpu_ns"]), (143, None))

    def test_a_syscall_and_a_request_of_one_name_have_a_row_each(self):
        rows = harness.json_lines(read(RELEASED, "-c", "--json").stdout)[:-1]
        counts = {row["kind"]: row["count"] for row in rows if row["name"] == "write"}
        writes = [exit["kind"] for exit in self.trace().of("exit", name="write")]
        self.assertEqual(counts, {kind: writes.count(kind) for kind in ("syscall", "block")})

    def test_trace_events(self):
        events = json.loads(read(RELEASED, "--format", "chrome").stdout)["traceEvents"]
        calls = [event for event in events if event["ph"] in "Xe"]
        self.assertEqual(len(calls), len(self.trace().of("enter")))

    def test_however_it_was_saved(self):
        data, clean = RELEASED.read_bytes(), read(RELEASED)
        for name, variant in {
            "gzip": gzip.compress(data),
            "windows": b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
            "utf-16": data.decode().encode("utf-16"),
            "no last newline": data.rstrip(),
        }.items():
            with self.subTest(name):
                done = self.variant(variant)
                self.assertEqual((done.stdout, done.stderr), (clean.stdout, clean.stderr))
        self.assertEqual(read("-", input=data.decode()).stdout, clean.stdout)

    def test_a_cut_off_last_line(self):
        lines = RELEASED.read_bytes().splitlines(keepends=True)
        done = self.variant(b"".join(lines[:20]) + lines[20][:50], "--json")
        self.assertEqual(Trace(done.stdout).events, self.trace().events[:20])
        self.assertIn("cut off in line 21", done.stderr)
        self.assertIn("no closing summary", self.variant(b"".join(lines[:20])).stderr)

    def test_the_commands_own_output_in_between(self):
        lines = RELEASED.read_bytes().splitlines(keepends=True)
        lines[5:5] = [b"hello\n", b"[" * 100_000 + b"\n", b"no newline"]
        done = self.variant(b"".join(lines))
        self.assertEqual(done.stdout, read(RELEASED).stdout)
        self.assertIn("skipped 2 lines that flow did not write whole, first line 6", done.stderr)

    def test_texts_stay_text(self):
        evil = "\x1b[2J\n"
        waker = {"kind": "thread", "comm": evil, "in": evil, "stack": [evil]}
        fields = dict.fromkeys(("name", "args", "result", "comm", "file"), evil)
        exit = {"type": "exit", "kind": "syscall", "mono_ns": 5, "ret": -1, "stack": [evil]}
        exit |= {**fields, "woken_by": {**waker, "woken_by": waker}, "why": {}, "depth": 2**31}
        usdt = {"type": "usdt", "mono_ns": 6, **fields}
        lines = [exit, usdt, {**exit, "kind": "function"}, {**exit, "name": "read"}]
        data = "\n".join(map(json.dumps, lines)).encode()
        for words in ([], ["-c", "--why"], ["--json"], ["--format", "chrome"]):
            self.assertNotIn("\x1b", self.variant(data, *words).stdout)

    def test_what_is_not_a_trace(self):
        output = self.folder / "earlier"
        output.write_text("kept")
        for data, words in {
            b"": "has no events",
            b"C  TIME  TID\n": "has no events",
            b"\x7fELF\0\0\0": "is not text",
            b'{"type":"call","name":"read"}\n': "a table that -c made",
        }.items():
            self.assertIn(words, self.variant(data, "-o", output, status=1).stderr)
        self.assertIn("both read and written", read(output, "-o", output, status=1).stderr)
        self.assertEqual(output.read_text(), "kept")
        self.assertIn("No such file", read(self.folder / "none", status=1).stderr)
        self.assertIn("for a live trace", read(RELEASED, "--", "true", status=2).stderr)
        self.assertIn("saved without --why", read(RELEASED, "--why").stderr)


class RoundTrip(FlowTestCase):
    def assertSame(self, *words):
        self.trace(*words)
        path = self.folder / "trace.json"
        self.assertEqual(read(path, "--json").stdout, path.read_text())

    def test_functions_that_unwind_and_their_arguments(self):
        self.assertSame("-f", "fn_*", "--args", "--", FUNCTIONS, "longjmp", 3)

    def test_wakers_and_stacks(self):
        self.assertSame("--why", "--min", "1ms", "--", harness.workload("flow_waits"), "mutex")
        table = read(self.folder / "trace.json", "-c", "--why").stdout
        self.assertRegex(table, r"WAITS\n(.*\n)*.*reserve_stock.*\n +woken by  \d+ flusher")

    def test_calls_in_progress(self):
        target = self.start(["cat"], stdin=PIPE)
        await_call(target.pid, "read", fd=0)
        self.assertSame("-d", "20ms", "-p", target.pid)

    def test_without_root(self):
        drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        with open(FLOW, "rb") as program:
            argv = [*drop, f"/proc/self/fd/{program.fileno()}", "--read", "-"]
            done = harness.run(argv, input=RELEASED.read_text(), pass_fds=[program.fileno()])
        self.assertEqual(done.stdout, read(RELEASED).stdout)
