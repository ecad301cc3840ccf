"""Both ways to install, each in a fresh Debian root that cannot see the checkout.

`make test-package` runs this. It needs root, downloads a root's worth of packages from this
machine's Debian mirror, and takes some minutes. The clone has only what is committed.
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402

SLOW_TIMEOUT = 1800
# In namespaces of its own, so its mounts and processes end with it and tracers see only those.
ENTER = """
    mount --bind "$0" "$0"
    mount -t proc proc "$0/proc"
    mount -t sysfs -o ro sysfs "$0/sys"
    mount -t tmpfs -o mode=755 tmpfs "$0/dev"
    for name in null zero full random urandom; do
        touch "$0/dev/$name"
        mount --bind "/dev/$name" "$0/dev/$name"
    done
    ln -s /proc/self/fd "$0/dev/fd"
    ln -s fd/0 "$0/dev/stdin"; ln -s fd/1 "$0/dev/stdout"; ln -s fd/2 "$0/dev/stderr"
    exec chroot "$0" env PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LC_ALL=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive sh -ec "$1"
"""
COPY = "dd if=/dev/zero of=/dev/null bs=4096 count=100"
SPIN = "perl -e '1 until (times)[0] > 0.5'"


def debian_mirror():
    """The one that apt uses here, and the release."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)"]
    targets = harness.run([*query, "Label: Debian", "Identifier: Packages"]).stdout.splitlines()
    return min(targets, key=len).split() if targets else harness.cannot_run("this is not Debian")


class CleanRoot(harness.KernelTestCase):
    release = None  # this machine's

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tracekit-root-"))
        cls.archive = Path(folder, "root.tar")
        mirror, release = debian_mirror()
        bootstrap = [harness.need_program("mmdebstrap"), "--variant=apt", cls.release or release]
        harness.run(["unshare", "--mount", *bootstrap, cls.archive, mirror], timeout=SLOW_TIMEOUT)

    def setUp(self):
        super().setUp()
        self.root = self.folder / "root"
        self.root.mkdir()
        harness.run(["tar", "-xf", self.archive, "-C", self.root, "--exclude=./dev/*"])
        for name in "etc/resolv.conf", "etc/hosts":
            shutil.copyfile(f"/{name}", self.root / name)

    def inside(self, script, status=0):
        argv = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER]
        return harness.run([*argv, self.root, script], status, timeout=SLOW_TIMEOUT).stdout

    def check_main_commands(self, runner=""):
        events = harness.json_lines(self.inside(f"{runner} flow --json -e write -- {COPY}"))
        self.assertEqual(sum(event.get("ret") == 4096 for event in events), 100)

        total = harness.json_lines(self.inside(f"{runner} iotop-bpf --json -- {COPY} status=none"))
        self.assertEqual([row["write_bytes"] for row in total[-1]["rows"]], [409600])

        folded = self.inside(f"{runner} stacksample -- {SPIN}")
        self.assertRegex(folded, r"(?m)^perl;.*;main;perl_run;<main> \(-e\).* \d+$")

    def check_clone(self):
        git = harness.need_program("git")
        url = harness.ROOT.as_uri()
        harness.run([git, "-c", "safe.directory=*", "clone", url, self.root / "src"])
        self.check_main_commands("/src/tools/run")
        self.inside("make -C /src -j2 install; rm -r /src")
        self.check_main_commands()


class Debian13(CleanRoot):
    release = "trixie"

    def test_clone(self):
        self.check_clone()


class ThisRelease(CleanRoot):
    def test_package(self):
        (package,) = (harness.BUILD / "deb").glob("tracekit_*.deb")
        shutil.copy(package, self.root / "tmp")
        self.inside("apt-get update; apt-get install -y --no-install-recommends /tmp/*.deb")
        self.inside("command -v cc || command -v clang || command -v bpftool", status=127)
        self.check_main_commands()
        for library in "libcurl.so.4", "libmicrohttpd.so.12":  # loaded only on demand
            self.assertTrue(list(self.root.glob(f"usr/lib/*/{library}")), library)
        self.assertEqual(list(self.root.glob("etc/systemd/system/*/tracekit*")), [])
        self.inside("dpkg --purge tracekit")
        left = [*self.root.glob("usr/**/*tracekit*"), *self.root.glob("usr/bin/flow")]
        self.assertEqual(left, [])

    def test_clone(self):
        self.check_clone()
