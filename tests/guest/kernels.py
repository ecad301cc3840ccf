"""Debian's cloud kernels, unpacked once into a cache that all checkouts share."""

import contextlib
import fcntl
import lzma
import os
import re
import subprocess
import tempfile
from pathlib import Path

SERIES = ("6.1", "6.12")
# The first point release on offer, which lacks the fixes of the later ones.
OLDEST = "6.1-oldest"
CACHE = Path(
    os.environ.get("TRACEKIT_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tracekit")
)


class Unavailable(Exception):
    """apt does not offer what the guest needs."""


@contextlib.contextmanager
def locked(name):
    """Yields the cache entry's path, which nobody else touches meanwhile."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def output_of(argv, **options):
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
        )
    except FileNotFoundError:
        raise Unavailable(f"{argv[0]} is not installed") from None
    if done.returncode:
        raise Unavailable(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def choose_package(kernel, arch, apt_options):
    series, _, is_oldest = kernel.partition("-")
    pattern = rf"^linux-image-{re.escape(series)}\.[0-9].*-cloud-{arch}-unsigned$"
    found = output_of(["apt-cache", *apt_options, "search", "--names-only", pattern])
    names = [line.split()[0] for line in found.splitlines()]
    if not names:
        raise Unavailable(f"apt lists no {series} cloud kernel for {arch}; run apt-get update")
    choose = min if is_oldest else max
    return choose(names, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])


class Kernel:
    def __init__(self, series, arch="amd64", apt_options=()):
        with locked(f"linux-{series}-{arch}") as self.folder:
            if not self.folder.exists():
                self._download(choose_package(series, arch, apt_options), apt_options)
        (self.image,) = self.folder.glob("boot/vmlinuz-*")
        self._modules = {
            path.name.split(".")[0].replace("-", "_"): path for path in self.folder.rglob("*.ko*")
        }
        (builtin,) = self.folder.rglob("modules.builtin")
        self._builtin = {Path(line).stem.replace("-", "_") for line in builtin.read_text().split()}

    def _download(self, package, apt_options):
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            output_of(["apt-get", *apt_options, "download", package], cwd=scratch)
            (archive,) = Path(scratch).glob("*.deb")
            output_of(["dpkg", "-x", archive, Path(scratch, "tree")])
            Path(scratch, "tree").rename(self.folder)

    def modules(self, names):
        """Maps the modules and all that they need to their bytes, in the order of loading."""
        ordered = {}

        def add(name):
            name = name.replace("-", "_")
            if name in ordered or name in self._builtin:
                return
            path = self._modules[name]
            data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            for needed in re.search(rb"\0depends=([^\0]*)", data)[1].decode().split(","):
                if needed:
                    add(needed)
            ordered[name] = data

        for name in names:
            add(name)
        return ordered
