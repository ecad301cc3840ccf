"""CPython's frames."""

import functools
import platform

import harness
import scripts_support
import stacks_support

# On arm64 it jumps to a function whose name is stripped.
FFI_CALL = "ffi_call" if platform.machine() == "x86_64" else r"\[libffi[^;]*"


class Python(scripts_support.ScriptTests, stacks_support.StackTest):
    runtime, default_program, file = "python", "/usr/bin/python3", "cases.py"
    options = ["-B", "-S"]
    main = "<module> (cases.py)"
    callback_frames = [FFI_CALL, "qsort(_r)?"]
    filler = r"\1i += 1\n"
    lines_of_heavy = (1, 2)

    @functools.cached_property
    def has_qualified_names(self):
        script = "import sys; print(sys.version_info >= (3, 11))"
        return harness.run([self.program(), "-c", script]).stdout == "True\n"

    def within(self, scope, name):
        return self.frame(f"{scope}.{name}" if self.has_qualified_names else name)

    def test_methods(self):
        profile = self.sample(self.command("methods"))
        for name in ("__init__", "größe"):
            method = self.within("Cart", name)
            self.assert_chain(profile, self.frame("methods"), method)

    def test_threads(self):
        profile = self.assert_calls_heavy("threads", self.frame("in_thread"))
        self.assertEqual(profile.count(self.main, self.frame("heavy")), 0, profile)
        self.assertRegex(profile.folded, r"run \(threading.py\);in_thread ")

    def test_generators(self):
        names = ("generators", "outer_generator", "inner_generator")
        self.assert_calls_heavy("generators", *self.chain(*names))

    def test_coroutines(self):
        calls = [self.within("coroutines.<locals>", name) for name in ("handle", "query")]
        profile = self.assert_calls_heavy("coroutines", *calls)
        self.assert_reaches(profile, self.frame("coroutines"), *calls, share=0.95)

    def test_function_at_the_address_of_a_freed_one(self):
        profile = self.sample(self.command("redefined"))
        seen = set()
        for stack in profile.stacks:
            made = [frame.split()[0].split("_") for frame in stack if "(<string>)" in frame]
            if self.frame("heavy") in stack:
                self.assertEqual(made, [["in", made[0][1]], ["made", made[0][1]]], stack)
                seen.add(made[0][1])
        self.assertGreaterEqual(len(seen), 30, profile)
