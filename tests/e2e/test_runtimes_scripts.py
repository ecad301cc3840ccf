"""What holds for all interpreters, tried on Debian's Python: modes, options and bad targets."""

import re
import shutil
import struct
import sys
from pathlib import Path

import harness
import scripts_support
import stacks_support

PYTHON = ["/usr/bin/python3", "-B", "-S"]
CASES = scripts_support.CASES / "cases.py"
HEAVY = ["outermost (cases.py)", "middle (cases.py)", "heavy (cases.py)"]


class Options(stacks_support.StackTest):
    def test_no_runtimes_gives_the_native_view(self):
        profile = self.sample([*PYTHON, CASES, "short"], ["--no-runtimes"])
        self.assert_reaches(profile, "Py_BytesMain", "_PyEval_EvalFrameDefault")
        self.assertNotIn(".py)", profile.folded)

    def test_wall_time_has_both_work_and_sleeps(self):
        script = self.folder / "both.py"
        script.write_text(
            "import time\n"
            "def work(): sum(range(200000))\n"
            "def rest(): time.sleep(0.005)\n"
            "for _ in range(30): work(); rest()\n"
        )
        profile = self.sample([*PYTHON, script], ["--mode", "wall"])
        self.assert_reaches(profile, "<module> (both.py)", "work (both.py)")
        self.assertGreaterEqual(profile.count("<module> (both.py)", "rest (both.py)"), 100)

    def test_version_that_is_not_known(self):
        data = Path(PYTHON[0]).read_bytes()
        version = struct.pack("<Q", sys.hexversion)
        self.assertIn(version, data)
        future = Path(self.copy(PYTHON[0]))
        future.write_bytes(data.replace(version, struct.pack("<Q", 0x036300F0)))
        profile = self.sample(["sh", "-c", '"$@"; "$@"', "sh", future, "-BS", CASES, "short"])
        self.assertRegex(
            profile.log.splitlines()[0],
            f"cannot read the Python frames of {future}: it is version 3.99; CPython .* would",
        )
        self.assertEqual(len(profile.log.splitlines()), 2, profile)
        self.assert_reaches(profile, "Py_BytesMain", "_PyEval_EvalFrameDefault")
        self.assertNotIn(".py)", profile.folded)

    def test_program_that_starts_an_interpreter(self):
        profile = self.sample([shutil.which("env"), *PYTHON, CASES, "threads"])
        self.assert_reaches(profile, *HEAVY)

    def loaded_instructions(self, *argv):
        tracer = self.attach(self.start(argv))
        texts = [path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir()]
        sizes = re.findall(r"verified_insns:\s*(\d+)", "".join(texts))
        return sum(map(int, sizes)) or harness.cannot_run("the kernel does not count instructions")

    def test_walkers_are_left_out_if_no_target_can_need_them(self):
        without = self.loaded_instructions("sleep", "1000")
        self.assertGreater(self.loaded_instructions("perl", "-e", "sleep"), without + 1000)


class DamagedMemory(stacks_support.StackTest):
    def survive(self, case):
        profile = self.sample([*PYTHON, scripts_support.CASES / "damaged.py", case], hertz=499)
        self.assert_reaches(profile, "_start", "<module> (damaged.py)", "sound (damaged.py)")
        return profile

    def assert_truncated(self, case):
        profile = self.survive(case)
        self.assert_reaches(profile, "[truncated]", "spin_with (damaged.py)", share=0.95)
        self.assertRegex(profile.log, r"\d\d in unreadable Python frames")

    def test_cycle(self):
        profile = self.survive("cycle")
        self.assertGreaterEqual(profile.count("[truncated]", "Py_BytesMain"), 20, profile)
        self.assertEqual(profile.count(*["cycle (damaged.py)"] * 2), 0, profile)
        self.assertRegex(profile.log, r"\d\d in unreadable Python frames")

    def test_wild_pointer(self):
        self.assert_truncated("wild_pointer")

    def test_frame_whose_code_is_something_else(self):
        self.assert_truncated("not_code")

    def test_name_that_claims_a_gigabyte(self):
        profile = self.survive("huge_length")
        self.assertGreaterEqual(profile.count("spin_with (damaged.py)"), 20, profile)
        self.assertLess(max(map(len, profile.frames())), 1000)

    def test_long_name_is_cut_and_stays_text(self):
        profile = self.survive("long_name")
        (name,) = [frame for frame in profile.frames() if "\U0001f600" in frame]
        self.assertRegex(name, "^[^\x1b]*\U0001f600{62}\\.\\.\\. \\(damaged.py\\)$")
        self.assert_reaches(profile, "long_name (damaged.py)", name)
