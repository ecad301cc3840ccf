"""Starts the programs that the tools are pointed at, and reads what they report."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .context import Bench
from .process import Argv, Failure, Process


class Workload:
    """A program that times itself, so a tracer's start and end are not part of its figures."""

    def __init__(self, bench: Bench, name: str, *arguments: int) -> None:
        self._bench = bench
        self._result = bench.folder / f"{name}.result"
        self.argv: Argv = [bench.program(name), self._result, *arguments]

    def take_result(self) -> dict[str, float]:
        if not self._result.exists():
            raise Failure(f"{self.argv[0]} did not finish")
        lines = self._result.read_text().splitlines()
        self._result.unlink()
        return {name: float(value) for name, value in map(str.split, lines)}

    def measure(self, figure: str, argv: Argv | None = None) -> float:
        """Runs it alone, or runs `argv`, a tracer's command line that starts it."""
        self._bench.run(argv or self.argv)
        return self.take_result()[figure]

    def measure_checked(self, figure: str, argv: Argv, proof: str) -> float:
        """For a peer that may attach to nothing and succeed: its output must match `proof`."""
        output = self._bench.output(argv)
        if not re.search(proof, output):
            raise Failure(f"{argv[0]} did not trace the workload: {output}")
        return self.take_result()[figure]


@dataclass(frozen=True)
class Shell:
    """A target for -p: idle, until it is told to run something as its child."""

    process: Process
    commands_fd: int
    status_file: Path

    def run(self, argv: Argv) -> None:
        self.status_file.write_text("")
        line = f"{shlex.join(map(str, argv))}; echo $? >{shlex.quote(str(self.status_file))}\n"
        os.write(self.commands_fd, line.encode())
        self.process.wait_until(lambda: "\n" in self.status_file.read_text(), f"run {argv[0]}")
        if self.status_file.read_text() != "0\n":
            raise Failure(f"{argv[0]} failed: {self.process.stderr()}")


@contextlib.contextmanager
def idle_shell(bench: Bench) -> Iterator[Shell]:
    fifo = bench.folder / "commands"
    os.mkfifo(fifo)
    commands_fd = os.open(fifo, os.O_RDWR)
    try:
        with bench.start(["sh"], stdin=fifo) as process:
            yield Shell(process, commands_fd, bench.folder / "status")
    finally:
        os.close(commands_fd)
        fifo.unlink()


@contextlib.contextmanager
def traced_shell(bench: Bench, tracer: Argv) -> Iterator[tuple[Shell, Process]]:
    """With -p, unlike `-- CMD`, the workload's memory cannot count as the tracer's."""
    with idle_shell(bench) as shell:
        with bench.start_tracer([*tracer, "-p", shell.process.pid]) as process:
            yield shell, process
