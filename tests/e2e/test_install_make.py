"""make install and make uninstall."""

import os
import stat

import harness

COMMANDS = ("iotop-bpf", "flow", "stacksample", "linetime", "walltime")
UNIT = "lib/systemd/system/tracekit-recorder.service"


def make(*words):
    """With `-o all`, so that it never rebuilds what other tests are running."""
    build = f"BUILD={os.path.relpath(harness.BUILD, harness.ROOT)}"
    argv = ["env", "-u", "MAKEFLAGS", "make", "-C", harness.ROOT, "-o", "all", build, *words]
    harness.need_program("make")
    harness.run(argv, umask=0o077)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Install(harness.TestCase):
    def test_destdir_gets_everything_and_uninstall_takes_only_that(self):
        stage = self.folder / "staging area"
        prefix = stage / "opt/tk"
        make("install", f"DESTDIR={stage}", "PREFIX=/opt/tk")

        expected = {UNIT, "share/zsh/site-functions/_tracekit", "share/doc/tracekit/LICENSE"}
        for name in COMMANDS:
            expected |= {f"bin/{name}", f"share/man/man1/{name}.1"}
            expected |= {f"share/bash-completion/completions/{name}"}
        self.assertLessEqual(expected, files_under(prefix))
        self.assertEqual(len(files_under(stage)), len(files_under(prefix)))
        for path in stage.rglob("*"):
            mode = 0o755 if path.is_dir() or path.parent.name == "bin" else 0o644
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), mode, path)
        self.assertIn("\nExecStart=/opt/tk/bin/stacksample record ", (prefix / UNIT).read_text())

        (prefix / "bin/another").touch()
        make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tk")
        self.assertEqual(files_under(stage), {"opt/tk/bin/another"})
        self.assertFalse((prefix / "share/doc/tracekit").exists())

    def test_commands_run_and_man_finds_their_pages(self):
        make("install", f"PREFIX={self.folder}")
        for name in COMMANDS:
            version = harness.run([self.folder / "bin" / name, "--version"], cwd="/").stdout
            self.assertRegex(version, rf"^{name} \(tracekit\) \d")
            man = [harness.need_program("man"), "-M", self.folder / "share/man", name]
            self.assertIn("SYNOPSIS", harness.run(man).stdout)

    def test_systemd_accepts_the_unit_and_rates_it_as_hardened(self):
        analyze = harness.need_program("systemd-analyze")
        make("install", f"PREFIX={self.folder}")
        environment = {**os.environ, "MANPATH": str(self.folder / "share/man")}
        verified = harness.run([analyze, "verify", self.folder / UNIT], env=environment)
        self.assertNotIn("tracekit", verified.stdout + verified.stderr)
        # Exposure in tenths: systemd calls less than 50 "OK", and an unconfined service has 96.
        harness.run([analyze, "security", "--offline=true", "--threshold=40", self.folder / UNIT])
