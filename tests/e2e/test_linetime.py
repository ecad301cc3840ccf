"""linetime on a pipe and on a pseudo-terminal. Nothing here needs root."""

import os
import pty
import random
import re
import select
import signal
import subprocess
import sys
import termios
import time
from datetime import datetime

import harness

LINETIME = harness.tool("linetime")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
STEPS = [0.5, 0.75, 0.25, 0.1]
TOTALS = r"Start Time: [\d: -]{19}\nEnd Time: [\d: -]{19}\nElapsed: \d+\.\d{6}\n$"
MEMORY_CAP = "" if os.environ.get("TRACEKIT_SANITIZE") else "ulimit -v 32768;"


def untimed(output):
    return re.sub(rb"(?m)^\d+\.\d{6} ", b"", output)


def linetime(data, *words, **options):
    return harness.run([LINETIME, *words], input=data, text=False, **options).stdout


class Pipe(harness.TestCase):
    def take_steps(self, order):
        """Each line sent makes linetime print one, which brackets the moment that it was read."""
        process = self.start([LINETIME, order], **PIPES)
        process.stdin.write(b"start\n")
        if order == "-nocmdfirst":
            process.stdout.readline()
        moments, lines = [], []
        for number, pause in enumerate([0, *STEPS]):
            time.sleep(pause)
            sent = time.monotonic()
            process.stdin.write(b"%d\n" % number)
            lines.append(process.stdout.readline().split())
            moments.append((sent, time.monotonic()))
        for pause, (seconds, _), begin, end in zip(STEPS, lines[1:], moments, moments[1:]):
            self.assertGreaterEqual(float(seconds), pause)
            self.assertLessEqual(float(seconds), end[1] - begin[0])
        return [int(text) for _, text in lines[1:]]

    def test_command_first(self):
        self.assertEqual(self.take_steps("-cmdfirst"), [0, 1, 2, 3])

    def test_report_after(self):
        self.assertEqual(self.take_steps("-nocmdfirst"), [1, 2, 3, 4])

    def test_bytes_pass_unchanged(self):
        noise = random.Random(7).randbytes(3 << 20)
        for data in b"", b"\n\n", b"a\r\n1%\r2%\r\n\0\xff\xfe\nno newline", noise:
            for order in "--cmdfirst", "--nocmdfirst":
                self.assertTrue(untimed(linetime(data, order)) == data, (order, data[:20]))

    def test_wallclock_and_totals(self):
        before = int(time.time())
        output = linetime(b"text", "-wallclock", "-totals").decode()
        self.assertRegex(output, r"^[\d: -]{19} \d+\.\d{6} text\n" + TOTALS)
        self.assertTrue(before <= datetime.fromisoformat(output[:19]).timestamp() <= time.time())

    def test_json(self):
        output = linetime(b'a"\xff\0\r\nb', "--json", "--totals", "--slowest", "1")
        first, second, slowest, totals = harness.json_lines(output.decode())
        self.assertEqual((first["type"], first["line"], first["text"]), ("line", 1, 'a"\\xff\0\r'))
        self.assertRegex(first["time"], r"^[\d-]{10}T[\d:]{8}\.\d{9}[+-]\d\d:\d\d$")
        self.assertIs(second["newline"], False)
        self.assertEqual((slowest["type"], slowest["text"]), ("slowest", "b"))
        self.assertEqual((totals["type"], totals["lines"]), ("totals", 2))

    def test_long_line_in_json(self):
        text = "é€😀" * 400_000
        (line,) = harness.json_lines(linetime(text.encode(), "--json").decode())
        self.assertTrue(line["text"] == text)

    def test_a_gibibyte_line_under_a_memory_cap(self):
        harness.need_x86("too slow under emulation")
        script = f'head -c 1G /dev/zero | ({MEMORY_CAP} exec "$0") | (read -r -N 1 _; wc -c)'
        done = harness.run(["bash", "-c", script, LINETIME])
        self.assertIn(int(done.stdout) + 1 - (1 << 30), (len("1.000000 "), len("10.000000 ")))
        self.assertEqual(done.stderr, "")

    def test_long_line_with_nowhere_to_keep_it(self):
        data = b"x" * (3 << 20) + b"\nnext\n"
        done = harness.run([LINETIME], input=data, text=False, env={"TMPDIR": "/nonexistent"})
        self.assertTrue(untimed(done.stdout) == data)
        self.assertIn(b"set TMPDIR", done.stderr)

    def test_interrupt_prints_the_pending_line_and_totals(self):
        for number in signal.SIGINT, signal.SIGTERM:
            process = self.start([LINETIME, "--totals"], **PIPES)
            process.stdin.write(b"one\ntwo")
            process.stdout.readline()
            process.send_signal(number)
            self.assertRegex(process.stdout.read().decode(), r"^\d+\.\d{6} two\n" + TOTALS)
            self.assertEqual(process.wait(), 0)

    def test_closed_pipe_ends_it_quietly(self):
        for script in 'yes | "$0" | head -n 1', '"$0" -- yes | head -n 1':
            done = harness.run(["sh", "-c", script, LINETIME])
            self.assertEqual((done.stdout[-3:], done.stderr), (" y\n", ""))

    def test_full_disk(self):
        with open("/dev/full", "w") as full:
            done = harness.run([LINETIME], input="a\n", stdout=full, status=1)
        self.assertIn("No space left", done.stderr)

    def test_bad_usage(self):
        for words, cause in (
            (["--explain"], "-- CMD or -p PID"),
            (["make"], "after --"),
            (["--slowest", "0"], "from 1 to 10000"),
            (["--min", "soon"], "duration"),
            (["-p", "1", "--", "true"], "only one"),
        ):
            self.assertIn(cause, harness.run([LINETIME, *words], status=2).stderr)


