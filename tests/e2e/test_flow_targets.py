"""What is traced, when a trace ends, and what bad input is told."""

import os
import pwd
import shutil
import signal
from pathlib import Path
from subprocess import PIPE

import harness
from flow_trace import FLOW, FlowTestCase, Trace, tell

ORDER = harness.workload("flow_order")
THREE_MARKS = f"{ORDER} hop 1 3 0"


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Targets(FlowTestCase):
    def test_a_command_from_its_first_instruction_to_its_status(self):
        trace = self.trace("--", "sh", "-c", "exit 3", status=3)
        first, second = trace.events[:2]
        self.assertEqual((first["name"], first["path"]), ("execve", shutil.which("sh")))
        self.assertEqual(second["argv"], ["sh", "-c", "exit 3"])
        self.assertEqual(trace.events[-1]["status"], 3)
        self.trace("--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)

    def test_the_trace_lasts_until_the_last_descendant_ends(self):
        script = f"(while kill -0 $$ 2>/dev/null; do :; done; {THREE_MARKS}) & exit 4"
        trace = self.trace("-e", "lseek", "--", "sh", "-c", script, status=4)
        self.assertEqual(list(trace.marks().values()), [[0, 1, 2]])

    def start_family(self):
        script = f"{ORDER} hop-on-request 1 2 0; {THREE_MARKS}; true"
        parent = self.start(["sh", "-c", script], stdin=PIPE, stdout=PIPE)
        harness.wait_until(lambda: children_of(parent.pid), "the child")
        return parent

    def test_present_and_future_descendants_and_no_bystander(self):
        parent = self.start_family()
        tracer = self.attach("-e", "lseek", "-p", parent.pid)
        harness.run(THREE_MARKS.split())
        parent.communicate(b"x")
        self.assertEqual(list(self.finish(tracer).marks().values()), [[0, 1], [0, 1, 2]])

    def test_no_children(self):
        parent = self.start_family()
        tracer = self.attach("--no-children", "-p", parent.pid)
        parent.communicate(b"x")
        self.assertEqual({event["pid"] for event in self.finish(tracer).events}, {parent.pid})

    def test_several_processes(self):
        argv = [ORDER, "hop-on-request", 1, 1, 0]
        targets = [self.start(argv, stdin=PIPE, stdout=PIPE) for _ in range(3)]
        pids = [target.pid for target in targets]
        tracer = self.attach("-e", "lseek", "-p", f"{pids[0]},{pids[1]}", "-p", pids[2])
        for target in targets:
            target.communicate(b"x")
        self.assertEqual([call["pid"] for call in self.finish(tracer).of("enter")], pids)

    def test_a_cgroup_and_those_below_it(self):
        roots = harness.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], status=None).stdout
        if not roots:
            harness.cannot_run("cgroup2 is not mounted")
        inner = Path(roots.split()[0], self.folder.name, "inner")
        inner.mkdir(parents=True)
        self.addCleanup(inner.parent.rmdir)
        self.addCleanup(inner.rmdir)
        tracer = self.attach("-e", "lseek", "--cgroup", inner.parent)
        harness.run([ORDER, "hop", 1, 5, 0])
        harness.run(["sh", "-c", f"echo $$ > {inner}/cgroup.procs; exec {THREE_MARKS}"])
        self.assertEqual(list(self.finish(tracer).marks().values()), [[0, 1, 2]])

    def test_no_target_means_our_namespace_less_our_own_pipeline(self):
        script = f"""
            (sleep 0.2; exec {FLOW} --verbose --json 2>log) | cat | cat >trace &
            until grep -qs ': tracing' log; do sleep 0.05; done
            echo attached; read word
            {THREE_MARKS}; pkill -x flow; wait
        """
        shell = self.start(
            [*harness.OWN_PID_NAMESPACE, "sh", "-c", script],
            cwd=self.folder,
            stdin=PIPE,
            stdout=PIPE,
        )
        shell.stdout.readline()
        harness.run([ORDER, "hop", 1, 5, 0])
        shell.communicate(b"\n")
        trace = Trace((self.folder / "trace").read_text())
        self.assertEqual(list(trace.marks().values()), [[0, 1, 2]])
        self.assertIn(1, {event["pid"] for event in trace.events})
        self.assertEqual(trace.of("enter", name="write", path=str(self.folder / "trace")), [])

    def test_exec_from_a_second_thread(self):
        trace = self.trace("-e", "execve,lseek", "--", ORDER, "exec-from-thread", "/bin/true")
        entry, exit = (trace.one(type, path="/bin/true") for type in ("enter", "exit"))
        self.assertNotEqual(entry["tid"], entry["pid"])
        self.assertEqual((exit["tid"], exit["ret"]), (entry["pid"], 0))
        self.assertEqual(exit["duration_ns"], exit["mono_ns"] - entry["mono_ns"])
        self.assertEqual(trace.one("process_exit")["status"], 0)

    def test_signals_and_duration_end_a_trace_in_good_order(self):
        target = self.start([ORDER, "hop-on-request", 1, 2, 0], stdin=PIPE, stdout=PIPE)
        for number in (signal.SIGINT, signal.SIGTERM):
            tracer = self.attach("-e", "lseek", "-p", target.pid)
            tell(target)
            target.stdout.readline()
            tracer.send_signal(number)
            self.assertEqual(self.finish(tracer).summary["events"], 4)
        self.assertEqual(self.trace("-e", "lseek", "-d", "50MS", "-p", target.pid).events, [])
        self.assertIsNone(target.poll())

    def test_two_copies_at_once(self):
        target = self.start([ORDER, "hop-on-request", 2, 500, 50], stdin=PIPE, stdout=PIPE)
        paths = [self.folder / name for name in "ab"]
        argv = [FLOW, "--json", "-e", "lseek", "-p", target.pid, "-o"]
        tracers = [self.start_tracer([*argv, path]) for path in paths]
        target.communicate(b"x")
        for tracer, path in zip(tracers, paths):
            tracer.wait()
            self.assertEqual(list(Trace(path.read_text()).marks().values()), [[*range(500)]] * 2)

    def test_run_as_gives_the_user_and_none_of_our_privileges(self):
        user = pwd.getpwnam("nobody")
        script = "id -u; id -G; echo $HOME; grep -E '^Cap(Prm|Eff|Amb)' /proc/self/status"
        trace = self.trace("--run-as", "nobody", "--", "sh", "-c", script)
        words = trace.done.stdout.split()
        self.assertEqual(words[:3], [str(user.pw_uid), str(user.pw_gid), user.pw_dir])
        self.assertEqual(words[4::2], ["0" * 16] * 3)
        self.assertEqual(trace.events[0]["name"], "execve")


