"""-f and --lang."""

import os
import shutil
import signal
from subprocess import PIPE

import harness
from flow_trace import FIXTURES, FLOW, FlowTestCase, Trace, tell

BUILDS = sorted(str(path) for path in (harness.BUILD / "workloads").glob("flow_functions-*"))
PROGRAM = harness.workload("flow_functions-gcc-O2")
PLAIN = "fn_outer( fn_middle( lseek() fn_leaf() ) fn_leaf() )"


class FunctionTestCase(FlowTestCase):
    def functions(self, pattern, *argv, events="none"):
        """Traces a command, and checks that it behaves as it does untraced."""
        trace = self.trace("-e", events, "-f", pattern, "--", *argv)
        self.assertEqual(trace.done.stdout, harness.run(argv, cwd=self.folder).stdout)
        return trace

    def build(self, compiler, *words, **options):
        path = self.folder / "program"
        argv = [harness.need_program(compiler), *words[:-1], "-o", path, FIXTURES / words[-1]]
        harness.run(argv, **options)
        return path


class EveryBuild(FunctionTestCase):
    def each_build(self, check, *scene, events="lseek"):
        self.assertGreaterEqual(len(BUILDS), 3)
        for program in BUILDS:
            with self.subTest(os.path.basename(program)):
                check(self.functions("fn_*", program, *scene, events=events))

    def expect(self, outline, *scene):
        self.each_build(lambda trace: self.assertEqual(trace.outline(), outline), *scene)

    def test_nesting_results_and_files(self):
        def check(trace):
            self.assertEqual(trace.outline(), PLAIN)
            self.assertEqual(
                [exit["ret"] for exit in trace.of("exit", kind="function")], [7, 42, 7, 84]
            )
            files = {os.path.basename(call["file"]) for call in trace.of("enter", kind="function")}
            self.assertEqual(files, {"flow_functions.c"})

        self.each_build(check, "plain", 6)

    def test_recursion_150_deep(self):
        self.expect("fn_recurse( " * 149 + "fn_recurse()" + " )" * 149, "recursion", 150)

    def test_tail_calls_and_switches(self):
        def check(trace):
            self.assertNotIn("!", trace.outline())
            self.assertEqual(len(trace.of("exit")), 9)
            self.assertEqual(
                " ".join(call["name"][3:] for call in trace.of("enter")),
                "tail leaf tail_if leaf tail_if tail_pointer leaf tail_to_libc switch",
            )
            self.assertNotIn("tail_call", trace.one("exit", name="fn_switch"))

        self.each_build(check, "tails", 1)

    def test_a_cold_part_is_no_call(self):
        harness.need_x86("gcc splits functions only on x86")
        self.assertIn(b"fn_has_cold_part.cold", (harness.BUILD / PROGRAM).read_bytes())
        self.expect("fn_has_cold_part( lseek() fn_leaf() lseek() fn_leaf() )", "cold", 200)

    def test_longjmp(self):
        self.each_build(
            lambda trace: self.assertEqual(
                trace.outline(), "fn_catch( fn_skipped( fn_jump(!) !) fn_leaf() )"
            ),
            "longjmp",
            events="none",
        )

    def test_a_syscall_after_a_longjmp_from_as_deep_in_the_stack(self):
        harness.need_x86()
        self.expect("fn_catch( fn_skipped( fn_jump(!) !) lseek() fn_leaf() )", "longjmp")

    def test_swapcontext(self):
        def check(trace):
            self.assertEqual(
                [c["depth"] for c in trace.of("enter", "exit", name="fn_resume")], [0] * 6
            )
            self.assertEqual(trace.one("enter", name="fn_leaf")["depth"], 0)

        self.each_build(check, "contexts")

    def test_a_seccomp_allow_list(self):
        self.expect(PLAIN, "seccomp", 6)


