"""The walkers of script frames pass the verifiers of older kernels, and work there."""

import vm
from stacks_support import Profile, StackAssertions


class Runtimes(StackAssertions, vm.GuestTest):
    commands = ["stacksample"]
    programs = ["perl"]
    files = {
        "/busy.pl": """
            sub heavy { my $x; $x += $_ for 1 .. 10000 }
            sub descend { $_[0] ? descend($_[0] - 1) : heavy() }
            descend(40) while (times)[0] < 0.7;
        """
    }
    scenarios = {"perl": "stacksample -F 199 -- perl /busy.pl"}

    def test_perl(self):
        result = self.result("perl")
        chain = ["<main> (busy.pl)", *["main::descend (busy.pl)"] * 41, "main::heavy (busy.pl)"]
        self.assert_reaches(Profile(result.stdout, result.stderr), "perl_run", *chain)
