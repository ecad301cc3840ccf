"""iotop-bpf's figures, on a loop device with ext4."""

import os
import tempfile
from pathlib import Path

import harness
import iotop_cases as cases
from iotop_cases import MIB
from iotop_support import IO, IOTOP, totals

START_TRACER = """
    start_tracer() {
        name=$1
        shift
        "$@" --verbose >$name.out 2>$name.err & TRACER=$!
        until grep -qs ': tracing' $name.err; do kill -0 $TRACER; sleep 0.02; done
    }
"""


class OnLoopDevice(cases.Checks, harness.KernelTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.mount, cls.device = cls.enterClassContext(harness.loop_disk(640))
        cls.results = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # A cold binary would add disk reads of its own.
        Path(IO).read_bytes()
        path = f"{Path(IOTOP).parent}:{Path(IO).parent}:{os.environ['PATH']}"
        script = START_TRACER + cases.PREPARE + cases.START + cases.WORK + cases.STOP
        harness.run(
            [*harness.OWN_PID_NAMESPACE, "sh", "-ec", script],
            cwd=cls.results,
            env={**os.environ, "PATH": path, "D": str(cls.mount)},
        )

    def report(self, view):
        return harness.json_lines((self.results / f"{view}.out").read_text())

    def test_every_form_through_the_classic_hooks(self):
        environment = {**os.environ, "TRACEKIT_SYSCALL_HOOKS": "classic"}
        argv = [IOTOP, "--json", "--verbose", "--", IO, "forms", self.mount / "classic"]
        done = harness.run(argv, env=environment)
        self.assertIn("using the classic syscall hooks", done.stderr)
        self.assert_forms(harness.json_lines(done.stdout)[-1]["rows"][0])

    def test_every_form_from_a_32_bit_program(self):
        harness.need_x86("the 32-bit workload is for x86")
        program = harness.workload("iotop_io32")
        self.assert_forms(totals("--", program, "forms", self.mount / "32")["rows"][0])
        (row,) = totals("--", program, "aio", self.mount / "aio32", 2)["rows"]
        self.assertEqual((row["read_bytes"], row["write_bytes"]), (2 * MIB, 2 * MIB))

    def test_direct_io_is_waited_for(self):
        total = totals("--", IO, "direct-write", self.mount / "wait", 32)
        (row,) = total["rows"]
        self.assertGreater(row["io_wait_ns"], 0)
        self.assertLess(row["io_wait_ns"], total["seconds"] * 1e9)

    def test_paths_long_deep_and_beyond_the_limit(self):
        long = self.mount.joinpath(*["d" * 250] * 15, "f")
        deep = self.mount.joinpath(*["d"] * 50, "f")
        deeper = self.mount.joinpath(*["e"] * 100, "f")
        steps = []
        for path in (long, deep, deeper):
            path.parent.mkdir(parents=True)
            steps += ["files", path, 1]
        paths = {row["path"] for row in totals("--by", "file", "--", IO, *steps)["rows"]}
        self.assertLessEqual({str(long), str(deep), "..." + "/e" * 64 + "/f"}, paths)

    def test_a_new_file_with_an_old_inode_is_another_row(self):
        script = f"cd {self.mount}; {IO} files old 1; rm old; {IO} files new 1"
        rows = totals("--by", "file", "--", "sh", "-c", script)["rows"]
        for name in ("old", "new"):
            self.one(rows, path=f"{self.mount}/{name}", write_bytes=10)

    def test_a_file_that_is_only_mapped_has_its_path(self):
        path = self.mount / "with blank" / "mapped"
        path.parent.mkdir()
        rows = totals("--by", "file", "--", IO, "map-write", path, 1)["rows"]
        self.one(rows, path=str(path), disk_write_bytes=MIB)
