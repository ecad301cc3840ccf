"""What a part is given."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .process import Argv, Failure, Process, Usage
from .report import Report

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TRACEKIT_BUILD", "build")


@dataclass(frozen=True)
class Bench:
    report: Report
    folder: Path  # empty at first, and removed after the part
    is_quick: bool

    def pick(self, full: T, quick: T) -> T:
        """A size or a number of rounds. A quick run only shows that the part works."""
        return quick if self.is_quick else full

    def tool(self, name: str) -> Path:
        return _built(BUILD / "bin" / name)

    def program(self, name: str) -> Path:
        return _built(BUILD / "bench" / name)

    def need(self, *names: str) -> None:
        for name in names:
            if not shutil.which(name):
                raise Failure(f"{name} is not installed; `make bench` installs the peers")

    def start(self, argv: Argv, stdin: Path | None = None, stdout: Path | None = None) -> Process:
        """For use in a `with` statement."""
        return Process(self.program("usage"), argv, stdin, stdout)

    def start_tracer(self, argv: Argv, stdout: Path | None = None) -> Process:
        """Like `start`, for one of our tracers. Returns once it is attached."""
        at = argv.index("--") if "--" in argv else len(argv)
        tracer = self.start([*argv[:at], "--verbose", *argv[at:]], stdout=stdout)
        try:
            tracer.wait_for_stderr(": tracing\n")
        except BaseException:
            tracer.__exit__()
            raise
        return tracer

    def run(self, argv: Argv, stdin: Path | None = None, stdout: Path | None = None) -> Usage:
        """Runs a command to its end, which must be a success."""
        with self.start(argv, stdin, stdout) as process:
            return process.wait()

    def output(self, argv: Argv) -> str:
        self.run(argv, stdout=self.folder / "stdout")
        return (self.folder / "stdout").read_text(errors="replace")


def _built(path: Path) -> Path:
    if not path.exists():
        raise Failure(f"{path} is not built; run `make bench-programs`")
    return path
