"""tools/deps, with stand-ins for the package managers that record what they are asked."""

import os

import harness

PROGRAMS = "awk bash comm dirname id mktemp readlink rm sed sh sort tail xargs echo mkdir chmod"
RECORD = 'echo "${0##*/} $*" >>"$CALLS"'


class Deps(harness.TestCase):
    def deps(self, stand_ins, status=0):
        """Returns the calls, and what was said."""
        if os.geteuid():
            harness.cannot_run("installing needs root")
        for name in PROGRAMS.split():
            (self.folder / name).symlink_to(harness.need_program(name))
        for name, script in stand_ins.items():
            (self.folder / name).write_text(f"#!/bin/sh\n{RECORD}\n{script}\n")
            (self.folder / name).chmod(0o755)
        # What it writes to keep services from starting stays in a namespace.
        script = 'mount -t tmpfs none /usr/sbin; mount -t tmpfs none /run; PATH=$1 "$0" build'
        argv = ["unshare", "--mount", "sh", "-ec", script, harness.ROOT / "tools/deps", self.folder]
        calls = self.folder / "calls"
        calls.touch()
        done = harness.run(argv, status, env={**os.environ, "CALLS": str(calls)})
        return calls.read_text().splitlines(), done.stderr

    def asked_of_apt(self, bpftool, candidate):
        calls, _ = self.deps({
            "apt-get": "",
            "apt-cache": f"echo '  Candidate: {candidate}'",
            "dpkg-query": "echo installed make",
            "bpftool": bpftool,
        })
        (install,) = [call.split() for call in calls if " install " in call]
        self.assertIn("libbpf-dev", install)
        self.assertNotIn("make", install)
        return [word for word in install if word in ("bpftool", "linux-tools-generic")]

    def test_a_working_bpftool_is_not_installed_again(self):
        self.assertEqual(self.asked_of_apt("true", "(none)"), [])

    def test_debian_has_bpftool_as_a_package(self):
        self.assertEqual(self.asked_of_apt("false", "7.1.0"), ["bpftool"])

    def test_ubuntu_has_it_among_the_kernel_tools(self):
        self.assertEqual(self.asked_of_apt("false", "(none)"), ["linux-tools-generic"])

    def test_dnf_gets_what_is_missing_from_the_builders_repository_too(self):
        calls, _ = self.deps({
            "dnf": "printf 'repo id  name\\ncrb  CRB\\ncrb-debuginfo  Debug\\n'",
            "rpm": '[ "$4" != libbpf-devel ]',
        })
        self.assertRegex(calls[-1], r"^dnf .*False --enablerepo=crb install libbpf-devel$")

    def test_a_failure_is_shown(self):
        _, said = self.deps({"dnf": "echo 'No match'; false", "rpm": "false"}, status=1)
        self.assertRegex(said, "No match\n.*dnf could not install")
        os.unlink(said.split()[-1])
