"""linetime -p and --explain."""

import os
import signal
import subprocess
import sys
import textwrap

import harness

LINETIME = harness.tool("linetime")
STEPS = harness.workload("linetime_steps")
WAITS = "sleep:300 spin:300 pipe:300 server:300 poll:300 connect:300 child:300 thread:300".split()


def time_in(line, **fields):
    """Seconds of the line's time whose cause has these fields."""
    causes = [cause for cause in line["explain"] if fields.items() <= cause.items()]
    return sum(cause["duration_ns"] for cause in causes) / 1e9


class Traced(harness.KernelTestCase):
    def attach(self, argv, *words, **streams):
        """The target must wait for a line on its stdin, which `release` sends."""
        streams.setdefault("stdout", subprocess.DEVNULL)
        self.target = self.start(argv, stdin=subprocess.PIPE, bufsize=0, **streams)
        self.output = self.folder / "output"
        with open(self.output, "wb") as file:
            argv = [LINETIME, "--json", *words, "-p", self.target.pid]
            self.tracer = self.start_tracer(argv, stdout=file)

    def attach_python(self, program, *words, **streams):
        program = "import os, sys, time; input()\n" + textwrap.dedent(program)
        self.attach([sys.executable, "-c", program], *words, **streams)

    def release(self):
        self.target.stdin.write(b"\n")

    def lines(self):
        self.assertEqual(self.tracer.wait(harness.TIMEOUT), 0)
        return harness.json_lines(self.output.read_text())

    def texts(self):
        return [line["text"] for line in self.lines()]


class Processes(Traced):
    def test_times_are_the_kernels(self):
        """linetime is stopped while the target runs, and so cannot time it by its own clock."""
        log = self.folder / "moments"
        program = f"""
            with open("{log}", "w") as log:
                for pause in 0.5, 0.75, 0.25, 0.1, 0:
                    before = time.monotonic_ns()
                    os.write(1, b"step\\n")
                    print(before, time.monotonic_ns(), file=log)
                    time.sleep(pause)
        """
        self.attach_python(program)
        self.tracer.send_signal(signal.SIGSTOP)
        self.release()
        self.target.wait()
        self.tracer.send_signal(signal.SIGCONT)
        moments = [[int(word) for word in line.split()] for line in log.read_text().splitlines()]
        lines = self.lines()
        self.assertEqual(len(lines), 5)
        for line, begin, end in zip(lines, moments, moments[1:]):
            self.assertTrue(end[0] - begin[1] <= line["duration_ns"] <= end[1] - begin[0], line)

    def test_ways_of_writing(self):
        program = """
            os.write(1, b"one\\ntw"); os.write(1, b"o\\n")
            os.writev(2, [b"th", b"", b"ree\\n"])
            os.write(os.dup(1), b"x" * 300000 + b"\\n")
            os.write(os.open("/dev/null", os.O_WRONLY), b"not output\\n")
            os.write(1, b"half"); os.write(2, b"error\\n")
            os.dup2(os.memfd_create("log"), 1); os.write(1, b"reopened\\n")
        """
        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            self.attach_python(program, stdout=out, stderr=err)
        self.release()
        lines = self.lines()
        self.assertEqual(
            [line["text"].replace("x" * 300000, "long") for line in lines],
            ["one", "two", "three", "long", "half", "error", "reopened"],
        )
        self.assertEqual((lines[2]["pid"], lines[2]["fd"]), (self.target.pid, 2))

    def test_descendants_count_only_when_they_share_the_output(self):
        script = "read a; /bin/echo a; b=$(/bin/echo b); echo c | tr c C; echo d >/dev/zero; echo e"
        for words, expected in ([], ["a", "C", "e"]), (["--no-children"], ["e"]):
            self.attach(["sh", "-c", script], *words, stdout=subprocess.PIPE)
            self.release()
            self.assertEqual(self.texts(), expected)

    def test_children_follow_a_change_of_output(self):
        self.attach(["sh", "-c", 'read a; exec >"$0" 2>&1; /bin/echo a; :', self.folder / "log"])
        self.release()
        self.assertEqual(self.texts(), ["a"])

    def test_printed_and_lost_add_up(self):
        self.attach_python("for n in range(5000): os.write(1, b'%09d\\n' % n)", "--buffer=16K")
        self.tracer.send_signal(signal.SIGSTOP)
        self.release()
        self.target.wait()
        self.tracer.send_signal(signal.SIGCONT)
        position = 0
        for line in self.lines():
            if line["type"] == "line":
                self.assertEqual(int(line["text"]) * 10, position)
            position += line.get("bytes", 10)
        self.assertEqual(position, 50000)
        self.assertIn("bytes of output were lost", self.stderr_of(self.tracer))

    def test_bytes_that_bypass_memory_are_a_marked_gap(self):
        program = """
            os.write(1, b"a\\n"); os.sendfile(1, os.open(sys.executable, os.O_RDONLY), 0, 123)
            os.write(1, b"b\\n")
        """
        self.attach_python(program)
        self.release()
        self.assertEqual([x.get("text", x.get("bytes")) for x in self.lines()], ["a", 123, "b"])

    def test_interrupt_leaves_the_target_running(self):
        self.attach_python("os.write(1, b'a\\nb\\n'); input()", "--totals")
        self.release()
        harness.wait_until(self.output.read_text, "the first line")
        self.tracer.send_signal(signal.SIGINT)
        self.assertEqual([line.get("text") for line in self.lines()], ["a", "b", None])
        self.assertIsNone(self.target.poll())

    def test_in_a_pid_namespace_with_either_kind_of_hook(self):
        script = """
            mkfifo go; exec 3<>go
            sh -c 'read a; echo $$; sleep 0.3; echo b' <go >/dev/null &
            "$0" --json --explain --verbose -p $! 2>log &
            until grep -q ': tracing' log || ! kill -0 $!; do sleep 0.01; done
            echo >&3; wait; rm go log
        """
        for hooks in "btf", "classic":
            argv = [*harness.OWN_PID_NAMESPACE, "sh", "-c", script, LINETIME]
            environment = dict(os.environ, TRACEKIT_SYSCALL_HOOKS=hooks)
            line, _ = harness.json_lines(harness.run(argv, cwd=self.folder, env=environment).stdout)
            self.assertEqual(line["pid"], int(line["text"]))
            self.assertGreater(time_in(line, comm="sleep", call="clock_nanosleep"), 0.15, line)

    def test_without_privileges(self):
        powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", LINETIME]
        self.assertIn(" a\n", harness.run([*powerless, "--", "echo", "a"]).stdout)
        done = harness.run([*powerless, "--explain", "--", "echo", "a"], status=1)
        self.assertRegex(done.stderr, "root|sudo")
        self.assertEqual(done.stdout, "")

    def test_run_as(self):
        for words in [], ["--explain"]:
            done = harness.run([LINETIME, *words, "--run-as=nobody", "--", "id", "-un"])
            self.assertRegex(done.stdout, r"^\S+ nobody\b")

    def test_no_such_process(self):
        self.assertIn("4194303", harness.run([LINETIME, "-p", "4194303"], status=1).stderr)


