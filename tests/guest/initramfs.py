"""Writes an uncompressed initramfs, which needs no root and unpacks fastest under emulation."""

import re
import stat
import subprocess
from pathlib import Path, PurePosixPath

MERGED_INTO_USR = ("bin", "sbin", "lib", "lib32", "lib64")


def libraries_of(programs):
    # ldd's status says only that one of the files is static, or a script.
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"(/\S+) \(0x", listing)))


class Initramfs:
    def __init__(self):
        self._entries = {}
        for name in MERGED_INTO_USR:
            self.add_folder(f"/usr/{name}")
            self._entries[name] = (stat.S_IFLNK | 0o777, f"usr/{name}".encode())

    def _add(self, path, mode, data):
        parts = PurePosixPath(path).parts[1:]
        if parts[0] in MERGED_INTO_USR:
            parts = ("usr", *parts)
        for depth in range(1, len(parts)):
            self._entries.setdefault("/".join(parts[:depth]), (stat.S_IFDIR | 0o755, b""))
        self._entries["/".join(parts)] = (mode, data)

    def add_folder(self, path, mode=0o755):
        self._add(path, stat.S_IFDIR | mode, b"")

    def add_link(self, path, target):
        self._add(path, stat.S_IFLNK | 0o777, str(target).encode())

    def add_file(self, path, data, mode=0o644):
        self._add(path, stat.S_IFREG | mode, data.encode() if isinstance(data, str) else data)

    def copy(self, path, source):
        """Copies a file or a whole folder, following links."""
        source = Path(source)
        if source.is_dir():
            self.add_folder(path)
            for child in source.iterdir():
                if child.exists():
                    self.copy(f"{path}/{child.name}", child)
        else:
            self.add_file(path, source.read_bytes(), source.stat().st_mode & 0o777)

    def add_modules(self, modules):
        for index, (name, data) in enumerate(modules.items()):
            self.add_file(f"/modules/{index:02}-{name}.ko", data)

    def write(self, path):
        entries = [*self._entries.items(), ("TRAILER!!!", (0, b""))]
        with open(path, "wb") as file:
            for inode, (name, (mode, data)) in enumerate(entries, 1):
                name = name.encode() + b"\0"
                fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
                header = b"070701" + b"".join(b"%08x" % field for field in fields)
                for piece in (header + name, data):
                    file.write(piece)
                    file.write(bytes(-len(piece) % 4))