class Command(harness.TestCase):
    def test_stdio_does_not_buffer(self):
        steps = harness.workload("linetime_steps")
        output = harness.run([LINETIME, "--min", "0.2", "--", steps, "sleep:600"]).stdout
        self.assertRegex(output, r"^\d+\.\d{6} sleep:600\n")

    def test_both_streams_in_order_and_unchanged(self):
        script = r"printf 'a\r\n\0\t\377\n'; echo b >&2; cat; test -t 1 && test -t 2 && printf d"
        self.assertEqual(
            untimed(linetime(b"\x04c\n", "--", "sh", "-c", script)), b"a\r\n\0\t\xff\nb\n\x04c\nd"
        )

    def test_nothing_is_lost_at_the_end(self):
        expected = "".join(f"{n}\n" for n in range(1, 50001)).encode()
        self.assertTrue(untimed(linetime(b"", "--", "seq", "50000")) == expected)

    def test_exit_status(self):
        harness.run([LINETIME, "--", "sh", "-c", "exit 7"], status=7)
        harness.run([LINETIME, "--", "sh", "-c", "kill -KILL $$"], status=137)
        harness.run([LINETIME, "--", self.folder], status=126)
        self.assertIn("not found", harness.run([LINETIME, "--", "no-such-cmd"], status=127).stderr)

    def test_signals_are_passed_on(self):
        script = "trap 'echo caught; exit 9' TERM; echo a; echo b; while :; do sleep 0.02; done"
        process = self.start([LINETIME, "--totals", "--", "sh", "-c", script], **PIPES)
        process.stdout.readline()
        process.terminate()
        self.assertRegex(process.stdout.read().decode(), r" b\n\S+ caught\n" + TOTALS)
        self.assertEqual(process.wait(), 9)

    def test_a_process_left_behind_does_not_keep_it(self):
        process = self.start([LINETIME, "--", "sh", "-c", "exec 3<&0; cat <&3 & echo a"], **PIPES)
        self.assertEqual(process.wait(harness.TIMEOUT), 0)


