"""Where names and lines come from: DWARF in each of its forms, and debuginfod."""

import contextlib
import ctypes
import fcntl
import http.server
import os
import re
import shutil
import socket
import struct
import subprocess
import threading
import time
import urllib.request

import harness
import servers
from flow_trace import FLOW
from stacks_support import STACKSAMPLE, StackTest, objcopy

SOURCE = harness.ROOT / "tests/fixtures/symbols/lines.c"
ROUNDS = 300_000_000


def place(comment):
    lines = SOURCE.read_text().splitlines()
    return f"(lines.c:{1 + next(i for i, line in enumerate(lines) if f'/* {comment} */' in line)})"


WITH_LINES = (
    f"main {place('calls outer')}",
    f"outer {place('calls inner')}",
    f"inner {place('spins')}_[i]",
)


class SymbolsTest(StackTest):
    def build(self, compiler, *flags, name="program"):
        argv = [harness.need_program(compiler), "-O2", "-g", *flags]
        harness.run([*argv, "-c", SOURCE, "-o", f"{name}.o"], cwd=self.folder)
        harness.run([*argv, f"{name}.o", "-o", name], cwd=self.folder)
        return self.folder / name

    def lines_of(self, program, **options):
        return self.sample([program, ROUNDS], ["--lines"], **options)


class Dwarf(SymbolsTest):
    def test_lines_in_every_form(self):
        for form in (
            ["clang"],
            ["gcc", "-gsplit-dwarf"],
            ["gcc", "-gsplit-dwarf", "-gdwarf-4"],
            ["clang", "-gsplit-dwarf"],
        ):
            with self.subTest(form):
                self.assert_reaches(self.lines_of(self.build(*form)), *WITH_LINES)

    def test_a_package_of_split_units(self):
        harness.need_x86("binutils has no dwp elsewhere")
        (self.folder / "first.c").write_text("int first(int another_name) { return another_name; }")
        flags = ["-gsplit-dwarf", "-gdwarf-4"]
        harness.run(["gcc", *flags, "-c", "first.c"], cwd=self.folder)
        program = self.build("gcc", *flags)
        argv = [harness.need_program("dwp"), "-o", "program.dwp", "first.dwo", "program.dwo"]
        harness.run(argv, cwd=self.folder)
        (self.folder / "program.dwo").unlink()
        self.assert_reaches(self.lines_of(program), *WITH_LINES)

    def test_sections_compressed_with_zstd(self):
        program = self.build("gcc")
        objcopy("--compress-debug-sections=zstd", program)
        self.assertIn(b"\x28\xb5\x2f\xfd", program.read_bytes())
        self.assert_reaches(self.lines_of(program), *WITH_LINES)

    def test_a_split_file_that_is_no_file_or_of_another_build(self):
        program, split = self.build("gcc", "-gsplit-dwarf"), self.folder / "program.dwo"
        self.build("gcc", "-gsplit-dwarf", "-Dinner=other", name="other")
        os.rename(self.folder / "other.dwo", split)
        self.assert_reaches(self.lines_of(program), f"outer {place('spins')}")
        split.unlink()
        os.mkfifo(split)
        self.assert_reaches(self.lines_of(program), f"outer {place('spins')}")

    def test_a_symbol_with_no_size_in_musl(self):
        harness.need_x86("elsewhere musl gives sizes")
        source = self.folder / "copy.c"
        source.write_text(
            "#include <string.h>\nchar a[1 << 20], b[1 << 20];"
            "int main(void) { for (int i = 0; i < 3000; i++) memcpy(a, b, sizeof(a)); }"
        )
        for flags in ([], ["-static"]):
            compiler = harness.need_program("musl-gcc")
            harness.run([compiler, "-fno-builtin", *flags, source, "-o", self.folder / "copy"])
            profile = self.sample([self.folder / "copy"])
            self.assertGreater(profile.count("memcpy"), profile.total / 2, profile)


