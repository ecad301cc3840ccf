"""What flow's probes cost: where they go, the warning, --max-overhead and --returns."""

import os
import re
import shutil
import signal
from pathlib import Path
from subprocess import PIPE

import harness
import servers
from flow_trace import FIXTURES, FLOW, FlowTestCase, tell

JUMPS = sorted((harness.BUILD / "workloads").glob("probes_jumps-*"))
CALLS = harness.workload("probes_calls-gcc-O2")


def hits(stderr):
    return int(re.search(r"the probes were hit (\d+) times", stderr)[1])


class Jumps(FlowTestCase):
    def test_the_jumps_of_an_interpreter_get_no_probe(self):
        self.assertGreaterEqual(len(JUMPS), 4)
        for program in JUMPS:
            with self.subTest(program.name):
                trace = self.trace("--verbose", "-e", "none", "-f", "run_*", "--", program, 5000)
                self.assertEqual(trace.done.stdout, harness.run([program, 5000]).stdout)
                self.assertEqual(
                    trace.outline(),
                    "run_switch() run_switch_in_frame() run_goto() run_goto_in_frame()",
                )
                self.assertEqual(hits(trace.done.stderr), 8)

    def test_keys_in_redis(self):
        with servers.redis("--enable-debug-command", "yes") as redis:
            harness.run(redis.client("debug", "populate", 20000))
            tracer = self.attach("-e", "none", "-f", "keysCommand", "-p", redis.pid)
            harness.run(redis.client("keys", "*zz*"))
            tracer.send_signal(signal.SIGINT)
            self.assertEqual(self.finish(tracer).outline(), "keysCommand()")
            self.assertEqual(hits(self.stderr_of(tracer)), 2)


