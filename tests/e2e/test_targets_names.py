"""--name, in a PID namespace of the test's own, and what the loader does on other kernels."""

import os
import shutil

import harness

# The tracer's output goes to a file, and the script waits for lines in it.
SCRIPT = """
    : >log
    first/$NAME 600 & old=$!
    until grep -qx "$COMM" /proc/$old/comm; do sleep 0.01; done
    "$@" --verbose >trace 2>log & tracer=$!
    until grep -q ': tracing$' log; do kill -0 $tracer || exit; sleep 0.01; done
    kill $old; wait $old
    echo >other
    second/$NAME -c 'echo restarted; /bin/echo child; :' >/dev/null
    kill $tracer; wait $tracer
"""


class Names(harness.KernelTestCase):
    def through_a_restart(self, name, command, *options):
        for folder, program in ("first", "sleep"), ("second", "dash"):
            (self.folder / folder).mkdir(exist_ok=True)
            shutil.copy(harness.need_program(program), self.folder / folder / name)
        argv = [*harness.OWN_PID_NAMESPACE, "sh", "-c", SCRIPT, "sh", harness.tool(command)]
        environment = {**os.environ, "NAME": name, "COMM": name[:15]}
        harness.run([*argv, *options], cwd=self.folder, env=environment)
        return (self.folder / "trace").read_text()

    def written(self, name, glob, *options):
        trace = self.through_a_restart(
            name, "flow", "--json", "-e", "write", "--name", glob, *options
        )
        return [line["ret"] for line in harness.json_lines(trace) if line["type"] == "exit"]

    def test_flow_follows_a_restart_from_its_first_call(self):
        both = [len("restarted\n"), len("child\n")]
        self.assertEqual(self.written("shop-api", "sh?p-[a-c]*"), both)
        self.assertEqual(self.written("shop-api", "*api", "--no-children"), both[:1])
        self.assertEqual(self.written("a-name-of-twenty-two", "a-name-of-twenty-two"), both)

    def test_iotop(self):
        trace = self.through_a_restart("shop-api", "iotop-bpf", "--json", "--name", "shop-api")
        rows = harness.json_lines(trace)[-1]["rows"]
        self.assertEqual(sum(row["write_bytes"] for row in rows), len("restarted\nchild\n"))

    def test_linetime(self):
        trace = self.through_a_restart("shop-api", "linetime", "--name", "shop-api")
        self.assertEqual([line.split()[-1] for line in trace.splitlines()], ["restarted", "child"])

    def test_no_match_lists_the_near_ones(self):
        script = '"$0" --name dahs-shell; echo $?'
        shutil.copy(harness.need_program("dash"), self.folder / "dash-shell")
        argv = [*harness.OWN_PID_NAMESPACE, self.folder / "dash-shell", "-c", script]
        for command in "flow", "iotop-bpf", "stacksample", "linetime":
            done = harness.run([*argv, harness.tool(command)])
            self.assertEqual(done.stdout, "1\n")
            self.assertIn("no process is called 'dahs-shell'; near names: dash-shell", done.stderr)


class Loader(harness.KernelTestCase):
    def flow(self, status=0, **settings):
        argv = [harness.tool("flow"), "--verbose", "-e", "write", "--", "env"]
        return harness.run(argv, status=status, env={**os.environ, **settings})

    def test_a_small_btf_that_does_not_suit_gives_way_to_the_whole(self):
        done = self.flow(TRACEKIT_BTF="empty")
        self.assertIn("trying again with all of the kernel's types", done.stderr)
        self.assertIn("<- write = ", done.stdout)
        self.assertNotIn("TRACEKIT_BTF", done.stdout)
        self.assertNotIn("trying again", self.flow().stderr)

    def test_a_missing_hook_is_named(self):
        done = self.flow(status=1, TRACEKIT_WITHOUT="btf_trace_sched_process_fork")
        self.assertIn("lacks the BPF hook 'sched_process_fork'", done.stderr)
