"""Stacks under uprobes, whose trampoline is a breakpoint before 6.11 and a system call after."""

import vm
from stacks_support import Profile, StackAssertions


class Uprobes(StackAssertions, vm.GuestTest):
    commands = ["stacksample", "flow"]
    workloads = ["stacks_shipped"]
    scenarios = {
        "beside_flow": """
            stacks_shipped calls 600000 > ready & target=$!
            wait_until grep -q ready ready
            start_tracer flow flow -e none -c -f 'probed*' --returns fast -p $target
            probing=$TRACER
            stacksample -F 199 -d 2 -p $target > trace.out 2> trace.err
            stop_tracer $probing
            kill $target
        """,
    }

    def test_beside_flow(self):
        result = self.result("beside_flow")
        profile = Profile(result.text("trace.out"), result.text("trace.err"))
        self.assert_reaches(profile, "main", "calls", "[uprobe]", least=5, share=0.9)
        self.assertFalse({"neighbour", "[unknown]_[j]"} & profile.frames(), profile)