class Overhead(FlowTestCase):
    def start_busy(self, *words):
        self.target = self.start([CALLS, "busy"], stdin=PIPE)
        # The cost is a share of a CPU, which the target must get on a loaded machine too.
        os.setpriority(os.PRIO_PROCESS, self.target.pid, -10)
        return self.attach("-e", "none", "-f", "hot", "-f", "rare", *words, "-p", self.target.pid)

    def wait_for(self, tracer, text):
        harness.wait_until(lambda: text in self.stderr_of(tracer), text)

    def test_the_warning_names_the_hottest_function(self):
        tracer = self.start_busy("-c")
        self.wait_for(tracer, "of a CPU, most of all on hot (")
        tell(self.target)
        self.assertEqual(tracer.wait(harness.TIMEOUT), 0)
        self.assertRegex(self.stderr_of(tracer), r"probes are over a tenth .* most of all in hot")

    def first_byte_of_hot(self):
        symbols = harness.run([harness.need_program("nm"), CALLS]).stdout
        address = int(re.search(r"^(\w+) T hot$", symbols, re.M)[1], 16)
        base = int(Path(f"/proc/{self.target.pid}/maps").read_text().split("-")[0], 16)
        with open(f"/proc/{self.target.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 4, base + address), address

    def wait_for_original_code(self):
        def is_original():
            code, address = self.first_byte_of_hot()
            return code == Path(CALLS).read_bytes()[address : address + 4]

        harness.wait_until(is_original, "the probe to leave the target's code")

    def test_the_limit_takes_off_the_hot_function_alone(self):
        tracer = self.start_busy("--max-overhead", 2)
        self.wait_for(tracer, "took the probes off hot: they cost")
        self.wait_for_original_code()
        tell(self.target)
        trace = self.finish(tracer)
        mark = trace.one("probes_off", name="hot")
        later = {event["name"] for event in trace.calls if event["mono_ns"] > mark["mono_ns"]}
        self.assertEqual(later, {"rare"})
        self.assertFalse(trace.of("exit", unwound=True) + trace.of("in_call", name="hot"))

    def test_the_limit_holds_while_the_output_is_blocked(self):
        self.target = self.start([CALLS, "busy"], stdin=PIPE)
        argv = [FLOW, "-e", "none", "-f", "hot", "--max-overhead", 2, "-p", self.target.pid]
        self.wait_for(self.start_tracer(argv, stdout=PIPE), "took the probes off hot")
        self.wait_for_original_code()

    def test_a_long_call_has_no_note(self):
        trace = self.trace("-e", "none", "-f", "libc:*nanosleep", "--", "sleep", "0.2")
        self.assertTrue(trace.of("exit"))
        self.assertNotIn("probes", trace.done.stderr)


class Returns(FlowTestCase):
    def uretprobes(self, *words):
        harness.need_x86("elsewhere a return is emulated")
        names = ["-f", "hot", "-f", "reads_its_*", "-f", "takes_a_*"]
        program = harness.workload("probes_calls-gcc-O0")
        trace = self.trace("--verbose", "-e", "none", *names, *words, "--", program, "returns")
        self.assertEqual(trace.outline(), "hot() reads_its_return_address() takes_a_backtrace()")
        self.assertEqual(trace.one("exit", name="hot")["ret"], 2)
        is_unchanged = trace.done.stdout == harness.run([program, "returns"]).stdout
        return re.findall(r"(\w+): 2 probes, .* one a uretprobe", trace.done.stderr), is_unchanged

    def test_by_default_only_where_nothing_can_notice(self):
        self.assertEqual(self.uretprobes(), (["hot"], True))

    def test_the_syscall_that_ends_a_uretprobe_is_not_shown(self):
        program = harness.workload("probes_calls-gcc-O0")
        trace = self.trace("-f", "hot", "--", program, "returns")
        self.assertIn(" hot() ", trace.outline())
        self.assertNotRegex(trace.outline(), "syscall_|uretprobe")

    def test_a_signal_handler_may_throw_or_use_another_stack(self):
        harness.need_x86("elsewhere a return is emulated")
        program = self.folder / "handlers"
        compiler = [harness.need_program("g++"), "-O2", "-fnon-call-exceptions"]
        for linking in ("-pie", "-static"):
            harness.run([*compiler, linking, FIXTURES / "handlers.cc", "-o", program])
            for case, output, calls in (("throw", "caught\n", 1), ("stack", "7\n", 2)):
                with self.subTest(case, linking=linking):
                    trace = self.trace("-e", "none", "-f", "leaf", "--", program, case)
                    self.assertEqual(trace.done.stdout, output)
                    self.assertEqual(len(trace.of("enter", name="leaf")), calls)

    def test_a_jump_stands_for_the_return_that_it_leads_to(self):
        harness.need_x86("elsewhere a return is emulated")
        program = self.folder / "ways"
        for compiler, *flags in (
            ("gcc", "-fstack-protector-all"),
            ("gcc", "-fstack-protector-all", "-fno-omit-frame-pointer"),
            ("clang", "-fstack-protector-all"),
            ("gcc", "-Os"),
        ):
            with self.subTest(compiler, flags=flags):
                argv = [harness.need_program(compiler), "-g", "-O2", *flags]
                harness.run([*argv, FIXTURES / "ways.c", "-o", program])
                trace = self.trace("--verbose", "-e", "none", "-f", "fn_*", "--args", "--", program)
                results = [exit["result"] for exit in trace.of("exit", depth=0)]
                self.assertEqual(results, ["-42", "-3", "0", "3", "-5", "999000"])
                self.assertLessEqual(hits(trace.done.stderr), 24)
                if "-Os" not in flags:
                    self.assertIn("fn_loop: 2 probes, 0 single-stepped", trace.done.stderr)

    def test_fast_everywhere(self):
        names, is_unchanged = self.uretprobes("--returns", "fast")
        self.assertIn("reads_its_return_address", names)
        self.assertFalse(is_unchanged)


class Python(FlowTestCase):
    def test_every_entry_is_seen_once_off_the_tracing_path(self):
        harness.need_x86("elsewhere the tracing path is used")
        python = harness.need_program("/usr/bin/python3.11")
        script = str(shutil.copy(FIXTURES / "resumes.py", self.folder / "é😀.py"))
        for words in ([], ["traced"]):
            trace = self.trace("--lang", "python", "-e", "none", "--", python, "-S", script, *words)
            self.assertEqual(
                trace.outline(file=script),
                "<module>( work( " + "größe() " * 20 + "名前() 名前( größe() ) 名前() ) )",
            )
            self.assertNotIn("tracing path", trace.done.stderr)
