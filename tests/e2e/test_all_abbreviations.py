"""An abbreviation that a release took keeps its meaning, whatever options come later."""

import harness

RELEASED = {
    "flow": "c=cgroup l=lang m=min p=pid r=run-as st=string-size t=time n=no-children",
    "iotop-bpf": "f=fullcmdline n=no-children re=reverse u=user",
    "linetime": "c=cmdfirst",
    "stacksample": "c=cgroup m=mode p=pid u=user-only",
    "stacksample record": "c=cgroup r=run-as u=user-only",
    "stacksample report": "p=pid",
    "stacksample serve": "l=listen li=listen",
    "stacksample diff": "co=comm com=comm p=pid",
}


class Abbreviations(harness.TestCase):
    def answer(self, command, option):
        """The value is wrong, and so is the next word: nothing runs."""
        name, *words = command.split()
        argv = [harness.tool(name), *words, f"--{option}=?", "--no-such-option"]
        return harness.run(argv, status=2).stderr

    def test_each_is_answered_as_its_option_is(self):
        for command, pairs in RELEASED.items():
            for short, whole in (pair.split("=") for pair in pairs.split()):
                with self.subTest(command=command, option=short):
                    wanted = self.answer(command, whole).replace(f"{whole} takes no", "")
                    given = self.answer(command, short).replace(f"{short} takes no", "")
                    self.assertEqual(given, wanted)
