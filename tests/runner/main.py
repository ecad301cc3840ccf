"""Runs cmocka programs and unittest files, several at a time, and ends with one count for all."""

import argparse
import os
import signal
import sys
import threading
import time

from testfile import TestFile

SLOWEST_SHOWN = 5
CLEANUP_SECONDS = 5


def counts(files):
    passed, failed, skipped = (
        sum(len(file.having(outcome)) for file in files)
        for outcome in ("passed", "failed", "skipped")
    )
    return f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else "")


def show(file):
    failures = file.having("failed")
    print(f"{'FAIL' if failures else 'ok':4} {file.seconds:6.1f} s  {file.name}: {counts([file])}")
    for name, detail in failures.items():
        print(f"=== FAILED {file.name}: {name}\n{detail.rstrip()}\n")
    if failures and file.output:
        print(f"=== output of {file.name}\n{file.output.rstrip()}\n")


class Run:
    def __init__(self, options):
        self.options = options
        progress_fds = [os.dup(sys.stdout.fileno())] if options.verbose else []
        self.files = [TestFile(path, progress_fds) for path in options.files]
        self.waiting = list(self.files)
        self.lock = threading.Lock()

    def next_file(self, prefers_guests):
        with self.lock:
            guests = [file for file in self.waiting if file.name.startswith("guest/")]
            others = [file for file in self.waiting if file not in guests]
            for file in guests + others if prefers_guests else others + guests:
                self.waiting.remove(file)
                return file

    def work(self, prefers_guests):
        while file := self.next_file(prefers_guests):
            try:
                file.run(self.options.timeout)
            except Exception as error:  # or the file would go missing from the count
                file.note("(runner)", "failed", f"{error!r}\n")
            if os.environ.get("CI") and not self.options.allow_skips:
                for name, reason in file.having("skipped").items():
                    file.note(name, "failed", f"skipped, which CI does not allow: {reason}\n")
            with self.lock:
                show(file)

    def run_all(self):
        # Guests take longest, so one worker starts on them.
        workers = [
            threading.Thread(target=self.work, args=(index == 0,), daemon=True)
            for index in range(self.options.jobs)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()

    def interrupt(self, signal_number, _frame):
        """SIGINT first, so that the tests can release their mounts and processes."""
        self.waiting = []
        for file in self.files:
            file.kill(signal.SIGINT)
        deadline = time.monotonic() + CLEANUP_SECONDS
        while threading.active_count() > 1 and time.monotonic() < deadline:
            time.sleep(0.05)
        for file in self.files:
            file.kill()
        sys.exit(128 + signal_number)

    def listed(self, outcome):
        for file in self.files:
            for name, detail in file.having(outcome).items():
                reason = f": {detail.strip()}" if outcome == "skipped" and detail else ""
                test = name.removeprefix(f"{file.path.stem}.")
                yield f"{outcome} {file.name}: {test}{reason}"

    def report(self):
        print("", *self.listed("skipped"), *self.listed("failed"), sep="\n")
        slowest = sorted(self.files, key=lambda file: -file.seconds)[:SLOWEST_SHOWN]
        print("slowest:", ", ".join(f"{file.name} {file.seconds:.1f} s" for file in slowest))
        print(counts(self.files))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="FILE", nargs="+")
    parser.add_argument("--jobs", type=int, choices=range(1, 65), metavar="N", default=2)
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each file")
    parser.add_argument("--allow-skips", action="store_true", help="even when CI is set")
    parser.add_argument("--verbose", action="store_true", help="show each Python test as it ends")
    run = Run(parser.parse_args())
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    # Handlers also keep the tests from inheriting "ignore", as they would in a background job.
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(signal_number, run.interrupt)
    run.run_all()
    run.report()
    if tally := os.environ.get("TRACEKIT_TALLY"):
        with open(tally, "a") as file:
            print(*run.listed("failed"), counts(run.files), sep="\n", file=file)
    return 1 if any(file.having("failed") for file in run.files) else 0


if __name__ == "__main__":
    sys.exit(main())
