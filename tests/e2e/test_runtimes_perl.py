"""Perl's frames."""

import harness
import scripts_support
import stacks_support


class Perl(scripts_support.ScriptTests, stacks_support.StackTest):
    runtime, default_program, file = "perl", "perl", "cases.pl"
    main = "<main> (cases.pl)"
    callback_frames = ["List::Util::first", r"(XS_List__Util_first|\[Util\.so[^;]*)"]
    filler = r"\1$i++;\n"

    def frame(self, name):
        return super().frame(name if "::" in name else f"main::{name}")

    def test_methods_and_destructors(self):
        profile = self.sample(self.command("methods"))
        self.assert_chain(profile, *self.chain("methods", "Cart::total"))
        self.assert_reaches(profile, "perl_run", self.frame("Cart::DESTROY"))

    def test_code_that_runs_while_a_module_is_loaded(self):
        (self.folder / "Slow.pm").write_text("package Slow; my $x; $x += $_ for 1 .. 3e6; 1")
        (self.folder / "uses.pl").write_text("use Slow;")
        profile = self.sample([self.program(), "-I", self.folder, self.folder / "uses.pl"])
        self.assert_chain(profile, "main::BEGIN (uses.pl)", "<eval> (Slow.pm)")

    def test_threads(self):
        if "define" not in harness.run([self.program(), "-V:useithreads"]).stdout:
            self.skipTest("this Perl has no threads")
        profile = self.assert_calls_heavy("threads", self.frame("in_thread"))
        self.assertEqual(profile.count(self.frame("threads"), self.frame("heavy")), 0, profile)

    def test_sort_block(self):
        self.assert_calls_heavy("sorts", self.main, *self.chain("sorts", "compare"))

    def test_eval_of_a_string(self):
        self.assert_calls_heavy("evals", self.frame("evals"), "<eval> ((eval 1))")

    def test_xs_sub(self):
        profile = self.sample(self.command("native"))
        self.assert_chain(profile, self.frame("native"), "List::Util::maxstr")
        in_caller = profile.count(self.frame("native"))
        self.assertGreaterEqual(profile.count("List::Util::maxstr"), in_caller / 2, profile)
