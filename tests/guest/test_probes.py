"""flow's probes on Debian's kernels: 6.1 places them one by one, and 6.12 a file at a time."""

import vm
from flow_trace import Trace


class Probes(vm.GuestTest):
    commands = ["flow"]
    workloads = ["probes_calls"]
    programs = ["/usr/bin/python3.11"]
    scenarios = {
        "values": """
            flow --json -o arguments --buffer 1M -e none -f args_texts --args -s 8 \\
                -- probes_calls arguments hello
            flow --json -o static --buffer 1M -e none --usdt 'shop:*' -s 8 \\
                -- probes_calls static-probes tea
            # It has no library here, and ends while it starts.
            flow --json -o python --buffer 4M -e none --lang python -- python3.11 -Sc pass || true
        """,
        "limit": """
            mkfifo input
            probes_calls busy <> input &
            target=$!
            wait_until grep -q probes_calls /proc/$target/comm
            start_tracer trace flow --json --buffer 1M -e none -f hot -f rare --max-overhead 5 \\
                -p $target
            wait_until grep -q probes_off trace.out
            echo > input
            wait $target
            wait
        """,
        "main_thread": """
            mkfifo input
            probes_calls main-thread-exits later <> input > output &
            target=$!
            wait_until [ -s output ]
            start_tracer trace flow --json --buffer 1M -e none -f libc:syscall -p $target
            kill -USR1 $target
            wait_until grep -q zombie /proc/$target/status
            until grep -q '"syscall"' trace.out; do printf x > input; usleep 100000; done
            stop_tracer
            start_tracer late flow --json --buffer 1M -e none -f libc:syscall -p $target
            until grep -q '"syscall"' late.out; do printf x > input; usleep 100000; done
            stop_tracer
            kill $target
        """,
    }

    def trace(self, scenario, name):
        return Trace(self.result(scenario).text(name))

    def test_arguments_and_static_probes(self):
        trace = self.trace("values", "arguments")
        self.assertRegex(trace.one("enter")["args"], '^name="hello", nothing=NULL, colour=GREEN')
        self.assertEqual(trace.one("exit")["result"], '"ello"')
        static = self.trace("values", "static").of("usdt")
        self.assertEqual([event["args"] for event in static], ['"tea", -5', ""])

    def test_python(self):
        self.assertIn("_install( _setup( ", self.trace("values", "python").outline())

    def test_the_limit_takes_off_the_hot_function_alone(self):
        trace = self.trace("limit", "trace.out")
        mark = trace.one("probes_off", name="hot")
        later = {event["name"] for event in trace.calls if event["mono_ns"] > mark["mono_ns"]}
        self.assertEqual(later, {"rare"})

    def test_probes_outlast_the_main_thread(self):
        for name in ("trace.out", "late.out"):
            self.assertTrue(self.trace("main_thread", name).of("exit", name="syscall"))
