"""Unpacks Debian packages of any architecture into a folder, leaving the host's dpkg alone."""

import os
import subprocess
from pathlib import Path

from initramfs import MERGED_INTO_USR
from kernels import output_of

APT_CONF = """
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT::Architecture "{arch}";
APT::Architectures {{ "{arch}"; }};
APT::Install-Recommends "false";
APT::Sandbox::User "root";
Debug::NoLocking "true";
Dir::Cache "{folder}";
Dir::State "{folder}";
Dir::State::status "{folder}/status";
"""


class Tree:
    """`root` holds the packages' files. No maintainer script is run."""

    def __init__(self, folder, arch):
        self.root = folder / "root"
        self._apt = folder / "apt"
        self._unpacked = folder / "packages"
        for path in ("lists/partial", "archives/partial"):
            (self._apt / path).mkdir(parents=True, exist_ok=True)
        (self._apt / "status").touch()
        (self._apt / "conf").write_text(APT_CONF.format(arch=arch, folder=self._apt))
        self.apt_options = ["-c", str(self._apt / "conf")]
        for name in MERGED_INTO_USR:
            if not (self.root / name).is_symlink():
                (self.root / "usr" / name).mkdir(parents=True, exist_ok=True)
                (self.root / name).symlink_to(f"usr/{name}")

    def add(self, packages, leave_out=()):
        """Unpacks them with all that they depend on. Returns whether anything was new."""
        present = set(self._unpacked.read_text().split()) if self._unpacked.exists() else set()
        if present >= set(packages):
            return False
        print(f"Unpacking {len(set(packages) - present)} packages in {self.root}", flush=True)
        apt_get = ["apt-get", *self.apt_options, "-qq"]
        # An unrelated source that is down fails the update; the download says if that matters.
        subprocess.run([*apt_get, "update"], capture_output=True)
        output_of([*apt_get, "install", "--download-only", *packages])
        for archive in sorted(self._apt.glob("archives/*.deb")):
            if archive.name not in present and not archive.name.startswith(leave_out):
                self._unpack(archive)
                present.add(archive.name)
        self._make_links_relative()
        self._unpacked.write_text("\n".join(sorted(present | set(packages))))
        return True

    def _unpack(self, archive):
        unwanted = [f"--exclude=./usr/share/{name}" for name in ("doc", "locale", "info")]
        tar = ["tar", "-x", "--keep-directory-symlink", "-C", self.root, *unwanted]
        with subprocess.Popen(["dpkg", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as dpkg:
            subprocess.run(tar, stdin=dpkg.stdout, check=True)

    def _make_links_relative(self):
        """Or the linker would follow libz.so out of the tree."""
        for folder, _, names in os.walk(self.root / "usr/lib"):
            for path in (Path(folder, name) for name in names):
                if path.is_symlink() and (target := path.readlink()).is_absolute():
                    path.unlink()
                    path.symlink_to(os.path.relpath(self.root / target.relative_to("/"), folder))
