"""stacksample beside perf, on a kernel that leaks one listener's build-ID flag to the others."""

import kernels
import vm
from stacks_support import Profile, StackAssertions

RECORD = "perf record -q -N --no-bpf-event -e cpu-clock"


class BesidePerf(StackAssertions, vm.GuestTest):
    kernel = kernels.OLDEST
    commands = ["stacksample"]
    workloads = ["stacks_cases"]
    programs = ["perf"]
    # On a disk, because the flag makes perf take a device's major number for a length.
    scenarios = {
        "perf_after_us": f"""
            cp /build/workloads/stacks_cases /mnt/disk/spin
            start_tracer trace stacksample
            {RECORD} -o /tmp/perf.data -- /mnt/disk/spin plain 200
            stop_tracer
            perf script -i /tmp/perf.data --show-mmap-events -F comm
        """,
        "perf_asks_for_build_ids": f"""
            {RECORD} --buildid-mmap -a -F 1 -o /tmp/other.data -- \\
                stacksample -F 99 -o folded -- /mnt/disk/spin plain 300 2>log
        """,
    }

    def test_perf_gets_its_own_records(self):
        mappings = self.result("perf_after_us").stdout
        self.assertRegex(mappings, r"@ \w+ fe:00 \d+ \d+\]: r-xp /mnt/disk/spin")

    def test_the_flag_on_our_records_is_ignored(self):
        result = self.result("perf_asks_for_build_ids")
        profile = Profile(result.text("folded"), result.text("log"))
        self.assertGreater(profile.count("main"), 0.7 * profile.count(), profile)