class Returns(FunctionTestCase):
    def setUp(self):
        super().setUp()
        harness.need_x86()
        self.program = self.build("gcc", "returns.c")

    def test_every_kind_under_two_tracers_at_once(self):
        target = self.start([self.program], stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        argv = [FLOW, "--json", "-e", "none", "-f", "fn_*", "-p", target.pid]
        tracers = [self.start_tracer(argv, stdout=PIPE, text=True) for _ in range(2)]
        self.assertEqual(target.communicate(b"x")[0], b"4321\n")
        for tracer in tracers:
            self.assertEqual(
                Trace(tracer.communicate(timeout=harness.TIMEOUT)[0]).outline(),
                "fn_plain() fn_prefixed() fn_pops() "
                "fn_recursive( fn_recursive( fn_recursive( fn_recursive() ) ) )",
            )

    def test_a_return_to_nowhere_still_ends_in_a_fault(self):
        for address in 0, 8, 1 << 47, 1 << 63:
            argv = [FLOW, "-e", "none", "-f", "fn_*", "--", self.program, address]
            done = harness.run(argv, status=128 + signal.SIGSEGV, cwd=self.folder)
            self.assertIn("fn_astray", done.stdout)


class Languages(FunctionTestCase):
    def test_a_cxx_exception(self):
        check, load = "store::Page::check", "store::load"
        expected = f"store::guard( {load}( {check}(!) !) {load}( {check}() ) )"
        for compiler, level in (("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O3")):
            with self.subTest(compiler + level):
                program = self.build(compiler, level, "-g", "throw.cc")
                self.assertEqual(self.functions("store::*", program).outline(), expected)

    def test_go_stack_growth(self):
        environment = {**os.environ, "GOCACHE": str(harness.BUILD / "go-cache"), "HOME": "/"}
        program = self.build("go", "build", "grow.go", env=environment)
        trace = self.functions("main.descend", program)
        goroutines = {call["goroutine"] for call in trace.calls}
        outlines = " ".join(trace.outline(goroutine=goroutine) for goroutine in goroutines)
        self.assertEqual(
            outlines, " ".join(["main.descend( " * 99 + "main.descend()" + " )" * 99] * 4)
        )

    def test_rust_names(self):
        program = self.build("rustc", "-O", "names.rs")
        self.assertEqual(
            self.functions("names::store::*", program).outline(), "names::store::load()"
        )

    def test_python(self):
        python, script = harness.need_program("/usr/bin/python3.11"), str(FIXTURES / "calls.py")
        trace = self.trace("--lang", "python", "-e", "openat", "--", python, "-S", script)
        self.assertEqual(
            trace.outline(file=script),
            "<module>( work( fails() leaf() numbers( leaf() ) numbers() ) )",
        )
        self.assertEqual(trace.one("enter", path="/dev/null")["depth"], 2)

    def test_python_that_is_already_running(self):
        code = "def answer(): print(flush=True)\nwhile answer() or input(): pass"
        python = harness.need_program("/usr/bin/python3.11")
        target = self.start([python, "-Sc", code], stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        tracer = self.attach("--lang", "python", "-e", "none", "-p", target.pid)
        target.communicate(b"again\n\n")
        self.assertEqual(self.finish(tracer).outline(name="answer"), "answer()")

    def test_perl(self):
        script = str(FIXTURES / "subs.pl")
        trace = self.trace(
            "--lang", "perl", "-e", "none", "--", harness.need_program("perl"), script
        )
        self.assertEqual(
            trace.outline(file=script),
            "func_a( func_b( func_c() ) ) catches( middle( dies(!) !) func_c() ) "
            "jumps() func_b( func_c() ) "
            "Shape::new() Shape::area( func_c() ) Shape::AUTOLOAD() Shape::DESTROY() __ANON__()",
        )

    def test_an_interpreter_that_cannot_be_followed(self):
        done = harness.run([FLOW, "--lang", "python", "--", "true"], status=1)
        self.assertIn("is not Python", done.stderr)
        source = self.folder / "other.c"
        source.write_text(
            "const char PL_revision = 5, PL_version = 30; const short PL_interp_size = 9;"
            "void perl_run(void) {} void Py_Initialize(void) {} int main(void) {}"
        )
        other = self.build("gcc", "-rdynamic", source)
        self.assertIn(
            "is Perl 5.30", harness.run([FLOW, "--lang", "perl", "--", other], status=1).stderr
        )
        self.assertIn(
            "--with-dtrace", harness.run([FLOW, "--lang", "python", "--", other], status=1).stderr
        )


class Finding(FunctionTestCase):
    def trace_on_request(self, argv, *words):
        target = self.start(argv, stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        tracer = self.attach("-e", "lseek", *words, "-p", target.pid)
        self.assertEqual(target.communicate(b"x")[0], b"84\n")
        return self.finish(tracer)

    def test_a_running_process_and_not_its_twin(self):
        twin = self.start([PROGRAM, "many-times", 10**12])
        trace = self.trace_on_request([PROGRAM, "on-request", 6], "-f", "fn_*")
        self.assertEqual(trace.outline(), PLAIN)
        self.assertIsNone(twin.poll())

    def test_a_binary_in_another_mount_namespace(self):
        inside = self.folder / "inside"
        inside.mkdir()
        app = inside / "app"
        script = f"mount -t tmpfs none {inside}; cp {PROGRAM} {app}; exec {app} on-request 6"
        for pattern in ("app:fn_*", f"{inside}/app:fn_*"):
            trace = self.trace_on_request(["unshare", "-m", "sh", "-c", script], "-f", pattern)
            self.assertEqual(trace.outline(), PLAIN)

    def test_a_library(self):
        for pattern in ("libc:strtol", "strtol"):
            trace = self.functions(pattern, PROGRAM, "plain", 6)
            self.assertEqual(trace.one("enter")["name"], "strtol")
            self.assertEqual(trace.one("exit")["name"], "strtol")

    def test_a_child_from_its_first_call(self):
        program = shutil.copy(PROGRAM, self.folder)
        self.assertEqual(
            self.functions("fn_*", program, "in-child", 6, events="lseek").outline(), PLAIN
        )

    def test_children_that_are_probed_late_are_pointed_out(self):
        trace = self.functions("libc:strtol", PROGRAM, "in-child", 6)
        self.assertIn("first function calls may be missing", trace.done.stderr)

    def test_2000_functions_and_then_an_interrupt(self):
        harness.need_x86("too slow under emulation")
        tracer = self.attach(
            "-e", "none", "-f", "fn_*", "--", harness.workload("flow_many"), stdin=PIPE, stdout=PIPE
        )
        tracer.stdout.readline()
        tracer.send_signal(signal.SIGINT)
        trace = self.finish(tracer)
        tell(tracer)
        self.assertEqual(trace.outline(), " ".join(f"fn_{i}()" for i in range(1000, 3000)))

    def test_unsafe_functions_are_skipped_and_named(self):
        harness.need_x86()
        trace = self.functions("fn_*", self.build("gcc", "unsafe.S"))
        self.assertEqual(trace.outline(), "fn_fine()")
        self.assertIn("skipping fn_locked: the kernel cannot probe", trace.done.stderr)
        self.assertIn("skipping fn_with_data: it jumps into the middle", trace.done.stderr)

    def refusal(self, pattern, program=PROGRAM):
        done = harness.run([FLOW, "-f", pattern, "--", program, "plain", 6], status=1)
        self.assertEqual((done.stdout, len(done.stderr.splitlines())), ("", 1), done.stderr)
        return done.stderr

    def test_a_pattern_that_matches_nothing(self):
        self.assertIn("near names: fn_middle", self.refusal("fn_midle"))
        self.assertIn("libc.so.6", self.refusal("libssl:SSL_*"))
        self.assertIn("not an ELF file", self.refusal("/etc/passwd:main"))

    def test_a_stripped_binary(self):
        stripped = self.folder / "stripped"
        harness.run([harness.need_program("strip"), "-o", stripped, PROGRAM])
        self.assertRegex(self.refusal("fn_*", stripped), "is stripped.*dbgsym")
