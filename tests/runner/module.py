"""Runs one unittest file for main.py, and writes each outcome at once, as a line of JSON."""

import json
import os
import sys
import unittest
from pathlib import Path


class Recorder(unittest.TestResult):
    def __init__(self, records):
        super().__init__()
        self.records = records

    def record(self, test, outcome, detail=""):
        # A failed subtest has its parent's name, so that the test counts once.
        name = getattr(test, "test_case", test).id()
        print(json.dumps([name, outcome, detail]), file=self.records, flush=True)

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


def main(path, records_path):
    os.chdir(path.parent)
    sys.path[0] = str(path.parent)
    with open(records_path, "w") as records:
        unittest.defaultTestLoader.loadTestsFromName(path.stem).run(Recorder(records))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
