"""Each use works with the capabilities that the docs name, and with no fewer."""

import os
from pathlib import Path

import harness
from install_capabilities import TRY, documented

# The broadest come first, so that a search drops them if narrower ones will do.
CANDIDATES = (
    "sys_admin dac_override setuid setgid kill net_admin ipc_lock checkpoint_restore "
    "sys_ptrace dac_read_search syslog perfmon bpf"
).split()


def works(use, capabilities):
    path = f"{harness.BUILD / 'bin'}:{harness.BUILD / 'workloads'}:/usr/bin:/bin"
    argv = [TRY, use, ",".join(sorted(capabilities))]
    return harness.run(argv, status=None, env={**os.environ, "PATH": path}).returncode == 0


def find_least(use, capabilities):
    least = set(capabilities)
    for name in sorted(least, key=CANDIDATES.index):
        if works(use, least - {name}):
            least.remove(name)
    return least


class Capabilities(harness.KernelTestCase):
    def test_the_documented_sets_are_the_least(self):
        harness.need_program("setpriv")
        is_paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
        uses = documented()
        self.assertGreaterEqual(len(uses), 8)
        for use, capabilities in uses.items():
            with self.subTest(use):
                if is_paranoid and use == "stacksample":
                    continue  # tests/guest/test_install.py has Debian's kernels
                if not works(use, capabilities):
                    self.assertTrue(works(use, CANDIDATES), "it fails with any capabilities")
                    self.fail(f"it needs {sorted(find_least(use, CANDIDATES))}")
                self.assertEqual(find_least(use, capabilities), capabilities)
