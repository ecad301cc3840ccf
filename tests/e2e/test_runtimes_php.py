"""PHP's frames."""

import os
import socket
import struct

import harness
import scripts_support
import stacks_support

FASTCGI_BEGIN, FASTCGI_PARAMETERS, FASTCGI_INPUT = 1, 4, 5


def fastcgi_request(parameters):
    def record(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    pairs = b"".join(
        struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + (name + value).encode()
        for name, value in parameters.items()
    )
    begin = record(FASTCGI_BEGIN, struct.pack(">H6x", 1))
    ends = record(FASTCGI_PARAMETERS) + record(FASTCGI_INPUT)
    return begin + record(FASTCGI_PARAMETERS, pairs) + ends


class Php(scripts_support.ScriptTests, stacks_support.StackTest):
    runtime, default_program, file = "php", "php", "cases.php"
    main = "{main} (cases.php)"
    callback_frames = ["usort"]
    filler = r"\1$i++;\n"

    def ask(self, expression):
        return harness.run([self.program(), *self.options, "-r", f"echo {expression};"]).stdout

    def test_methods(self):
        self.assert_calls_heavy("methods", *self.chain("methods", "Cart::größe"))

    def test_forked_worker(self):
        if not self.ask("function_exists('pcntl_fork')"):
            self.skipTest("this PHP cannot fork")
        super().test_forked_worker()

    def test_generators(self):
        self.assert_calls_heavy("generators", *self.chain("generators", "inner_generator"))

    def test_fibers(self):
        if not self.ask("class_exists('Fiber')"):
            self.skipTest("this PHP has no fibers")
        profile = self.assert_calls_heavy("fibers", self.frame("in_fiber"))
        self.assertEqual(profile.count("[truncated]", self.frame("in_fiber")), 0, profile)

    def test_callback_from_a_library(self):
        if not self.ask("extension_loaded('FFI')"):
            self.skipTest("this PHP has no FFI")
        profile = self.assert_calls_heavy("foreign_callback", self.frame("called_back"))
        outer, inner = self.chain("foreign_callback", "called_back")
        self.assert_reaches(profile, self.main, outer, "ffi_call", inner)

    def test_opcache_and_its_jit(self):
        self.options = ["-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M"]
        self.options += ["-d", "opcache.jit=tracing", "-d", "opcache.file_update_protection=0"]
        if not self.ask("extension_loaded('Zend OPcache') && opcache_get_status()['jit']['on']"):
            self.skipTest("this PHP has no JIT")
        self.test_split_in_a_running_process()
        self.test_native_code_calls_back()

    def test_fpm_with_opcache(self):
        if "TRACEKIT_PHP" in os.environ:
            self.skipTest("only Debian's has FPM")
        server = harness.need_program(f"/usr/sbin/php-fpm{self.ask('PHP_VERSION')[:3]}")
        path, settings = self.folder / "socket", self.folder / "fpm.conf"
        settings.write_text(
            f"error_log = {self.folder}/log\n[pool]\nlisten = {path}\n"
            "pm = static\npm.max_children = 2\npm.max_requests = 1\n"
        )
        master = self.start([server, "--nodaemonize", "-R", "-y", settings])
        self.addCleanup(master.wait)
        self.addCleanup(master.terminate)
        harness.wait_until(path.exists, "FPM to listen")
        tracer = self.attach(master)
        script = str(scripts_support.CASES / self.file)
        for _ in range(4):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(path))
                request = {"SCRIPT_FILENAME": script, "REQUEST_METHOD": "GET", "CASE": "short"}
                client.sendall(fastcgi_request(request))
                self.assertIn(b"Content-type", client.makefile("rb").read())
        tracer.terminate()
        profile = self.profile_of(tracer)
        self.assert_chain(profile, self.main, *self.chain("short", "outermost", "middle", "heavy"))
        self.assert_whole(profile)
