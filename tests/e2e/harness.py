"""What the end-to-end tests share. They trace only processes that they started."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TRACEKIT_BUILD", "build")
# Only a guard against hangs: no test passes or fails by its speed.
TIMEOUT = float(os.environ.get("TRACEKIT_TEST_TIMEOUT", 120))
OWN_PID_NAMESPACE = ["unshare", "-pf", "--mount-proc", "--kill-child"]


def tool(name):
    return str(BUILD / "bin" / name)


def workload(name):
    return str(BUILD / "workloads" / name)


def cannot_run(reason):
    """Skips the test. Under CI, where everything must be at hand, fails it."""
    if os.environ.get("CI"):
        raise AssertionError(f"cannot run: {reason}")
    raise unittest.SkipTest(reason)


def need_program(name):
    return shutil.which(name) or cannot_run(f"{name} is not installed")


def need_x86(reason="needs x86"):
    """The arm64 guest is emulated, so this also skips tests that need a real machine's speed."""
    if platform.machine() != "x86_64":
        raise unittest.SkipTest(reason)


def need_kernel():
    if os.geteuid() != 0:
        cannot_run("tracing needs root")
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        cannot_run("the kernel has no BTF")


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return result


def run(argv, status=0, text=True, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    options.setdefault("timeout", TIMEOUT)
    argv = [word if isinstance(word, bytes) else str(word) for word in argv]
    done = subprocess.run(argv, encoding="utf-8" if text else None, **options)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{argv} exited with {done.returncode}, not {status}:\n{done.stderr}")
    return done


@contextlib.contextmanager
def loop_disk(size_mib=512):
    """A fresh ext4 on a loop device. Yields its mount point and the device's name."""
    with tempfile.TemporaryDirectory(prefix="tracekit-disk-") as folder:
        image, mount = Path(folder, "image"), Path(folder, "mnt")
        mount.mkdir()
        with open(image, "wb") as file:
            file.truncate(size_mib << 20)
        run(["mkfs.ext4", "-q", "-b4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", image])
        run(["mount", "-o", "loop,noatime", image, mount])
        try:
            yield mount, Path(run(["findmnt", "-no", "SOURCE", mount]).stdout.strip()).name
        finally:
            run(["umount", "--lazy", mount])


class TestCase(unittest.TestCase):
    """Gives each test a folder, and ends the processes that it started."""

    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="tracekit-")))

    def start(self, argv, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        process = self.enterContext(subprocess.Popen([str(word) for word in argv], **options))
        self.addCleanup(process.kill)
        return process

    def start_tracer(self, argv, **options):
        """Starts a tracing command and returns once it is attached. See `stderr_of`."""
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".log", delete=False) as log:
            argv = [str(word) for word in argv]
            at = argv.index("--") if "--" in argv else len(argv)
            process = self.start(argv[:at] + ["--verbose"] + argv[at:], stderr=log, **options)
        process.log = Path(log.name)
        wait_until(
            lambda: ": tracing\n" in self.stderr_of(process) or process.poll() is not None,
            "the tracer to attach",
        )
        self.assertIn(": tracing\n", self.stderr_of(process))
        return process

    @staticmethod
    def stderr_of(tracer):
        return tracer.log.read_text()


class KernelTestCase(TestCase):
    @classmethod
    def setUpClass(cls):
        need_kernel()
