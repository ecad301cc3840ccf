"""Reads what the tools wrote, to check that a figure was not bought with missing output."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import Failure

# Function names, outermost first, and their samples.
Stacks = Counter[tuple[str, ...]]


@dataclass(frozen=True)
class FlowCounts:
    events: int
    lost: int
    late: int

    @staticmethod
    def parse(stderr: str) -> "FlowCounts":
        """From flow's closing line."""
        found = re.search(r"^flow: (\d+) events, (\d+) lost, (\d+) late", stderr, re.MULTILINE)
        if not found:
            raise Failure(f"flow gave no counts of events and losses: {stderr}")
        return FlowCounts(*map(int, found.groups()))


def count_lines(path: Path) -> int:
    with open(path, "rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


def read_folded(path: Path) -> Stacks:
    stacks = Stacks()
    for line in path.read_text().splitlines():
        frames, samples = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";")[1:])] += int(samples)
    return stacks


def read_perf_script(path: Path) -> Stacks:
    samples = path.read_text(errors="replace").strip().split("\n\n")
    frame = re.compile(r"^\s+[0-9a-f]+ ([^\s+]+)", re.MULTILINE)
    return Stacks(tuple(reversed(frame.findall(sample))) for sample in samples if sample)
