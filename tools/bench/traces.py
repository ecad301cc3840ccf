"""Reads what the tools wrote, to check that a figure was not bought with missing output."""

from pathlib import Path


def count_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
