"""Calls in progress, and the options that choose among calls: -Z, -P, --min, -c and -e."""

import os
import re
import socket
from pathlib import Path
from subprocess import PIPE

import harness
import servers
from flow_trace import FLOW, FlowTestCase, await_call, tell

ORDER = harness.workload("flow_order")
PYTHON = ["/usr/bin/python3", "-Sc"]
PAUSE = "import os, sys\nprint(flush=True)\nsys.stdin.read(1)\n"


class InProgress(FlowTestCase):
    def setUp(self):
        super().setUp()
        self.target = self.start(["cat"], stdin=PIPE, stdout=PIPE)
        await_call(self.target.pid, "read", fd=0)

    def test_a_stuck_call_shows_at_the_start_and_the_end(self):
        for words in ([], ["--min", "10ms"], ["-P", "pipe:*"]):
            trace = self.trace(*words, "-d", "50ms", "-p", self.target.pid)
            first, last = trace.events
            for call in (first, last):
                self.assertEqual((call["type"], call["name"]), ("in_call", "read"))
                self.assertEqual((call["comm"], call["tid"]), ("cat", self.target.pid))
                self.assertRegex(call["args"], r"^0<pipe:\[\d+\]>, \d+$")
            self.assertGreaterEqual(last["at_least_ns"], 50e6)
            self.assertEqual(trace.summary["events"], 0)

    def test_arguments_in_memory_are_decoded(self):
        os.mkfifo(self.folder / "fifo")
        target = self.start(["cat", "fifo"], cwd=self.folder)
        await_call(target.pid, "openat")
        text = harness.run([FLOW, "-d", "1ms", "-p", target.pid]).stdout
        self.assertIn('.. openat(AT_FDCWD, "fifo", O_RDONLY) (already in progress)', text)

    def test_the_table_has_lower_bounds(self):
        words = ["-c", "-d", "50ms", "-p", self.target.pid]
        self.assertRegex(harness.run([FLOW, *words]).stdout, r"\n +1 +0( +>\d\S* m?s){5}  read\n")
        tracer = self.attach("-c", "-e", "read", "-p", self.target.pid)
        tell(self.target)
        self.target.stdout.read(1)
        await_call(self.target.pid, "read", fd=0)
        tracer.terminate()
        tracer.wait()
        row, _ = harness.json_lines(self.output.read_text())
        self.assertEqual((row["count"], row["partial"], row["lower_bound"]), (2, 2, True))
        self.assertGreater(row["p50_ns"], 0)


class Listing(FlowTestCase):
    def listing(self, *words, **options):
        return harness.run([FLOW, "-o", "/dev/stderr", *words], **options).stderr

    def test_an_exit_that_fails_repeats_its_path(self):
        text = self.listing("-e", "openat", "--", "cat", "/no/file", status=1)
        self.assertIn('<- openat(AT_FDCWD, "/no/file", O_RDONLY) = -1 ENOENT', text)

    def test_a_thread_is_named_at_first_and_when_renamed(self):
        text = self.listing("--", harness.workload("flow_waits"), "mutex")
        names = re.findall(r'(\d+) +\*\* thread "(.*)"', text)
        self.assertEqual([name for _, name in names], ["flow_waits", "flusher"])
        self.assertEqual(names[0][0], names[1][0])

    def test_a_connected_unix_socket_shows_its_path(self):
        path = str(self.folder / "server.sock")
        server = self.enterContext(socket.socket(socket.AF_UNIX))
        server.bind(path)
        server.listen()
        code = f"import socket\ns = socket.socket(1)\ns.connect({path!r})\ns.send(b'x')"
        send = self.trace("-P", "*.sock", "--", *PYTHON, code).one("exit", name="sendto")
        self.assertRegex(send["args"], rf"^3<UNIX.*{path}")

    def test_near_relatives_are_named_when_nothing_matched(self):
        self.assertRegex(self.listing("-e", "openat2", "--", "true"), r"try -e \S*openat\b")
        self.assertNotIn("try -e", self.listing("-e", "openat", "--", "true"))


