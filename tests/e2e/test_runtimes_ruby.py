"""Ruby's frames."""

import harness
import scripts_support
import stacks_support


class Ruby(scripts_support.ScriptTests, stacks_support.StackTest):
    runtime, default_program, file = "ruby", "ruby", "cases.rb"
    options = ["--disable-gems"]
    main = "<main> (cases.rb)"
    callback_frames = ["each_line", r"(strio_each|\[stringio\.so[^;]*)", r"block in callback [^;]*"]
    filler = r"\1i += 1\n"
    lines_of_heavy = (2,)

    def test_methods(self):
        self.assert_calls_heavy("methods", *self.chain("methods", "größe"))

    def test_blocks_and_c_functions(self):
        outer, inner = self.chain("block in blocks", "block (2 levels) in blocks")
        calls = [self.frame("blocks"), "each_pair", outer, "each_char", inner]
        self.assert_calls_heavy("blocks", *calls)

    def test_threads(self):
        calls = self.chain("block (2 levels) in threads", "in_thread")
        profile = self.assert_calls_heavy("threads", *calls)
        self.assertEqual(profile.count(self.main, self.frame("heavy")), 0, profile)

    def test_threads_that_were_already_asleep(self):
        """Each has a frame of a mebibyte near its start."""
        script = """
            def rest = sleep
            threads = Array.new(20) { Thread.new { rest } }
            Thread.pass until threads.all?(&:stop?)
            $stdout.syswrite "ready\\n"
            sleep
        """
        process = self.start_ready([self.program(), *self.options, "-e", script])
        profile = self.profile_asleep(process.pid)
        self.assertGreaterEqual(profile.count("rest (-e)", "sleep"), 0.8 * profile.total, profile)
        self.assertEqual(profile.truncated, 0, profile)

    def test_fibers(self):
        self.assert_calls_heavy("fibers", *self.chain("block in fibers", "in_fiber"))

    def test_yjit(self):
        self.options = [*self.options, "--yjit", "--yjit-call-threshold=1"]
        if "+YJIT" not in harness.run([self.program(), "--yjit", "-v"], status=None).stdout:
            self.skipTest("this Ruby has no YJIT")
        self.test_split_in_a_running_process()
        self.test_native_code_calls_back()
        self.test_blocks_and_c_functions()
