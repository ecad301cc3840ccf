"""Runs one test file, a cmocka program or a unittest module, and finds out what happened in it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CMOCKA_EVENT = re.compile(r"\[ *(RUN|OK|FAILED|SKIPPED) *\] (.+)$")
CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
# Where a test has several outcomes, through subtests or clean-ups, the last of these stands.
SEVERITY = ("started", "passed", "skipped", "failed")


def cmocka_records(output):
    running, printed = None, []
    for line in output.split("\n"):
        event = CMOCKA_EVENT.search(line)
        if event and event[1] == "RUN":
            running, printed = event[2], []
            yield running, "started", ""
        elif event and event[2] == running:
            yield running, CMOCKA_OUTCOMES[event[1]], "".join(printed)
            running = None
        else:
            printed.append(line + "\n")


def environment(scratch):
    """Sends sanitizers' reports to files: a test may expect, or ignore, a command's failure."""
    reports = scratch / "sanitizer"
    reports.mkdir()
    reports.chmod(0o1777)
    scratch.chmod(0o755)
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "CMOCKA_MESSAGE_OUTPUT": "stdout"}
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        variables[name] = f"{variables.get(name, '')}:log_path={reports}/report"
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "TRACEKIT_TALLY"):
        variables.pop(name, None)
    return variables


class TestFile:
    def __init__(self, path, progress_fds):
        self.path = Path(path)
        self.name = f"{self.path.parent.name}/{self.path.stem}"
        self.outcomes = {}  # test: (outcome, detail)
        self.output = ""  # what the file printed, where the details lack it
        self.seconds = 0
        self._group = None
        self._progress_fds = progress_fds if self.path.suffix == ".py" else []

    def having(self, wanted):
        return {name: text for name, (outcome, text) in self.outcomes.items() if outcome == wanted}

    def note(self, name, outcome, detail):
        before, earlier = self.outcomes.get(name, ("started", ""))
        if outcome == before == "failed":
            self.outcomes[name] = outcome, f"{earlier}\n{detail}"
        elif SEVERITY.index(outcome) >= SEVERITY.index(before):
            self.outcomes[name] = outcome, detail

    def kill(self, signal_number=signal.SIGKILL):
        if group := self._group:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal_number)

    def run(self, timeout):
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="tracekit-runner-") as folder:
            scratch = Path(folder)
            records = scratch / "records"
            records.touch()
            argv = [self.path.resolve()]
            if self.path.suffix == ".py":
                argv = [sys.executable, Path(__file__).with_name("module.py"), self.path, records]
                argv += map(str, self._progress_fds)
            problem = self._execute(argv, scratch, timeout)
            self._collect(records, problem)
            for report in sorted(scratch.glob("sanitizer/*")):
                self.note("(sanitizer)", "failed", report.read_text(errors="replace"))
        self.seconds = time.monotonic() - started

    def _execute(self, argv, scratch, timeout):
        """Returns what was wrong with the way that the process ended, if anything."""
        with open(scratch / "output", "w+", errors="replace") as output:
            try:
                process = subprocess.Popen(
                    argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                    env=environment(scratch), start_new_session=True, pass_fds=self._progress_fds,
                )
            except OSError as error:
                return f"could not be started: {error}"
            self._group = process.pid
            try:
                status = process.wait(timeout)
                problem = status and f"ended with status {status}"
            except subprocess.TimeoutExpired:
                problem = f"was still running after {timeout:g} s"
            self.kill()
            self._group = None
            process.wait()
            output.seek(0)
            self.output = output.read()
        return problem

    def _collect(self, records, problem):
        is_python = self.path.suffix == ".py"
        lines = records.read_text().splitlines()
        for record in map(json.loads, lines) if is_python else cmocka_records(self.output):
            self.note(*record)
        unfinished = self.having("started")
        for name in unfinished:
            self.note(name, "failed", f"did not finish: the process {problem or 'ended'}\n")
        # cmocka's status is its count of failures, which says nothing new.
        explained = not is_python and self.having("failed")
        if problem and not unfinished and not explained:
            self.note("(process)", "failed", f"the process {problem}\n")
        elif not self.outcomes:
            self.note("(process)", "failed", "the file ran no test\n")
        elif explained and not unfinished:
            self.output = ""
