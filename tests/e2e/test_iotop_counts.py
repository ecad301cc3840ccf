"""iotop-bpf's figures, on a loop device with ext4."""

import os
import platform
import shutil
import tempfile
from pathlib import Path

import harness
import iotop_cases
from iotop_cases import MIB
from iotop_support import IO, IOTOP, totals


class OnLoopDevice(iotop_cases.Checks, harness.KernelTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.mount, cls.device = cls.enterClassContext(harness.loop_disk())
        cls.results = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # A cold binary would add disk reads of its own.
        Path(IO).read_bytes()

    def disk(self, case):
        return self.mount / case, self.device

    def report(self, case, name):
        if not (self.results / case).exists():
            (self.results / case).mkdir()
            (self.mount / case).mkdir()
            path = f"{Path(IOTOP).parent}:{Path(IO).parent}:{os.environ['PATH']}"
            harness.run(
                ["sh", "-ec", iotop_cases.PRELUDE + iotop_cases.SCRIPTS[case]],
                cwd=self.results / case,
                env={**os.environ, "PATH": path, "D": str(self.mount / case)},
            )
            shutil.rmtree(self.mount / case)
        return harness.json_lines((self.results / case / f"{name}.json").read_text())

    def test_every_form_through_the_classic_hooks(self):
        environment = {**os.environ, "TRACEKIT_SYSCALL_HOOKS": "classic"}
        argv = [IOTOP, "--json", "--verbose", "--", IO, "forms", self.mount / "classic"]
        done = harness.run(argv, env=environment)
        self.assertIn("using the classic syscall hooks", done.stderr)
        self.assert_forms(harness.json_lines(done.stdout)[-1]["rows"][0])

    def test_every_form_from_a_32_bit_program(self):
        if platform.machine() != "x86_64":
            self.skipTest("the 32-bit workload is for x86")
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
