"""iotop-bpf under strain. Each case ends with true numbers, or with a loss that is stated."""

import json
import os
import re
import signal

import harness
import iotop_support
from iotop_support import IO, IOTOP, totals


def written(rows):
    return sum(row["write_bytes"] for row in rows)


class Faults(iotop_support.TestCase):
    def test_a_fork_storm_folds_the_smallest_rows(self):
        script = f"{IO} name large null 9000; for i in 1 2; do {IO} spawn 6000 null 10 & done; wait"
        done = harness.run([IOTOP, "--json", "--buffer", "8M", "--", "sh", "-c", script])
        *intervals, total = harness.json_lines(done.stdout)
        (other,) = [row for row in total["rows"] if row["other"]]
        self.assertEqual((len(total["rows"]), total["folded"], total["lost"]), (10001, 2004, 0))
        self.assertEqual(other["write_bytes"], 2002 * 10)
        self.assertEqual(total["rows"][1]["comm"], "large")
        self.assertEqual(written(total["rows"]), 9000 + 12000 * 10)
        self.assertEqual(sum(written(line["rows"]) for line in intervals), 9000 + 12000 * 10)

    def test_ten_thousand_threads(self):
        target = self.start_stopped("stop", "threads", 10000, "stop")
        options = ["--json", "-o", "-d", "0.5", "--buffer", "8M", "-p", target.pid]
        threads = self.start_iotop(*options, "--by", "thread")
        self.run_to_stop(target)
        seen = 0
        while seen < 10000:
            rows = json.loads(threads.stdout.readline())["rows"]
            seen += sum(row["writes"] for row in rows if not row["exited"])
        target.kill()
        total = harness.json_lines(self.finish(threads))[-1]
        self.assertEqual((written(total["rows"]), total["lost"]), (10000 * 100, 0))
        parked = [row for row in total["rows"] if row["comm"] == "parked" and row["exited"]]
        self.assertEqual(len({row["tid"] for row in parked}), 10000)

    def stopped_meanwhile(self, *steps, options=()):
        """The target runs from its first stop to its second while the tracer is stopped."""
        target = self.start_stopped("stop", *steps)
        tracer = self.start_iotop("--json", "-d", "0.05", *options, "-p", target.pid)
        tracer.send_signal(signal.SIGSTOP)
        iotop_support.wait_for_stop(tracer.pid)
        target.send_signal(signal.SIGCONT)
        target.wait(harness.TIMEOUT)
        tracer.send_signal(signal.SIGCONT)
        return harness.json_lines(self.finish(tracer))[-1], self.stderr_of(tracer)

    def test_stopped_and_continued(self):
        total, _ = self.stopped_meanwhile("spawn", 500, "null", 10)
        rows = total["rows"]
        self.assertEqual((len(rows), written(rows), total["lost"]), (501, 5000, 0))

    def test_exits_that_do_not_fit_keep_their_bytes(self):
        total, errors = self.stopped_meanwhile("spawn", 500, "null", 10, options=["--buffer", "8K"])
        named = [row for row in total["rows"] if row["writes"] and not row["other"]]
        self.assertEqual(written(total["rows"]), 5000)
        self.assertLess(len(named), 500)
        self.assertIn(total["lost"] + len(named), (500, 501))
        self.assertIn(f"warning: {total['lost']} exits are in the (other) row", errors)

    def test_a_lost_exit_is_not_counted_twice(self):
        target = self.start_stopped("stop", "threads", 300, "stop")
        tracer = self.start_iotop("--json", "-a", "-d", "0.05", "--buffer", "8K", "-p", target.pid)
        self.run_to_stop(target)
        while json.loads(tracer.stdout.readline())["sum"]["writes"] < 300:
            continue
        tracer.send_signal(signal.SIGSTOP)
        iotop_support.wait_for_stop(tracer.pid)
        target.kill()
        target.wait()
        tracer.send_signal(signal.SIGCONT)
        total = harness.json_lines(self.finish(tracer))[-1]
        self.assertGreater(total["losses"]["exits"], 0)
        self.assertEqual(written(total["rows"]), 300 * 100)

    def test_a_full_table_of_files(self):
        options = ["--by", "file", "--max-files", 20, "-d", "1h"]
        command = ["--", IO, "files", self.folder / "%d", 100]
        total = totals(*options, *command)
        (other,) = [row for row in total["rows"] if row["other"]]
        self.assertEqual(written(total["rows"]), 1000)
        self.assertGreaterEqual(other["writes"], 80)
        self.assertGreaterEqual(total["losses"]["file_calls"], other["writes"])
        text = harness.run([IOTOP, *options, *command]).stdout
        self.assertRegex(text, r"\nLost +\d+ calls are in the \(other\) row: raise --max-files")

    def test_a_request_with_no_completion_is_stated(self):
        total = totals("--", IO, "silent-uring", "/dev/null")
        self.assertEqual((total["lost"], total["losses"]["operations"]), (1, 1))

    def test_an_old_io_uring_is_mentioned_only_when_it_is_used(self):
        old = {**os.environ, "TRACEKIT_WITHOUT": "io_kiocb"}
        self.assertEqual(harness.run([IOTOP, "--", IO, "null", 1], env=old).stderr, "")
        done = harness.run([IOTOP, "--", IO, "uring", self.folder / "a", 2], env=old)
        self.assertEqual(done.stderr.count("too old to count its logical I/O"), 1)

    def test_a_full_disk(self):
        target = self.start_stopped("stop")
        argv = [IOTOP, "--json", "-d", "0.01", "--output", "/dev/full", "-p", target.pid]
        self.assertEqual(
            harness.run(argv, status=1).stderr,
            "iotop-bpf: cannot write /dev/full: No space left on device; "
            "free some space or write elsewhere\n",
        )

    def test_an_output_that_cannot_be_made_does_not_run_the_command(self):
        marker = self.folder / "ran"
        argv = [IOTOP, "--output", self.folder / "no/out", "--", IO, "files", marker, 1]
        self.assertIn("cannot create", harness.run(argv, status=1).stderr)
        self.assertFalse(marker.exists())

    def test_a_low_descriptor_limit(self):
        statuses = set()
        for limit in (*range(8, 72, 5), 1024):
            argv = ["prlimit", f"--nofile={limit}", IOTOP, "--json", "--", IO, "null", 9]
            done = harness.run(argv, status=None)
            statuses.add(done.returncode)
            if done.returncode:
                self.assertRegex(done.stderr, r"\Aiotop-bpf: [^\n]*Too many open files[^\n]*\n\Z")
            else:
                self.assertEqual(written(harness.json_lines(done.stdout)[-1]["rows"]), 9)
        self.assertEqual(statuses, {0, 1})

    def test_two_copies_agree_and_one_may_be_killed(self):
        target = self.start_stopped("stop", "null", 5, "stop", "spawn", 50, "null", 100)
        tracers = [self.start_iotop("--json", "-p", target.pid) for _ in range(3)]
        self.run_to_stop(target)
        search = ["grep", "-rhs", "prog_id", f"/proc/{tracers[0].pid}/fdinfo"]
        facts = harness.run(search, status=None).stdout
        programs = set(re.findall(r"^prog_id:\s+(\d+)", facts, re.M))
        self.assertTrue(programs)
        tracers.pop(0).kill()
        target.send_signal(signal.SIGCONT)
        self.assertEqual(target.wait(harness.TIMEOUT), 0)
        for tracer in tracers:
            self.assertEqual(written(harness.json_lines(self.finish(tracer))[-1]["rows"]), 5005)

        def loaded():
            listing = harness.run([harness.need_program("bpftool"), "prog"], status=None).stdout
            return programs & set(re.findall(r"^(\d+):", listing, re.M))

        harness.wait_until(lambda: not loaded(), "the killed copy's programs to go")

    def test_bystanders_and_children_left_out(self):
        self.start([IO, "forever", "null", 1])
        total = totals("--no-children", "--", IO, "null", 40, "spawn", 3, "null", 500)
        self.assertEqual([row["write_bytes"] for row in total["rows"]], [40])