class Explain(Traced):
    def check_waits(self, lines):
        steps = {line["text"].split(":")[0]: line for line in lines}
        peer = {name: line["text"].split()[-1] for name, line in steps.items()}
        sleep = dict(type="call", call="clock_nanosleep")
        for name, fields in (
            ("sleep", sleep),
            ("spin", dict(type="cpu")),
            ("pipe", dict(sleep, via_call="read")),
            ("server", dict(call="read", path=peer["server"])),
            ("poll", dict(path=peer["poll"])),
            ("connect", dict(call="connect", path=peer["connect"])),
            ("child", dict(sleep, comm="linetime_steps")),
            ("thread", dict(sleep, via_call="futex")),
        ):
            line = steps[name]
            self.assertGreater(time_in(line, **fields), 0.15, line)
            self.assertEqual(sum(c["duration_ns"] for c in line["explain"]), line["duration_ns"])
        self.assertTrue(any("in read pipe:[" in c["text"] for c in steps["pipe"]["explain"]))

    def test_command(self):
        done = harness.run([LINETIME, "--explain", "--json", "--", STEPS, *WAITS])
        self.check_waits(harness.json_lines(done.stdout))

    def test_running_process(self):
        self.attach([STEPS, "-p", *WAITS], "--explain")
        self.release()
        self.check_waits(self.lines())

    def test_text_follows_a_shell_into_its_grandchild(self):
        script = "echo fast; echo slow; sh -c 'sleep 0.5; :'; /bin/echo last; sleep 0.5; exit 3"
        argv = [LINETIME, "--explain", "--min=0.2", "--", "sh", "-c", script]
        output = harness.run(argv, status=3).stdout
        cause = r"  \[.*\d ms in clock_nanosleep \(sleep, PID \d+\).*\]\n"
        self.assertRegex(output, rf"\d slow{cause}\S+ last{cause}")

    def test_a_wait_that_began_before_the_trace(self):
        script = "sed -n q; echo answered"
        self.attach(["sh", "-c", script], "--explain", "--nocmdfirst", "--slow=1us")
        harness.run(["sleep", "0.3"])
        self.release()
        pipe = os.fstat(self.target.stdin.fileno()).st_ino
        (line,) = self.lines()
        self.assertGreater(time_in(line, call="read", path=f"pipe:[{pipe}]", comm="sed"), 0.1)

    def test_names_stay_text(self):
        fifo = self.folder / "a\x1b[2J\nb"
        os.mkfifo(fifo)
        script = 'echo a; (sleep 0.4; : >"$0") & : <"$0"; echo b'
        output = harness.run([LINETIME, "--explain", "--", "sh", "-c", script, fifo]).stdout
        self.assertIn(f"in openat {self.folder}/a\\x1b[2J\\nb", output)