class OnTerminal(harness.TestCase):
    def open(self, script, **environment):
        """Runs the script as the foreground job of a new terminal, with linetime as $0."""
        self.master, self.slave = pty.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.slave)
        self.screen = b""
        return self.start(
            ["setsid", "--ctty", "bash", "-c", script, LINETIME],
            env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment,
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.slave),
        )

    def expect(self, pattern):
        """Returns what came up to the end of the match, and forgets it."""

        def has_come():
            while select.select([self.master], [], [], 0)[0]:
                self.screen += os.read(self.master, 65536)
            return re.search(pattern, self.screen)

        end = harness.wait_until(has_come, pattern).end()
        seen, self.screen = self.screen[:end], self.screen[end:]
        return seen

    def type(self, keys):
        os.write(self.master, keys)

    def test_pending_line_has_a_running_timer_and_slow_ones_stand_out(self):
        self.open('(echo copying; read -r _; echo done) | "$0"')
        self.expect(rb"\d\.\d{6}\S* copying")
        self.expect(rb"\r\x1b\[1;3\dm\d\.\d{6}")
        self.type(b"\n")
        self.expect(rb"\r\x1b\[K\x1b\[1;3\dm\d+\.\d{6}\x1b\[m copying\r\n")
        self.expect(rb" done\r\n")

    def test_no_colour_and_dumb_terminals(self):
        script = 'echo a | "$0" --slow 1us'
        self.open(script, NO_COLOR="1")
        self.assertNotIn(b"m", self.expect(b" a\r\n"))
        self.open(script, TERM="dumb")
        self.assertNotIn(b"\x1b", self.expect(b" a\r\n"))

    def test_prompts(self):
        program = "import getpass; print(input('Name? '), len(getpass.getpass()))"
        process = self.open(f'"$0" -- {sys.executable} -c "{program}"')
        self.expect(rb"Name\? ")
        self.type(b"bob\r")
        self.expect(b"Password: ")
        self.type(b"secret\r")
        self.assertNotIn(b"secret", self.expect(rb"\d\S* bob 6\r\n"))
        self.assertEqual(process.wait(), 0)
        self.assertTrue(termios.tcgetattr(self.slave)[3] & termios.ECHO)

    def test_prompts_when_the_output_goes_elsewhere(self):
        log = self.folder / "log"
        process = self.open(f""""$0" -- sh -c 'printf "Go on? "; read a; echo "$a"' >{log}""")
        self.expect(rb"Go on\? ")
        self.type(b"yes\r")
        self.assertEqual(process.wait(), 0)
        self.assertEqual(untimed(log.read_bytes()), b"Go on? yes\n")

    def test_ctrl_c(self):
        for script, status in (
            ("""exec "$0" --totals -- sh -c 'echo a; echo b; exec sleep 999'""", 130),
            ("""trap : INT; "$0" --totals -- sh -c 'echo a; echo b; exec sleep 999' <&-""", 130),
            ("""exec "$0" --totals < <(echo a; echo b; exec sleep 999)""", 0),
        ):
            process = self.open(script)
            self.expect(b" a\r\n")
            self.type(b"\x03")
            self.expect(rb"(?s) b\r\n.*Elapsed: ")
            self.assertEqual(process.wait(), status)

    def test_ctrl_z(self):
        command = """"$0" -- sh -c 'echo pid $$.; read a; echo "got $a"'"""
        process = self.open(f"set -m; {command}; echo stopped; read -r _; fg")
        pid = int(re.search(rb"pid (\d+)", self.expect(rb"pid \d+\."))[1])
        self.type(b"\x1a")
        self.expect(b"stopped\r\n")
        with open(f"/proc/{pid}/stat") as stat:
            harness.wait_until(lambda: ") T " in os.pread(stat.fileno(), 99, 0).decode(), "a stop")
        self.type(b"\r")
        harness.wait_until(lambda: not termios.tcgetattr(self.slave)[3] & termios.ECHO, "raw mode")
        self.type(b"more\r")
        self.expect(b"got more\r\n")
        self.assertEqual(process.wait(), 0)
