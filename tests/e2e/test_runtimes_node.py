"""JavaScript frames, read from a Node.js that was given no flag for us. TRACEKIT_NODE picks it."""

import os
import re

import harness
from jit_support import BRIDGE, SOURCES, JitCases
from stacks_support import StackTest

TSC = "/usr/share/nodejs/typescript/lib/tsc.js"


class Node(JitCases, StackTest):
    OUTERMOST, BRIDGE = "node::Start", "node_bridge"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.node = os.environ.get("TRACEKIT_NODE") or harness.need_program("node")
        options = harness.run([cls.node, "--v8-options"]).stdout
        cls.no_maglev = ["--no-maglev"] if "--maglev " in options else []
        cls.has_maglev = bool(re.search(r"--maglev .*\n.*default: --maglev", options))

    def command(self, case, *flags):
        return [self.node, *flags, SOURCES / "chain.js", case, BRIDGE]

    def frame(self, function):
        return rf"{function} \(chain\.js\)"

    def is_main_thread(self, name):
        return name == "node" or name.endswith("MainThread")

    def test_split_while_it_is_recompiled(self):
        self.check_split()

    def test_split_without_the_last_compiler(self):
        self.check_split("--no-turbofan" if self.has_maglev else "--no-opt")

    def test_lines_in_the_interpreter(self):
        self.check_lines("--no-opt", "--no-sparkplug", *self.no_maglev)

    def test_lines_in_baseline_code(self):
        self.check_lines("--no-opt", "--always-sparkplug", *self.no_maglev)

    def test_lines_and_inlining_in_optimised_code(self):
        self.check_lines("--no-concurrent-recompilation", *self.no_maglev)

    def test_inlining_without_the_last_compiler(self):
        self.check_callback("--no-turbofan" if self.has_maglev else "--no-opt")

    def test_sleeper(self):
        profile = self.asleep()
        self.assertGreater(self.chains(profile)["main run sleeper"], 0, profile)
        self.assertGreater(profile.count("node::Start", "sleeper (chain.js)"), 0, profile)

    def test_what_the_collector_moves(self):
        flags = "--expose-gc", "--compact-on-every-full-gc"
        profile = self.run_case("churn", *flags, milliseconds=800)
        allowed = "main run churn", "main run churn young", "main run", "main"
        for stack, count in profile.stacks.items():
            names = [frame.split()[0] for frame in stack if re.match(self.frame(r"\w+"), frame)]
            if names and "[truncated]" not in stack:
                self.assertIn(" ".join(names), allowed, stack)
        self.assertGreater(profile.count("made (<eval>)", "young (chain.js)"), 5, profile)
        # How many are moved before they are read depends on the machine's speed. Each must say so.
        self.assert_whole(profile, share=0)
        marked = profile.count("[truncated]")
        self.assertEqual(marked, profile.truncated, profile)
        self.assertGreater(profile.samples - marked, 20, profile)
        if marked > 1 + 0.01 * profile.samples:
            self.assertIn("in unreadable JavaScript frames", profile.log)

    def test_names_of_any_script_and_size(self):
        profile = self.run_case("names", milliseconds=200)
        self.assertGreater(profile.count("größe世界 (<eval>)", "heavy (chain.js)"), 5, profile)
        self.assertRegex(profile.folded, r";x{200,1024}[^x;]* \(<eval>\);heavy")

    def test_tsc(self):
        if not os.path.exists(TSC):
            harness.cannot_run("needs Debian's node-typescript")
        source = self.folder / "small.ts"
        source.write_text("export const sum = [1, 2].map((x) => x * 2).length;\n")
        profile = self.sample([self.node, TSC, "--lib", "es5", source], hertz=299, cwd=self.folder)
        self.assertRegex(profile.folded, r"node::Start;.*executeCommandLine .*;checkSourceFile")
        self.assert_whole(profile, share=0.95)
