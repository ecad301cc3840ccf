"""--args and --usdt."""

import signal
from subprocess import PIPE, STDOUT

import harness
import servers
from flow_trace import FIXTURES, FLOW, FlowTestCase

BUILDS = sorted((harness.BUILD / "workloads").glob("probes_calls-*"))
CALLS = harness.workload("probes_calls-gcc-O2")


def calls_of(trace):
    pairs = zip(trace.of("enter", kind="function"), trace.of("exit", kind="function"))
    return {entry["name"]: (entry.get("args"), exit.get("result")) for entry, exit in pairs}


class Arguments(FlowTestCase):
    def stripped(self):
        path = self.folder / "stripped"
        harness.run([harness.need_program("strip"), "--strip-debug", "-o", path, CALLS])
        return path

    def test_by_name_and_type(self):
        self.assertGreaterEqual(len(BUILDS), 2)
        for program in BUILDS:
            with self.subTest(program.name):
                words = ["-e", "none", "-f", "args_*", "--args", "-s", 8]
                trace = self.trace(*words, "--", program, "arguments", 'a"\x1b56789')
                calls = calls_of(trace)
                self.assertEqual(
                    calls["args_numbers"],
                    (
                        "tiny=-3, small=65535, negative=-7, large=18446744073709551615, "
                        "flag=true, letter='x', on_stack=77",
                        "-8",
                    ),
                )
                self.assertEqual(trace.one("exit", name="args_numbers")["ret"], -8)
                self.assertEqual(
                    calls["args_texts"],
                    (
                        r'name="a\"\x1b56789", nothing=NULL, colour=GREEN, unnamed=9',
                        r'"\"\x1b56789"',
                    ),
                )
                self.assertRegex(
                    calls["args_mixed"][0],
                    r"^ratio=\?, after_float=11, pair={...}, after_struct=(12|\?)$",
                )
                self.assertEqual(calls["args_mixed"][1], "GREEN")
                self.assertRegex(calls["args_floats"][0], r"h=\?, ninth=9.25$")
                self.assertIsNone(calls["args_floats"][1])

    def test_cxx_and_rust(self):
        program = self.folder / "program"
        words = ["-e", "none", "--args", "-s", 8, "-f", "*shop::*", "--", program]
        for level in ("-O0", "-O2"):
            compiler = harness.need_program("g++")
            harness.run([compiler, "-g", level, FIXTURES / "arguments.cc", "-o", program])
            self.assertRegex(
                self.trace(*words).one("enter")["args"],
                r'^this=(0x\w+|\?), count=5, size=LARGE, item="tea"$',
            )
        harness.run([harness.need_program("rustc"), "-g", FIXTURES / "arguments.rs", "-o", program])
        self.assertEqual(
            calls_of(self.trace(*words)), {"arguments::shop::größe": ("count=-4, big=true", "-8")}
        )

    def test_strings_are_read_only_under_s(self):
        trace = self.trace("-e", "none", "-f", "args_texts", "--args", "--", CALLS, "arguments", 1)
        self.assertRegex(trace.one("enter")["args"], r"^name=0x[0-9a-f]+, ")

    def test_from_types_on_the_command_line(self):
        pattern = "args_texts(str name, ptr, int)=str"
        words = ["-e", "none", "-f", pattern, "-s", 4, "--", self.stripped(), "arguments", "hello"]
        self.assertEqual(
            calls_of(self.trace(*words)), {"args_texts": ('name="hell"..., NULL, -2', '"ello"')}
        )

    def test_with_no_types_it_says_how_to_give_them(self):
        words = ["-e", "none", "-f", "args_texts", "--args", "--", self.stripped(), "arguments", 1]
        trace = self.trace(*words)
        self.assertEqual(calls_of(trace), {"args_texts": (None, None)})
        self.assertIn("1 function has no debug information", trace.done.stderr)

    def test_a_mistaken_type(self):
        done = harness.run([FLOW, "-f", "hot(lung)", "--", CALLS, "returns"], status=1)
        self.assertIn("expected NAME(TYPE [NAME], ...)[=TYPE]", done.stderr)


class StaticProbes(FlowTestCase):
    def test_in_their_place_among_the_calls(self):
        for program in BUILDS:
            with self.subTest(program.name):
                words = ["-e", "lseek", "-f", "order", "--usdt", "shop:*", "-s", 32]
                trace = self.trace(*words, "--", program, "static-probes", "tea")
                shown = [(e["name"], e["depth"]) for e in trace.of("enter", "usdt")]
                self.assertEqual(
                    shown,
                    [("order", 0), ("shop:order__start", 1), ("lseek", 1), ("shop:order__done", 1)],
                )
                self.assertEqual([e["args"] for e in trace.of("usdt")], ['"tea", -5', ""])

    def test_as_text_with_types(self):
        probe = "shop:order__start(str item, int change)"
        argv = [FLOW, "-e", "none", "--usdt", probe, "--", CALLS, "static-probes", "tea"]
        self.assertIn('usdt shop:order__start(item="tea", change=-5)\n', harness.run(argv).stdout)

    def test_arguments_of_every_form(self):
        program = self.folder / "operands"
        for compiler, *flags in (("gcc", "-O2"), ("gcc", "-O2", "-no-pie", "-fno-pie"), ("gcc",)):
            with self.subTest(compiler, flags=flags):
                argv = [harness.need_program(compiler), *flags, FIXTURES / "operands.c"]
                harness.run([*argv, "-o", program])
                # With optimisation, the function's first instruction is a static probe.
                probes = ["--usdt", "forms:twice(long)", "--usdt", "forms:*", "-f", "fire"]
                trace = self.trace("-e", "none", *probes, "--", program)
                self.assertEqual(
                    [event["args"] for event in trace.of("usdt")],
                    ["-7, 12, 22, -3, 200", "-1", "5000000000", "1"],
                )
                self.assertEqual(trace.one("usdt", name="forms:memory")["depth"], 1)

    def test_no_match_lists_what_there_is(self):
        done = harness.run([FLOW, "--usdt", "shop:nothing", "--", CALLS, "returns"], status=1)
        self.assertIn("shop:order__start, shop:order__done", done.stderr)

    def session(self, server, query):
        psql = self.start(server.client("-Atq"), stdin=PIPE, stdout=PIPE, stderr=STDOUT, text=True)
        return psql, self.ask(psql, query)

    def ask(self, psql, query):
        print(query, file=psql.stdin, flush=True)
        return psql.stdout.readline()

    def test_a_query_and_a_lock_wait_in_postgresql(self):
        query = "select pg_advisory_lock(4242);"
        with servers.postgres("lock_timeout=200") as server:
            self.session(server, query)
            waiter, pid = self.session(server, "select pg_backend_pid();")
            probes = ["--usdt", "postgresql:query__start(str)", "--usdt", "*:lock__wait__start"]
            probes += ["--usdt", "postgresql:checkpoint__*"]
            tracer = self.attach("-e", "none", *probes, "-p", server.pid)
            self.assertIn("lock timeout", self.ask(waiter, query))
            tracer.send_signal(signal.SIGINT)
            start, wait = self.finish(tracer).of("usdt", pid=int(pid))
        self.assertEqual((start["name"], start["args"]), ("postgresql:query__start", f'"{query}"'))
        self.assertEqual(wait["name"], "postgresql:lock__wait__start")
        self.assertEqual(wait["args"].split(", ")[2], "4242")
