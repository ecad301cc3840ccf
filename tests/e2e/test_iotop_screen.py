"""The full screen, driven in tmux and read back."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import sqlite3
import time

import harness
import iotop_support
from iotop_support import HOSTILE_NAMES, IO, IOTOP, hostile_steps
from recorder_support import FIXTURE_2


class Screen(iotop_support.TestCase):
    def tmux(self, *words, status=0):
        argv = [harness.need_program("tmux"), "-S", self.folder / "socket", "-f", "/dev/null", "-u"]
        return harness.run([*argv, *words], status=status).stdout

    def open(self, *arguments, environment="LC_ALL=C.UTF-8", delay=("-d0.1",)):
        """Runs it between two readings of the terminal's modes, in a shell that stays."""
        command = shlex.join(["env", "-u", "NO_COLOR", *environment.split(), IOTOP, *delay])
        command += " " + shlex.join(map(str, arguments))
        (self.folder / "run").write_text(f"echo $$ >pid; exec {command}")
        script = "stty -g >before; echo earlier; sh run; status=$?; stty -g >after; "
        script += "echo status $status; exec cat"
        self.tmux("new", "-d", "-x80", "-y24", "-c", self.folder, "sh", "-c", script)
        self.addCleanup(self.tmux, "kill-server", status=None)

    def watch(self, *targets, options=(), **more):
        self.open("-p", ",".join(str(target.pid) for target in targets), *options, **more)
        self.see("q quit")

    def see(self, pattern, *keys, absent=None):
        if keys:
            self.tmux("send-keys", *keys)
        deadline = time.monotonic() + harness.TIMEOUT
        while True:
            text = self.tmux("capture-pane", "-p")
            if re.search(pattern, text) and not (absent and re.search(absent, text)):
                return text
            self.assertLess(time.monotonic(), deadline, f"no {pattern!r} in:\n{text}")
            time.sleep(0.02)

    def pair(self):
        """`reader` moves more bytes, in reads; `writer` has the lower PID and a second thread."""
        data = self.folder / "data"
        data.write_bytes(bytes(1 << 20))
        writer = self.start([IO, "title", "writer", "threads", 1, "forever", "null", 5000])
        reader = self.start([IO, "title", "reader", "forever", "read", data])
        return writer, reader

    def test_sorting_and_iotop_keys(self):
        idle = self.start_stopped("title", "idler", "stop")
        self.watch(*self.pair(), idle)
        self.see(r"PID +READ +WRITE KIND +DISK-R DISK-W +WAIT HISTORY▼ +COMMAND")
        self.see(r"[\d.]+M +· file .*[▁-█] +reader\n.* other .*writer\n.*idler")
        self.see(r"COMMAND▲ *\n.*idler\n.*reader\n.*writer", "Right")
        self.see(r"COMMAND▼ *\n.*writer\n.*reader\n.*idler", "r")
        self.see("active only", "o", absent="idler")
        self.see(r"FAULTS▼", "r", "Left", "Left", "Left")
        self.see(r"by thread(.|\n)*\{parked\} writer", "o", "p")
        self.see(r"by process · totals over [\d.]+ m?s", "p", "a")
        self.see("status 0", "q")

    def test_totals_are_exact_and_an_exit_is_marked(self):
        anchor = self.start_stopped("stop")
        brief = self.start_stopped("title", "brief", "stop", "null", 3 << 10)
        self.watch(anchor, brief, options=["-a"])
        brief.send_signal(signal.SIGCONT)
        # A frame can be caught half drawn, so each part is awaited.
        self.see(rf"{brief.pid} +· +3.0K other .*†brief")
        self.see(r"Logical +read +0B +write +3.0K +other 100%")
        self.see(rf"{brief.pid} root \(exited\) +brief ─+ 1 of 2\n.*other w 3.0K")
        self.see("That one has exited", "Enter")

    def test_filter_help_and_views(self):
        self.watch(*self.pair())
        self.see(r"Filter: WRI ", "/", "WRIq", "BSpace", absent="reader")
        self.see(r"filter: WRI (.|\n)*writer(.|\n)*q quit", "Enter", absent="reader")
        self.see("reader", "Escape", absent="filter:")
        self.see("pause the screen; the counting goes on", "?")
        self.see("by process", "x")
        for view in ("thread", "command", "user", "cgroup", "file", "device", "process"):
            self.see(rf"by {view} (.|\n)* 1 of \d", "v")

    def test_enter_shows_one_process_s_files(self):
        writer, reader = self.pair()
        self.watch(writer, reader)
        self.see(r"reader\n.*writer")
        self.see(rf"files of {writer.pid} (.|\n)*/dev/null", "Down", "Enter", absent="/data")
        self.see(r"by process(.|\n)*writer ─+ 2 of 2", "Escape")
        self.see(r"by file(.|\n)*/data\n(.|\n)*/dev/null", "f")

    def test_a_pause_holds_the_screen_and_loses_nothing(self):
        target = self.start_stopped("stop", "null", 2048, "stop")
        self.watch(target, options=["-a"])
        paused = self.see("PAUSED", "Space")
        self.run_to_stop(target)
        time.sleep(0.3)
        self.see("help", "?")
        self.assertEqual(self.see("1 of 1\n(.|\n)*q quit", "x"), paused)
        self.see(r"write +2.0K", "Space", absent="PAUSED")

    def play(self, *arguments):
        self.open("--read", FIXTURE_2, *arguments, environment="LC_ALL=C.UTF-8 TZ=UTC", delay=())

    def test_keys_step_through_a_recording(self):
        self.play("--from", "05:15:00", "--to", "05:15:02")
        self.see(r"05:15:00 to 05:15:02(.|\n)* 300 root +- +- +· +3.0G .*†fio flood.fio")
        self.see("05:15:02 to 05:15:04(.|\n)*postgres", "t", absent="fio")
        self.see("05:14:58 to 05:15:00", "T", "T", absent="fio")
        self.see("05:15:00 to 05:15:01(.|\n)* fio", "t", "-")
        self.see("A second is the shortest", "-")
        self.see(r"05:15:00 to 05:15:05(.|\n)* 1.2G .*fio", "+", "+")
        self.see(r"05:15:00 to 05:15:02(.|\n)* 6.0G .*fio", "w", "a")
        self.see("Threads and files are not recorded", "Enter")
        self.see(r"by cgroup(.|\n)* postgresql.service\n.* 4f1c9e0b7a2d\n", "v", "v", "v")
        self.see("/user.slice/session-1.scope")
        self.see(r"by device(.|\n)*vda", "v")
        self.see("a later or an earlier interval", "?")
        self.see("status 0", "x", "q")

    def test_stepping_enters_a_whole_recording_and_crosses_its_gaps(self):
        self.play()
        self.see("05:00:00 to 06:00:10")
        self.see("06:00:00 to 06:00:10", "T")
        self.see("Nothing later was recorded", "t")
        self.see("05:15:00 to 05:20:00(.|\n)*fio", "T")
        self.see("05:00:00 to 05:05:00", "w", "t", absent="fio")
        self.see("Nothing earlier was recorded", "T")

    def test_an_open_screen_does_not_hold_a_recorder_back_and_sees_what_it_adds(self):
        path = shutil.copyfile(FIXTURE_2, self.folder / "live.db")
        connection = sqlite3.connect(path, isolation_level=None, timeout=0)
        recorder = self.enterContext(contextlib.closing(connection))
        recorder.execute("PRAGMA journal_mode = WAL")
        arguments = "--read", path, "--from", "06:00:00"
        self.open(*arguments, environment="LC_ALL=C.UTF-8 TZ=UTC", delay=())
        self.see("06:00:00 to 06:00:10")
        for later in "06:00:10 to 06:00:20", "06:00:20 to 06:00:30":
            recorder.execute("UPDATE spans SET to_ns = to_ns + 10000000000")
            is_held_back, _, _ = recorder.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            self.assertFalse(is_held_back)
            self.see(later, "t")

    def test_it_follows_a_resize(self):
        self.watch(*self.pair())
        self.tmux("resize-window", "-x160", "-y30")
        text = self.see(r"USER .* LATENCY +P99 .*COMMAND(.*\n){24}q quit")
        self.assertEqual(len(text.splitlines()[0]), 160)
        for width, height in ((40, 8), (3, 2), (1, 1), (80, 24)):
            self.tmux("resize-window", f"-x{width}", f"-y{height}")
            self.see(r"WRITE.*\n.*reader" if width >= 40 else "", "x", absent="LATENCY")
        self.see("status 0", "q")

    def test_scrolling(self):
        self.watch(self.start_stopped("threads", 50, "stop"), options=["--threads"])
        self.see("51 of 51", "End")
        self.see("38 of 51", "PageUp")
        self.see(" 1 of 51", "Home")

    def test_hostile_names_stay_text(self):
        targets = [self.start_stopped(*hostile_steps(name), "stop") for name in HOSTILE_NAMES]
        wide = self.start_stopped("title", "語" * 40, "stop")
        self.watch(*targets, wide)
        lines = self.see(r"語… ?\n").splitlines()
        for target, shown in zip(targets, HOSTILE_NAMES.values()):
            (line,) = [line for line in lines[6:11] if line.split()[0] == str(target.pid)]
            self.assertTrue(line.endswith(" " + shown), line)
        self.assertNotEqual(self.tmux("display", "-p", "#{pane_title}"), "x\n")

    def test_colour(self):
        self.watch(*self.pair())
        self.assertRegex(self.tmux("capture-pane", "-pe"), r"\x1b\[3[0-7]m")

    def test_ascii_and_no_colour(self):
        self.watch(*self.pair(), environment="LC_ALL=C NO_COLOR=1")
        self.assertTrue(self.see(r"HISTORYv(.|\n)*# +reader").isascii())
        self.assertNotRegex(self.tmux("capture-pane", "-pe"), r"\x1b\[(\d+;)*[34][0-7]m")

    def test_a_loss_is_on_the_screen(self):
        target = self.start([IO, "forever", "files", self.folder / "%d", 30])
        self.watch(target, options=["--by", "file", "--max-files", 5])
        self.see(r"\d+ calls are in the \(other\) row: raise --max-files(.|\n)* \(other\)\n")

    def test_a_dumb_terminal_gets_text(self):
        self.open("-n1", "-p", self.start_stopped("stop").pid, environment="TERM=dumb")
        self.see(r"earlier\nLogical(.|\n)*status 0")

    def test_a_command_leaves_its_totals(self):
        self.open("--", IO, "null", 4096)
        self.see(r"earlier\nLogical +read +0B +write +4.0K(.|\n)*status 0")
        self.assert_restored()

    def assert_restored(self):
        modes = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        self.assertEqual(modes, "0 1 0\n")
        self.assertEqual((self.folder / "before").read_text(), (self.folder / "after").read_text())

    def test_the_terminal_is_restored_however_it_ends(self):
        target = self.start_stopped("stop")
        for ending in ("q", "INT", "TERM", "HUP", "QUIT", "INT TERM HUP"):
            with self.subTest(ending):
                self.watch(target)
                self.assertEqual(self.tmux("display", "-p", "#{alternate_on}"), "1\n")
                pid = int((self.folder / "pid").read_text())
                if ending == "q":
                    self.tmux("send-keys", "q")
                else:
                    # Stopped, so that all the signals arrive together.
                    for name in ("STOP", *ending.split(), "CONT"):
                        os.kill(pid, signal.Signals["SIG" + name])
                self.see(r"earlier\n(.*\n)?status " + (r"1\d\d" if " " in ending else "0"))
                self.assert_restored()
                self.tmux("kill-server")
                (self.folder / "socket").unlink(missing_ok=True)