class Debuginfod(SymbolsTest):
    def setUp(self):
        super().setUp()
        (self.folder / "served").mkdir()
        self.program, self.debug_file = self.build("gcc"), self.folder / "served/program.debug"
        objcopy("--only-keep-debug", self.program, self.debug_file)
        objcopy("--strip-all", self.program)

    def environment(self, port, **more):
        return {
            "PATH": os.environ["PATH"],
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
            "DEBUGINFOD_CACHE_PATH": str(self.folder / "cache"),
            **more,
        }

    @contextlib.contextmanager
    def real_server(self):
        """It cannot be told to listen on loopback alone, so it has a network of its own."""
        notes = harness.run([harness.need_program("readelf"), "-n", self.program]).stdout
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        with own_network():
            argv = [harness.need_program("debuginfod"), "-d", ":memory:", "-c", 1, "-F", "served"]

            def is_ready():
                with contextlib.suppress(OSError):
                    return fetch(f"http://127.0.0.1:8002/buildid/{build_id}/debuginfo")
                return False

            with servers.running(argv, self.folder, is_ready):
                yield self.environment(8002)

    def fake_server(self, answer, **more):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = answer()
                with contextlib.suppress(OSError):
                    self.send_response(200)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        return self.environment(server.server_port, **more)

    def assert_nameless(self, profile):
        self.assertGreater(profile.count("[program]", "[program]"), profile.total / 2, profile)
        self.assert_whole(profile)

    def test_live_afterwards_and_for_flow(self):
        recording = self.folder / "recording"
        harness.run([STACKSAMPLE, "record", recording, "-F", 999, "--", self.program, ROUNDS])
        report = [STACKSAMPLE, "report", recording]
        self.assertRegex(harness.run(report).stdout, r"\[program\+0x\w+\];\[program\+0x\w+\]")
        with self.real_server() as env:
            self.assertIn(";main;outer ", harness.run(report, env=env).stdout)
            shutil.rmtree(self.folder / "cache")
            profile = self.lines_of(self.program, env=env)
            self.assertFalse([name for name in profile.frames() if "[program" in name], profile)
            argv = [FLOW, "-e", "none", "-f", "outer", "--args", "--", self.program, 7]
            self.assertIn("-> outer(rounds=7)", harness.run(argv, env=env).stdout)

    def test_diff_and_serve_name_a_recording_whose_program_is_gone(self):
        recording = self.folder / "recording"
        harness.run([STACKSAMPLE, "record", recording, "-F", 999, "--", self.program, ROUNDS])
        self.program.unlink()
        env = self.fake_server(self.debug_file.read_bytes)
        diff = harness.run([STACKSAMPLE, "diff", recording, recording, "--format", "svg"], env=env)
        self.assertIn("outer", diff.stdout)
        argv = [STACKSAMPLE, "serve", recording]
        server = self.start(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env)
        url, now_ms = server.stdout.readline().decode().strip(), int(time.time() * 1000)
        question = f"profile?mode=cpu&from={now_ms - 3600_000}&to={now_ms + 1000}"
        self.assertIn(b"outer", fetch(url + question))

    def test_a_slow_server_holds_up_no_sample_and_is_given_up(self):
        release = threading.Event()
        env = self.fake_server(lambda: release.wait() and b"", DEBUGINFOD_MAXTIME="2")
        # libdebuginfod leaks a buffer when it times out. Any other leak still counts.
        (self.folder / "leaks").write_text("leak:dprintf\n")
        env["LSAN_OPTIONS"] = f"fast_unwind_on_malloc=0:suppressions={self.folder}/leaks"
        self.addCleanup(release.set)
        profile = self.lines_of(self.program, env=env)
        self.assert_nameless(profile)
        self.assertRegex(profile.log, "gave up waiting for the symbols|no symbols for")

    def test_symbols_that_come_after_the_last_sample(self):
        has_ended = threading.Event()
        env = self.fake_server(lambda: has_ended.wait() and self.debug_file.read_bytes())
        self.addCleanup(has_ended.set)
        argv = [STACKSAMPLE, "-F", 999, "--", self.program, ROUNDS]
        tracer = self.start_tracer(argv, stdout=subprocess.PIPE, text=True, env=env)
        harness.wait_until(lambda: "fetching symbols for program" in self.stderr_of(tracer), "it")
        has_ended.set()
        self.assert_reaches(self.profile_of(tracer), "main", "outer")

    def test_a_server_that_is_down(self):
        profile = self.lines_of(self.program, env=self.environment(servers.free_port()))
        self.assert_nameless(profile)
        self.assertEqual(profile.log.count("Connection refused"), 1, profile)

    def test_the_file_of_another_build_is_neither_used_nor_kept(self):
        bodies = [self.build("gcc", "-Douter=impostor", name="other").read_bytes()]
        env = self.fake_server(lambda: bodies[0])
        profile = self.lines_of(self.program, env=env)
        self.assert_nameless(profile)
        self.assertIn("the file sent for program is not of its build", profile.log)
        bodies[0] = self.debug_file.read_bytes()
        self.assert_reaches(self.sample([self.program, ROUNDS], env=env), "main", "outer")


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return answer.read()


@contextlib.contextmanager
def own_network():
    """Moves this thread, and what it starts, to a network that has only loopback."""
    libc, new_network = ctypes.CDLL(None), 0x40000000
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(new_network) == 0
        try:
            with socket.socket() as control:
                set_flags, up = 0x8914, 1
                fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
            yield
        finally:
            assert libc.setns(original.fileno(), new_network) == 0
