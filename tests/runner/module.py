"""Runs one unittest file for main.py, and writes each outcome at once, as a line of JSON."""

import json
import os
import sys
import unittest
from pathlib import Path


class Recorder(unittest.TestResult):
    def __init__(self, records, progress):
        super().__init__()
        self.records = records
        self.progress = progress

    def record(self, test, outcome, detail=""):
        # A failed subtest has its parent's name, so that the test counts once.
        name = getattr(test, "test_case", test).id()
        print(json.dumps([name, outcome, detail]), file=self.records, flush=True)
        if self.progress and outcome != "started":
            print(f"  {outcome} {name}", file=self.progress, flush=True)
            if outcome == "failed":
                print(detail, file=self.progress, flush=True)

    def record_failure(self, test, error):
        super().addError(test, error)
        self.record(test, "failed", f"{test}\n{self.errors.pop()[1]}")

    addError = addFailure = addExpectedFailure = record_failure

    def startTest(self, test):
        super().startTest(test)
        self.record(test, "started")

    def addSuccess(self, test):
        self.record(test, "passed")

    def addSkip(self, test, reason):
        self.record(test, "skipped", reason)

    def addSubTest(self, test, subtest, error):
        if error:
            self.record_failure(subtest, error)

    def addUnexpectedSuccess(self, test):
        self.record(test, "failed", "passed, but is marked as an expected failure\n")


def main(path, records_path, progress_fd=None):
    path = Path(path).resolve()
    progress = progress_fd and open(int(progress_fd), "w", errors="backslashreplace")
    os.chdir(path.parent)
    sys.path[0] = str(path.parent)
    with open(records_path, "w") as records:
        unittest.defaultTestLoader.loadTestsFromName(path.stem).run(Recorder(records, progress))


if __name__ == "__main__":
    main(*sys.argv[1:])