class BadInput(FlowTestCase):
    def refuses(self, status, text, *words, before=(), **options):
        done = harness.run([*before, FLOW, *words], status=status, cwd=self.folder, **options)
        self.assertIn(text, done.stderr)
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)

    def test_usage(self):
        for text, *words in [
            ("unknown or ambiguous option --nope", "--nope"),
            ("-p needs a value", "-p"),
            ("not '12x'", "-p", "12x"),
            ("'raed' is no syscall", "-e", "write,raed", "--", "true"),
            ("not 'soon'", "-d", "soon", "--", "true"),
            ("from 4 KiB to 1 GiB", "--buffer", "2G", "--", "true"),
            ("from 0 B to 8 KiB", "-s", "9K", "--", "true"),
            ("wall, mono, relative or delta", "--time", "local", "--", "true"),
            ("put -- before a command", "true"),
            ("only one of", "-p", "1", "--", "true"),
            ("--by needs -c", "--by", "process", "--", "true"),
            ("a command must follow", "--"),
        ]:
            with self.subTest(words):
                self.refuses(2, text, *words)

    def test_targets_that_are_not_there(self):
        self.refuses(1, "there is no process 4194304", "-p", "4194304")
        self.refuses(1, "cgroup", "--cgroup", "/no/such/group")
        self.refuses(1, "there is no user", "--run-as", "no-such-user", "--", "true")

    def test_commands_that_cannot_be_run(self):
        (self.folder / "data").write_text("")
        (self.folder / "orphan").write_text("#!/no/such/interpreter\n")
        (self.folder / "orphan").chmod(0o755)
        self.refuses(127, "command not found", "--", "no-such-command")
        self.refuses(126, "Permission denied", "--", "./data")
        self.refuses(127, "its interpreter is missing", "--", "./orphan")

    def test_no_privileges(self):
        without = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        self.refuses(1, "sudo", "--", "touch", "ran", before=without)
        self.assertFalse((self.folder / "ran").exists())

    def test_no_btf(self):
        hidden = [
            "unshare",
            "-m",
            "sh",
            "-c",
            'mount -t tmpfs none /sys/kernel/btf; exec "$@"',
            "-",
        ]
        self.refuses(1, "CONFIG_DEBUG_INFO_BTF", "--", "true", before=hidden)

    def test_too_few_descriptors(self):
        for limit in range(8, 40):
            with self.subTest(limit):
                low = ["prlimit", f"--nofile={limit}"]
                self.refuses(1, "Too many open files", "--", "true", before=low)

    def test_output_that_cannot_be_written(self):
        self.refuses(1, "No space left on device", "-o", "/dev/full", "--", "true")
        self.refuses(1, "cannot create no/file", "-o", "no/file", "--", "touch", "ran")
        self.assertFalse((self.folder / "ran").exists())

    def test_a_mistake_leaves_an_earlier_trace_alone(self):
        (self.folder / "old").write_text("kept")
        self.refuses(1, "no process", "-o", "old", "-p", "4194304")
        self.assertEqual((self.folder / "old").read_text(), "kept")

    def test_a_closed_pipe_ends_it_quietly(self):
        target = self.start([ORDER, "hop", 1, 10**12, 0])
        reader, writer = os.pipe()
        os.close(reader)
        done = harness.run([FLOW, "-p", target.pid], stdout=writer)
        os.close(writer)
        self.assertEqual(done.stderr, "")
