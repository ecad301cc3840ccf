"""Runs a command under programs/usage.c, which reports what that one process used."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Argv = Sequence[str | Path | int | float]
TIMEOUT_S = 600


class Failure(Exception):
    """A measurement could not be made, or what was measured gave a wrong result."""


@dataclass(frozen=True)
class Usage:
    wall_s: float
    cpu_s: float  # of all its threads, without its children
    peak_rss_bytes: int  # its own, or that of a child which it waited for if that is more
    started_s: float  # on the clock of time.monotonic()
    stderr: str

    @staticmethod
    def read(path: Path, stderr: str = "") -> "Usage":
        _, started_ns, wall_ns, cpu_ns, rss_kib = map(int, path.read_text().split())
        return Usage(wall_ns / 1e9, cpu_ns / 1e9, rss_kib * 1024, started_ns / 1e9, stderr)


class Process(contextlib.AbstractContextManager["Process"]):
    """Starts at once. Leaving a `with` block kills it and whatever it started.

    `stdin` and `stdout` are files, and /dev/null by default.
    """

    def __init__(
        self, meter: Path, argv: Argv, stdin: Path | None = None, stdout: Path | None = None
    ) -> None:
        self._argv = [str(word) for word in argv]
        self._folder = tempfile.TemporaryDirectory(prefix="tracekit-process-")
        self._usage = Path(self._folder.name, "usage")
        self._log = Path(self._folder.name, "stderr")
        self._usage.touch()
        with (
            open(stdin or os.devnull, "rb") as source,
            open(stdout or os.devnull, "wb") as sink,
            open(self._log, "wb") as log,
        ):
            self._meter = subprocess.Popen(
                [str(meter), str(self._usage), *self._argv],
                stdin=source,
                stdout=sink,
                stderr=log,
                start_new_session=True,
            )

    def __exit__(self, *_: object) -> None:
        # The meter is reaped only here, so its ID still names our own process group.
        os.killpg(self._meter.pid, signal.SIGKILL)
        self._meter.wait()
        self._folder.cleanup()

    @property
    def pid(self) -> int:
        self.wait_until(lambda: "\n" in self._usage.read_text(), "start")
        return int(self._usage.read_text().split()[0])

    def stderr(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool], action: str) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            has_ended = self._exit_status(os.WNOHANG) is not None
            if condition():
                return
            if has_ended or time.monotonic() > deadline:
                raise self._failure(f"did not {action}")
            time.sleep(0.005)

    def wait_for_stderr(self, text: str) -> None:
        self.wait_until(lambda: text in self.stderr(), f"print {text!r}")

    def memory_bytes(self, field: str = "VmRSS") -> int:
        """A line of /proc/PID/status, now."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"\n{field}:")[1].split()[0]) * 1024

    def cpu_s(self) -> float:
        """Its own CPU time so far. The clock's ID is the one that clock_getcpuclockid() gives."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def stop(self) -> Usage:
        """Ends it as Ctrl-C would."""
        os.kill(self._meter.pid, signal.SIGINT)
        return self.wait(statuses=(0, 128 + signal.SIGINT))

    def wait(self, statuses: Sequence[int] = (0,)) -> Usage:
        status = self._exit_status(0)
        if status not in statuses:
            raise self._failure(f"exited with status {status}")
        return Usage.read(self._usage, self.stderr())

    def _exit_status(self, flags: int) -> int | None:
        result = os.waitid(os.P_PID, self._meter.pid, os.WEXITED | os.WNOWAIT | flags)
        return result.si_status if result else None

    def _failure(self, what: str) -> Failure:
        return Failure(f"`{shlex.join(self._argv)}` {what}\n{self.stderr()[-2000:]}".rstrip())
