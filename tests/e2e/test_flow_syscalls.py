"""The decoding of syscalls, the lives of processes, and block requests."""

import os
import re
import signal
from pathlib import Path
from subprocess import PIPE
from unittest import mock

import harness
from flow_trace import FIXTURES, FLOW, FlowTestCase, tell

CALLS = harness.workload("flow_calls")


def between_marks(lines):
    marks = [at for at, line in enumerate(lines) if line.startswith("lseek(-1, ")]
    return lines[marks[0]:marks[1]]


def without_what_varies(line):
    line = re.sub(r"0x7?[0-9a-f]{11,}", "ADDRESS", line)
    line = re.sub(r"socket:\[\d+\]", "SOCKET", line)
    return re.sub(r"(getpid\(\) = |kill\()\d+", r"\1PID", line)


class Decoding(FlowTestCase):
    def test_the_same_calls_as_strace(self):
        path = self.folder / "strace"
        strace = [harness.need_program("strace"), "-y", "-s0", "-a0", "-e", "signal=none"]
        harness.run([*strace, "-o", path, CALLS, "everyday"], cwd=self.folder)
        # strace shows buffers and results among the arguments, and names the current directory.
        extras = r'""\.\.\., |\{st_mode.*\}, |(?<=AT_FDCWD)<[^>]*>|\(deleted\)'
        theirs = [re.sub(extras, "", line) for line in path.read_text().splitlines()]
        ours = [
            f"{exit['name']}({exit['args']}) = {exit.get('result', exit['ret'])}"
            for exit in self.trace("--", CALLS, "everyday").of("exit", kind="syscall")
        ]
        ours = [re.sub(r" \{st_mode.*|\(deleted\)", "", line) for line in ours]
        theirs, ours = ([*map(without_what_varies, between_marks(x))] for x in (theirs, ours))
        self.assertGreater(len(theirs), 30)
        self.assertEqual(ours, theirs)

    def test_classes_select_what_strace_selects(self):
        for name, scene in (("file", "everyday"), ("net", "sockets")):
            path = self.folder / "strace"
            strace = [harness.need_program("strace"), "-e", f"%{name}", "-o", path]
            harness.run([*strace, CALLS, scene], cwd=self.folder)
            ours = [call["name"] for call in self.trace("-e", name, "--", CALLS, scene).of("enter")]
            self.assertEqual(ours, re.findall(r"^(\w+)\(", path.read_text(), re.M))

    def test_exclusion(self):
        def names(selection):
            return {
                call["name"] for call in self.trace("-e", selection, "--", CALLS, "everyday").calls
            }

        self.assertEqual(names("io,!read,!pread64"), {"write", "pwrite64", "fsync", "fdatasync"})
        self.assertEqual(names("!close") & {"close", "openat"}, {"openat"})
        self.assertEqual(names("none"), set())

    def test_fields(self):
        trace = self.trace("--", CALLS, "everyday")
        path = str(self.folder / "dir/a.db")
        entry, exit = (trace.one(type, name="pread64", path=path) for type in ("enter", "exit"))
        self.assertEqual((entry["fd"], entry["args"]), (4, f"4<{path}>, 4096, 8192"))
        self.assertEqual((exit["ret"], exit["kind"], exit["depth"]), (100, "syscall", 0))
        self.assertEqual(trace.one("exit", name="openat", path=path)["ret"], 4)
        missing = trace.one("exit", path='missing "file"\n')
        self.assertEqual((missing["ret"], missing["errno"]), (-2, "ENOENT"))

    def test_sockets(self):
        trace = self.trace("--", CALLS, "sockets")
        server = f"127.0.0.1:{trace.done.stdout.strip()}"
        inet, local = trace.of("enter", name="connect")
        self.assertIn(f", {server}, 16", inet["args"])
        self.assertIn('"nobody.sock"', local["args"])
        self.assertRegex(trace.one("enter", name="writev")["args"], rf"<TCP:\[.*->{server}\]>, 1")

    def test_data_only_when_asked_for(self):
        self.trace("--", CALLS, "sockets")
        self.assertNotIn("hell", (self.folder / "trace.json").read_text())
        trace = self.trace("-s", "4", "--", CALLS, "sockets")
        self.assertIn('"hell"...', trace.one("enter", name="writev")["args"])
        trace = self.trace("-s", "1K", "--", CALLS, "sockets")
        self.assertEqual(trace.one("exit", name="recvfrom")["result"], r'6 "hello\n"')

    def test_a_path_in_a_page_not_yet_touched(self):
        trace = self.trace("--", CALLS, "untouched", "/etc/passwd")
        self.assertEqual(trace.one("exit", name="openat", path="/etc/passwd")["ret"], 4)

    def test_a_descriptor_that_is_reused_gets_each_new_name(self):
        for hidden in "", "bpf_rdonly_cast":
            with self.subTest(hidden), mock.patch.dict(os.environ, TRACEKIT_WITHOUT=hidden):
                trace = self.trace("-e", "pwrite64", "--", CALLS, "reopen", 500)
                paths = [call["path"] for call in trace.of("enter")]
                self.assertEqual(paths, [str(self.folder / f"file{i}") for i in range(500)])

    def test_a_file_that_is_renamed_between_two_writes_gets_its_new_name(self):
        script = "exec >old; echo; echo; mv old new; echo; echo"
        for hidden in "", "bpf_rdonly_cast":
            with self.subTest(hidden), mock.patch.dict(os.environ, TRACEKIT_WITHOUT=hidden):
                trace = self.trace("-e", "write", "--", "sh", "-c", script)
                names = [Path(call["path"]).name for call in trace.of("enter")]
                self.assertEqual(names, ["old", "old", "new", "new"])

    def test_long_and_hostile_paths(self):
        deep = self.folder.joinpath(*["d" * 200] * 15)
        deep.mkdir(parents=True)
        path = os.fsencode(deep) + b"/\x1b[31m\xff\n"
        Path(os.fsdecode(path)).write_text("")
        trace = self.trace("-e", "read", "--", "cat", path)
        self.assertEqual(trace.of("enter")[-1]["path"], f"{deep}/\x1b[31m\\xff\n")
        text = harness.run([FLOW, "--", "cat", path]).stdout
        self.assertIn(r"/\x1b[31m\xff\n>", text)
        self.assertNotIn("\x1b", text)

    def test_attaching_inside_a_call_with_a_file_already_open(self):
        target = self.start([CALLS, "hold", "/etc/passwd"], stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        status = Path(f"/proc/{target.pid}/status")
        harness.wait_until(lambda: "(sleeping)" in status.read_text(), "the read")
        tracer = self.attach("-p", target.pid)
        tell(target)
        target.communicate(b"x")
        first, second = self.finish(tracer).calls[:2]
        self.assertEqual(
            [first[key] for key in ("type", "name", "fd", "ret")], ["exit", "read", 0, 1]
        )
        self.assertNotIn("duration_ns", first)
        self.assertEqual(second["args"], "3</etc/passwd>, 5, 0")

    def test_a_32_bit_program_has_its_own_names(self):
        harness.need_x86()
        compiler = [harness.need_program("gcc"), "-m32", "-nostdlib", "-static"]
        harness.run([*compiler, "-o", self.folder / "i386", FIXTURES / "i386.S"])
        trace = self.trace("--", "./i386", status=5)
        entries = trace.of("enter", kind="syscall")
        self.assertEqual([call["name"] for call in entries], ["execve", "pread64", "open", "exit"])
        self.assertEqual(entries[1]["args"], f"0</dev/null>, 0, {2**32 + 2}")
        self.assertEqual(trace.one("exit", path="/no/such/file")["ret"], -2)


class Processes(FlowTestCase):
    def test_forks_execs_exits_and_signals(self):
        trace = self.trace("--", CALLS, "family", "two words")
        parent = trace.events[0]["pid"]
        first, second = (fork["child"] for fork in trace.of("fork", pid=parent))
        self.assertEqual(trace.one("exec", pid=first)["argv"], ["sh", "-c", "exit 7", "two words"])
        self.assertEqual(trace.one("exit", name="execve", pid=first)["path"], "/bin/sh")
        self.assertEqual(trace.one("process_exit", pid=first)["status"], 7)
        self.assertEqual(trace.one("signal", pid=second)["signal"], signal.SIGTERM)
        self.assertEqual(trace.one("process_exit", pid=second)["signal"], signal.SIGTERM)
        self.assertEqual(trace.of("signal", pid=parent)[0]["signal_name"], "SIGUSR1")
        self.assertEqual(trace.of("exit", began_earlier=True), [])


class Blocks(FlowTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.mount, cls.device = cls.enterClassContext(harness.loop_disk(64))
        cls.data = cls.mount / "data"
        cls.data.write_bytes(b"x" * (1 << 20))
        harness.run(["sync", cls.data])

    def trace(self, *words):
        """Some kernels withhold a completion now and then. flow must say so, and we try again."""
        for _ in range(5):
            trace = super().trace(*words)
            if not trace.summary["lost"]:
                return trace
        self.fail(f"every run lost events: {trace.summary}")

    def test_function_syscall_and_request_in_one_tree(self):
        trace = self.trace(
            "-f", "load_page", "-e", "pread64,block", "--", CALLS, "direct", self.data, 16
        )
        first = trace.of("enter", name="load_page")[0]
        trace.events = trace.events[trace.events.index(first):]
        self.assertEqual(trace.outline(), " ".join(["load_page( pread64( read() ) )"] * 16))
        requests = trace.of("exit", kind="block")
        self.assertEqual(
            {(r["device"], r["size_bytes"], r["ret"]) for r in requests}, {(self.device, 65536, 0)}
        )
        self.assertEqual(
            [r["sector"] - requests[0]["sector"] for r in requests], [*range(0, 2048, 128)]
        )

    def test_a_request_that_may_outlive_its_call_breaks_no_indentation(self):
        trace = self.trace("--", CALLS, "read-ahead", self.data)
        call = trace.one("exit", name="readahead")
        request = trace.of("exit", kind="block", device=self.device)[0]
        self.assertEqual(request["depth"], 1)
        self.assertEqual(request.get("outlived_call", False), request["mono_ns"] > call["mono_ns"])
        self.assertEqual({event["depth"] for event in trace.of("enter", kind="syscall")}, {0})

    def test_fsync_shows_the_journal_threads_requests(self):
        trace = self.trace("-e", "fsync,block", "--", CALLS, "sync", self.mount / "log")
        start, end = (trace.one(type, name="fsync")["mono_ns"] for type in ("enter", "exit"))
        inside = [r for r in trace.of("enter", kind="block") if start < r["mono_ns"] < end]
        self.assertEqual({(r["device"], r["depth"]) for r in inside}, {(self.device, 1)})
        issuers = {request.get("issuer") for request in inside if request["op"] == "write"}
        self.assertLessEqual({None, f"jbd2/{self.device}-8"}, issuers)
