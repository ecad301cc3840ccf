"""--help, the parsers, the man pages and both shells' completions agree on every option."""

import functools
import re
import string

import harness
from install_shells import Shell

COMMANDS = ("iotop-bpf", "flow", "stacksample", "linetime", "walltime")
SUBCOMMANDS = {
    "stacksample": {"record", "report", "serve", "diff"},
    "walltime": {"origin", "annotate", "bench"},
}
FORMS = [(name, *sub) for name in COMMANDS for sub in [(), *zip(sorted(SUBCOMMANDS.get(name, ())))]]
OPTION = r"(?<![\w-])--?[A-Za-z][\w-]*"


def run(form, *words, status=None):
    return harness.run([harness.tool(form[0]), *form[1:], *words], status=status)


@functools.cache
def help_text(form):
    return run(form, "--help", status=0).stdout


def options_in_help(form):
    """Maps each spelling to whether it takes a value."""
    section = help_text(form).split("\nOptions:\n")[1].split("\n\n")[0]
    found = {}
    for heading in re.findall(r"^ {2,6}(-\S*(?: \S+)*)", section, re.MULTILINE):
        words = heading.replace(", ", " ").split()
        found.update({word: words[-1][0] != "-" for word in words if word[0] == "-"})
    return found


def man_page(name):
    """The source, without escapes for fonts and hyphens."""
    text = (harness.ROOT / f"docs/man/{name}.1").read_text()
    return re.sub(r'\\f[BIRP]|\\[&%:c]|"', "", text).replace(r"\-", "-").replace(r"\ ", " ")


def options_in_man_page(name):
    """Those that head a paragraph."""
    tags = re.findall(r"^\.T[PQ].*\n(?:\.[BIR]+ +)?(-.*)", man_page(name), re.MULTILINE)
    return {option for tag in tags for option in re.findall(OPTION, tag)}


class Parsers(harness.TestCase):
    def test_the_commands_are_those_that_are_built(self):
        self.assertCountEqual(COMMANDS, [path.name for path in (harness.BUILD / "bin").iterdir()])

    def test_long_options_take_a_value_as_help_says(self):
        for form in FORMS:
            for option, takes_value in options_in_help(form).items():
                if option.startswith("--"):
                    with self.subTest(form=form, option=option):
                        word = option if takes_value else f"{option}=x"
                        refusal = "needs a value" if takes_value else "takes no value"
                        self.assertIn(refusal, run(form, word, status=2).stderr)

    def test_exactly_the_short_options_in_help_are_known(self):
        for form in FORMS:
            listed = options_in_help(form)
            for option in (f"-{letter}" for letter in string.ascii_letters):
                with self.subTest(form=form, option=option):
                    if listed.get(option):
                        self.assertIn("needs a value", run(form, option, status=2).stderr)
                    else:
                        is_known = "unknown option" not in run(form, option, "--help").stderr
                        self.assertEqual(is_known, option in listed)

    def test_usage_lines_name_only_real_options(self):
        for form in FORMS:
            for line in help_text(form).split("\n\n")[0].splitlines():
                words = line.split(form[0], 1)[-1].split()
                named = (form[0], words[0]) if words and (form[0], words[0]) in FORMS else form
                with self.subTest(line=line):
                    used = set(re.findall(OPTION, " ".join(words)))
                    self.assertLessEqual(used, options_in_help(named).keys())


class ManPages(harness.TestCase):
    def test_they_have_a_paragraph_for_exactly_the_options_in_help(self):
        for name in COMMANDS:
            with self.subTest(name):
                forms = [form for form in FORMS if form[0] == name]
                real = {option for form in forms for option in options_in_help(form)}
                # linetime's long options also work with one dash.
                written = {
                    f"-{option}" if len(option) > 2 and option[1] != "-" else option
                    for option in options_in_man_page(name)
                }
                self.assertEqual(written, real)

    def test_their_synopses_have_the_subcommands(self):
        for name, subcommands in SUBCOMMANDS.items():
            synopsis = man_page(name).split(".SH SYNOPSIS")[1].split("\n.SH")[0]
            self.assertEqual(set(re.findall(rf"{name} +([a-z]+)\b", synopsis)), subcommands)


class Bash(harness.TestCase):
    shell_name = "bash"

    def setUp(self):
        super().setUp()
        self.complete = Shell(self, self.shell_name).complete

    def test_options(self):
        for form in FORMS:
            with self.subTest(form):
                self.assertEqual(self.complete(f"{' '.join(form)} -"), set(options_in_help(form)))

    def test_subcommands(self):
        for name in COMMANDS:
            offered = {word for word in self.complete(f"{name} ") if word[0] != "-"}
            self.assertEqual(offered, SUBCOMMANDS.get(name, set()))

    def test_choices(self):
        self.assertEqual(self.complete("flow --time "), {"wall", "mono", "relative", "delta"})
        self.assertEqual(self.complete("flow --format=c"), {"chrome"})
        modes = {"cpu", "offcpu", "stall", "wall", "memory", "faults"}
        self.assertEqual(self.complete("stacksample --mode "), modes)
        self.assertEqual(self.complete("iotop-bpf --by c"), {"command", "cgroup"})
        self.assertEqual(self.complete("stacksample report f --format p"), {"pprof", "perf-script"})
        self.assertEqual(self.complete("walltime --unit "), {"s", "ms", "us", "ns"})
        self.assertEqual(self.complete("flow --buffer "), set())

    def test_files_users_and_commands(self):
        (self.folder / "night.db").touch()
        self.assertEqual(self.complete("stacksample report ni"), {"night.db"})
        self.assertEqual(self.complete("flow -o ni"), {"night.db"})
        self.assertIn("root", self.complete("flow --run-as roo"))
        self.assertIn("sleep", self.complete("linetime --totals -- slee"))


class Zsh(Bash):
    shell_name = "zsh"