class Filters(FlowTestCase):
    def test_a_missing_configuration_file(self):
        argv = [harness.need_program("nginx"), "-t", "-e", "stderr", "-c", "/no/site.conf"]
        (exit,) = self.trace("-Z", "-P", "*.conf", "--", *argv, status=1).of("exit", ret=-2)
        self.assertEqual((exit["path"], exit["errno"]), ("/no/site.conf", "ENOENT"))

    def test_paths_by_name_and_by_descriptor(self):
        code = (
            "import os\nfd = os.open('a.db', os.O_RDWR | os.O_CREAT)\nos.write(fd, b'x')\n"
            "os.close(fd)\nos.stat('/etc/passwd')\nos.rename('a.db', 'b')\nos.rename('b', 'c.db')"
        )
        for glob, names in {
            "*.db": "openat write close rename rename",
            f"{self.folder}/*": "openat write close",
            "passwd": "newfstatat",
        }.items():
            for stacks in ([], ["-k"]):
                exits = self.trace("-P", glob, *stacks, "--", *PYTHON, code).of("exit")
                shown = " ".join(exit["name"] for exit in exits if exit["kind"] == "syscall")
                self.assertIn(names, shown.replace("renameat", "rename"))
                self.assertNotIn("mmap", shown)
                self.assertEqual({"stack" in e for e in exits if "device" not in e}, {bool(stacks)})

    def test_a_deferred_close_keeps_its_name(self):
        code = "import os\nos.close(os.open('/etc/passwd', 0))"
        trace = self.trace("--min", "1ns", "-e", "close", "--", *PYTHON, code)
        self.assertEqual(trace.of("exit")[-1]["path"], "/etc/passwd")

    def test_late_entries_are_put_back_in_order(self):
        trace = self.trace("--min", "1ns", "-e", "lseek", "--", ORDER, "hop", 4, 2000, 50)
        self.assertEqual(list(trace.marks().values()), [list(range(2000))] * 4)
        for tid in trace.marks():
            self.assertEqual(trace.outline(tid=tid), " ".join(["lseek()"] * 2000))


class Threads(FlowTestCase):
    def test_a_flood_is_formatted_on_several_and_keeps_its_order(self):
        trace = self.trace("--threads", 4, "-e", "lseek", "--", ORDER, "hop", 3, 8000, 500)
        self.assertEqual(list(trace.marks().values()), [list(range(8000))] * 3)

    def test_a_full_disk_is_reported(self):
        argv = [FLOW, "--threads", 3, "-o", self.folder / "out", "--", ORDER, "hop", 1, 50_000, 0]
        done = harness.run(["prlimit", f"--fsize={1 << 20}", *argv], status=1)
        self.assertIn("cannot write", done.stderr)


class DecidedInTheKernel(FlowTestCase):
    """The reader is stopped and the rings are tiny, so whatever is sent is lost."""

    def run_blind(self, *words):
        code = "fd = os.open('/dev/null', 0)\nfor _ in range(50_000): os.lseek(fd, 0, 0)"
        target = self.start([*PYTHON, f"{PAUSE}{code}\nos._exit(0)"], stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        tracer = self.attach(*words, "-e", "lseek", "--buffer", "16K", "-p", target.pid)
        with self.stopped(tracer):
            target.communicate(b"x")
        self.assertEqual(tracer.wait(harness.TIMEOUT), 0)
        *rows, summary = harness.json_lines(self.output.read_text())
        self.assertEqual((summary["events"], summary["lost"]), (100_000, 0))
        return rows

    def test_fast_calls_and_successes_are_only_counted(self):
        self.run_blind("--min", "10s")
        self.run_blind("-Z")

    def test_a_table_is_summed_there(self):
        (row,) = self.run_blind("-c")
        self.assertEqual((row["count"], row["errors"]), (50_000, 0))
        self.assertTrue(0 < row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] < row["total_ns"])

    def test_counts_agree_with_redis_own(self):
        server = self.enterContext(servers.redis())
        tracer = self.attach("-c", "-e", "write", "-p", server.pid)
        harness.run(server.client("-r", 2000, "ping"))
        tracer.terminate()
        tracer.wait()
        self.assertEqual(harness.json_lines(self.output.read_text())[0]["count"], 2000)


class Processes(FlowTestCase):
    def table(self, *words):
        argv = [FLOW, "--json", "-c", "--by", "process", *words]
        return harness.json_lines(harness.run(argv).stdout)[:-1]

    def test_children_from_before_the_trace(self):
        shell = self.start(["sh", "-c", "head -c1; exit 3"], stdin=PIPE, stdout=PIPE)
        children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
        harness.wait_until(children.read_text, "the child")
        await_call(int(children.read_text()), "read", fd=0)
        running = self.table("-d", "10ms", "-p", shell.pid)
        tracer = self.attach("-c", "--by", "process", "-p", shell.pid)
        with self.stopped(tracer):
            shell.communicate(b"x")
        tracer.wait()
        for rows in (running, harness.json_lines(self.output.read_text())[:-1]):
            self.assertEqual(
                {row["cmdline"]: row["parent"] for row in rows},
                {"sh -c head -c1; exit 3": os.getpid(), "head -c1": shell.pid},
            )

    def test_an_io_wait_after_the_exit_leaves_no_running_row(self):
        """Its last close frees a deleted file, whose pages are still being written."""
        mount, _ = self.enterContext(harness.loop_disk(128))
        code = (
            f"import ctypes, os\nfd = os.open('{mount}/a', os.O_WRONLY | os.O_CREAT)\n"
            f"os.write(fd, bytes(32 << 20))\nos.unlink('{mount}/a')\n"
            "zero = ctypes.c_long(0)\nctypes.CDLL(None).sync_file_range(fd, zero, zero, 2)\n"
            "os._exit(0)"
        )
        rows = self.table("--", "sh", "-c", '"$@"; exit 0', "sh", *PYTHON, code)
        self.assertEqual([row.get("status") for row in rows], [0, 0])
