"""Short of memory, a tracer works or says that memory ran out."""

import os
import resource

import harness

SPIN = ["perl", "-e", "1 until (times)[0] > 0.05"]
LIMITS_KIB = 20_000, 26_000, 32_000, 40_000, 48_000, 60_000


class ShortOfMemory(harness.KernelTestCase):
    def check(self, command, *options):
        if os.environ.get("TRACEKIT_SANITIZE"):
            self.skipTest("ASan cannot run in a capped address space")
        for limit_kib in LIMITS_KIB:
            limits = limit_kib << 10, resource.RLIM_INFINITY
            done = harness.run(
                [harness.tool(command), *options, "--", "prlimit", "--as=unlimited", *SPIN],
                status=None,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limits),
            )
            with self.subTest(limit_kib=limit_kib, said=done.stderr):
                self.assertIn(done.returncode, (0, 1))
                self.assertNotIn("5.15", done.stderr)
                if done.returncode:
                    self.assertRegex(done.stderr, "out of memory|memory ran out|allocate memory")

    def test_flow(self):
        self.check("flow")

    def test_flow_with_stacks(self):
        self.check("flow", "-k")

    def test_iotop(self):
        self.check("iotop-bpf", "--by", "file")

    def test_linetime(self):
        self.check("linetime", "--explain")

    def test_stacksample(self):
        self.check("stacksample", "--mode", "wall")
