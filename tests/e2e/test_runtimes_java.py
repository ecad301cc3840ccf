"""Java frames, read from a JVM that was given no flag for us. TRACEKIT_JAVA picks the JVM."""

import os
import shutil
import tempfile
from pathlib import Path

import harness
from jit_support import BRIDGE, SOURCES, JitCases
from stacks_support import StackTest, let_run


class Java(JitCases, StackTest):
    OUTERMOST, BRIDGE = "start_thread", "Java_Chain_bridge"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.java = os.environ.get("TRACEKIT_JAVA") or harness.need_program("java")
        cls.javac = Path(shutil.which(cls.java)).resolve().with_name("javac")
        cls.classes = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tracekit-"))
        harness.run([cls.javac, "-d", cls.classes, SOURCES / "Chain.java"])

    def command(self, case, *flags):
        common = ["-XX:-UsePerfData", "-XX:+DisableAttachMechanism", "-cp", self.classes]
        return [self.java, *common, *flags, "Chain", case, BRIDGE]

    def frame(self, function):
        return rf"Chain\.{function}_\[[ij]\]"

    def is_main_thread(self, name):
        return name == "main"

    def test_split_while_it_is_recompiled(self):
        self.check_split()

    def test_lines_in_the_interpreter(self):
        self.assertNotIn("_[i];Chain", self.check_lines("-Xint").folded)

    def test_lines_in_c1(self):
        self.check_lines("-XX:TieredStopAtLevel=1", "-Xbatch")

    def test_lines_and_inlining_in_c2(self):
        profile = self.check_lines("-XX:-TieredCompilation", "-Xbatch")
        self.assertRegex(profile.folded, r"Chain\.inner \(Chain\.java:\d+\)_\[i\];Chain\.leaf")

    def test_prologues_and_stubs(self):
        for flags in [], ["-Xint"]:
            profile = self.run_case("calls", *flags, milliseconds=600)
            chains = self.chains(profile)
            # What is inlined between two safepoints may go to its caller, but to no other method.
            right = sum(n for chain, n in chains.items() if chain.startswith("main run"))
            self.assertGreater(chains["main run calls"], 20, profile)
            self.assertNotRegex(profile.folded, r"hashCode_\[i\];[^;]*(arraycopy|Nanos)")
            self.assertGreaterEqual(right, 0.95 * chains.total(), profile)
            self.assert_whole(profile, share=0.98)

    def test_sleepers_have_their_stacks_and_whole_names(self):
        profile = self.asleep()
        self.assertGreater(self.chains(profile)["main run sleeper"], 0, profile)
        names = {stack[0] for stack in profile.stacks if "Chain.sleeper_[j]" in stack}
        self.assertIn("a long name: größe 世界", names)
        self.assertEqual(len([name for name in names if name.startswith("x" * 30)]), 1, names)

    def test_in_a_container(self):
        container = self.start_ready([*harness.OWN_PID_NAMESPACE, *self.command("split")])
        java = int(harness.run(["pgrep", "-P", container.pid]).stdout)
        profile = self.profile(container, until=lambda: let_run(java, 200))
        self.assert_reaches(profile, "Chain.main_[j]", "Chain.heavy_[j]")

    def test_javac(self):
        source = self.folder / "Many.java"
        method = "<T> long m%d(java.util.List<T> l) { return l.stream().map(x -> x).count(); }"
        source.write_text("class Many {" + "\n".join(method % i for i in range(100)) + "}")
        profile = self.sample([self.javac, "-J-XX:-UsePerfData", source], hertz=299)
        self.assertRegex(profile.folded, r"javac\.Main\.main_\[j\];.*javac\.comp\.Attr\.")
        self.assert_whole(profile, share=0.95)
