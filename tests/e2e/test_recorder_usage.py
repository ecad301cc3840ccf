"""What `stacksample record` keeps of disks and memory, read back with `iotop-bpf --read`."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import harness
import iotop_support
from iotop_cases import MIB, named
from iotop_support import IO, totals, wait_for_stop
from recorder_support import STACKSAMPLE, report, sql, stacksample, varints

USAGE_LAYER, GROWN, SHRUNK = 16, 14, 15


class Usage(iotop_support.TestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "stacks.db"

    def read(self, *arguments):
        return totals("--read", self.path, *arguments)

    def read_so_far(self, *arguments):
        done = harness.run([iotop_support.IOTOP, "--json", "--read", self.path, *arguments], None)
        return harness.json_lines(done.stdout)[-1]["rows"] if not done.returncode else []

    def test_fio_is_the_first_row_with_its_own_figure(self):
        fio = harness.need_program("fio")
        mount, device = self.enterContext(harness.loop_disk())
        job = f"{fio} --name=flood --directory={mount} --rw=write --bs=1M --size=32M --direct=1"
        job += f" --loops=4 --thread --numjobs=2 --output-format=json --output={self.folder}/fio"
        victim = f"{IO} name victim write {mount}/log 1 fsync {mount}/log"
        stacksample("record", self.path, "--", "sh", "-c", f"{victim} & {job}; wait")

        jobs = json.loads((self.folder / "fio").read_text())["jobs"]
        written = sum(job["write"]["io_bytes"] for job in jobs)
        total = self.read()
        first = total["rows"][0]
        self.assertEqual((first["comm"], first["exited"]), ("fio", True))
        self.assertAlmostEqual(first["disk_write_bytes"], written, delta=written / 100)
        self.assertGreater(first["io_wait_ns"], 0)
        self.assertIn("--name=flood", first["cmdline"])
        self.assertTrue(named(total["rows"], comm="victim"))
        [disk] = named(self.read("--by", "device")["rows"], device=device)
        self.assertAlmostEqual(disk["disk_write_bytes"], written + MIB, delta=written / 100)
        self.assertGreater(disk["latency_mean_ns"], 0)

    def test_200_short_lived_writers_are_all_there(self):
        mount, _ = self.enterContext(harness.loop_disk())
        steps = ["name", "brief", "spawn", 200, "direct-write", mount / "%d", 1]
        stacksample("record", self.path, "--", IO, *steps)
        total = self.read()
        writers = [row for row in total["rows"] if row["disk_write_bytes"] >= MIB]
        self.assertEqual(len({row["pid"] for row in writers}), 200)
        self.assertEqual((total["lost"], {row["exited"] for row in writers}), (0, {True}))
        [row] = named(self.read("--by", "command")["rows"], comm="brief")
        self.assertAlmostEqual(row["disk_write_bytes"], 200 * MIB, delta=2 * MIB)

    def test_only_what_follows_the_start_counts_and_a_kill_keeps_it(self):
        mount, _ = self.enterContext(harness.loop_disk())
        steps = ["direct-write", mount / "a", 8, "stop", "direct-write", mount / "a", 3, "stop"]
        writer = self.start_stopped(*steps)
        recorder = self.start_tracer([STACKSAMPLE, "record", self.path, "-p", writer.pid])
        self.run_to_stop(writer)
        harness.wait_until(lambda: named(self.read_so_far(), disk_write_bytes=3 * MIB), "a commit")
        recorder.kill()
        recorder.wait()
        [row] = self.read()["rows"]
        self.assertEqual((row["disk_write_bytes"], row["exited"]), (3 * MIB, False))

    def test_a_process_that_takes_the_name_counts_from_then(self):
        mount, _ = self.enterContext(harness.loop_disk())
        name = f"w{time.time_ns() % 10**12}"
        self.start_stopped("name", name, "stop")
        recorder = self.start_tracer([STACKSAMPLE, "record", self.path, "--name", name])
        write = ["direct-write", mount / "a"]
        harness.run([IO, *write, 8, "name", name, *write, 2])
        recorder.terminate()
        self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
        self.assertEqual(self.read()["sum"]["disk_write_bytes"], 2 * MIB)

    def test_a_forked_worker_has_its_own_title(self):
        parent = self.start_stopped("stop", "spawn", 1, "title", "db: worker", "stop")
        recorder = self.start_tracer([STACKSAMPLE, "record", self.path, "-p", parent.pid])
        # Held, so that it cannot look before the title is there.
        recorder.send_signal(signal.SIGSTOP)
        wait_for_stop(recorder.pid)
        parent.send_signal(signal.SIGCONT)
        children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
        worker = int(harness.wait_until(children.read_text, "the fork"))
        self.addCleanup(os.kill, worker, signal.SIGKILL)
        wait_for_stop(worker)
        recorder.send_signal(signal.SIGCONT)
        harness.wait_until(lambda: named(self.read_so_far(), cmdline="db: worker"), "the title")

    def test_growth_and_faults_belong_to_the_process_that_the_samples_have(self):
        stop = "signal.raise_signal(signal.SIGSTOP)"
        grow = f"import signal; {stop}; held = b'x' * (96 << 20); {stop}"
        grower = self.start([sys.executable, "-c", grow])
        wait_for_stop(grower.pid)
        options = ["--mode", "cpu,stall,faults", "-p", grower.pid]
        recorder = self.start_tracer([STACKSAMPLE, "record", self.path, *options])
        self.run_to_stop(grower)
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(harness.TIMEOUT), 0)

        self.assertEqual(sql(self.path, "SELECT pid FROM processes"), [(grower.pid,)])
        self.assertAlmostEqual(self.growth_kib() << 10, 96 * MIB, delta=4 * MIB)
        touched = report(self.path, "--mode", "faults").total()
        self.assertAlmostEqual(touched, 96 * MIB, delta=10 * MIB)

    def growth_kib(self):
        """From the single samples, as docs/recording-format.md describes them."""
        chunks = "SELECT body FROM chunks JOIN bodies ON chunk = id WHERE level = 0 AND mode = "
        growth = 0
        for (body,) in sql(self.path, chunks + str(USAGE_LAYER)):
            numbers, weight = varints(body), 0
            for _ in numbers:
                if not next(numbers):
                    next(numbers), next(numbers)
                counter = next(numbers)
                weight = next(numbers) if next(numbers) & 1 else weight
                growth += weight * {GROWN: 1, SHRUNK: -1}.get(counter, 0)
        return growth
