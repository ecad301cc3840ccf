"""The walkers of script frames pass the verifiers of older kernels, and work there."""

import vm
from stacks_support import Profile, StackAssertions


class Runtimes(StackAssertions, vm.GuestTest):
    commands = ["stacksample", "flow"]
    programs = ["perl"]
    files = {
        "/busy.pl": """
            sub heavy { my $x; $x += $_ for 1 .. 10000 }
            sub descend { $_[0] ? descend($_[0] - 1) : heavy() }
            descend(40) for 1 .. 250;
        """
    }
    scenarios = {
        "perl": "stacksample -F 99 -- perl /busy.pl",
        "syscall": """
            flow --json -k -P /none -- perl -e 'sub look { -e "/none" } look(), sleep 1 for 1, 2'
        """,
    }

    def test_stack_of_a_syscall(self):
        events = self.result("syscall").json_lines()
        stacks = [event["stack"] for event in events if "stack" in event]
        self.assertIn("main::look (-e:1)", stacks[-1])

    def test_perl(self):
        result = self.result("perl")
        chain = ["<main> (busy.pl)", *["main::descend (busy.pl)"] * 41, "main::heavy (busy.pl)"]
        self.assert_reaches(Profile(result.stdout, result.stderr), *chain, share=0.95)
