"""Runs each runtime's end-to-end tests on every version in `versions`, or on those named.

Each is installed from conda-forge once, in ~/.cache/tracekit/runtimes or under $TRACEKIT_CACHE.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("TRACEKIT_CACHE", Path.home() / ".cache/tracekit")) / "runtimes"


def chosen_versions(words):
    for line in (TESTS / "runtimes/versions").read_text().splitlines():
        name, *packages = line.split()
        if name != "#" and (not words or any(word in name for word in words)):
            yield name, packages


def passes(name, packages):
    runtime = name.split("-")[0]
    program = CACHE / name / "bin" / runtime
    install = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    if not program.exists() and subprocess.call([*install, "-p", CACHE / name, *packages]):
        return False
    # A version may lack what one test is about, such as a JIT.
    runner = [sys.executable, "-B", TESTS / "runner/main.py", "--allow-skips"]
    environment = {**os.environ, f"TRACEKIT_{runtime.upper()}": str(program)}
    tests = TESTS / f"e2e/test_runtimes_{runtime}.py"
    return not subprocess.call([*runner, tests], env=environment)


def main():
    if not shutil.which("micromamba"):
        sys.exit("these tests install other versions with micromamba, which is not on PATH")
    results = {}
    for name, packages in chosen_versions(sys.argv[1:]):
        print(f"=== {name}", flush=True)
        results[name] = passes(name, packages)
    failed = [name for name, passed in results.items() if not passed]
    print(f"{len(results) - len(failed)} versions passed, {len(failed)} failed", *failed)
    return 1 if failed or not results else 0


if __name__ == "__main__":
    sys.exit(main())
