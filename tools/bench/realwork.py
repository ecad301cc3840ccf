"""Ordinary jobs. Each runs under a tracer, and gives the time of the work alone."""

import os
import random
import shutil
import socket
from collections.abc import Callable
from pathlib import Path

from .context import ROOT, Bench
from .process import Argv, Failure, Usage

# Puts a tracer's command line round a command.
Wrap = Callable[[Argv], Argv]
# Returns the time of the work, and what the tracer used.
Job = Callable[[Wrap], tuple[float, Usage]]


def timed(bench: Bench, wrap: Wrap, command: Argv) -> tuple[float, Usage]:
    """The meter runs inside the tracer, so the tracer's start and end are left out."""
    result = bench.folder / "work"
    result.unlink(missing_ok=True)
    usage = bench.run(wrap([bench.program("usage"), result, *command]))
    return Usage.read(result).wall_s, usage


def tar(bench: Bench) -> tuple[str, Job]:
    files, tree = bench.pick(30_000, quick=300), bench.folder / "tree"
    sizes = random.Random(1)
    for number in range(files):
        path = tree / f"{number // 2500}/{number // 50}/file-{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x" * min(1 << 20, int(sizes.lognormvariate(8, 1.2))))
    bench.run(["sync", "--file-system", tree])

    def job(wrap: Wrap) -> tuple[float, Usage]:
        archive = bench.folder / "tree.tar"
        result = timed(bench, wrap, ["tar", "-cf", archive, "-C", tree, "."])
        archive.unlink()
        return result

    return f"`tar` of {files:,} cached files", job


def compile_(bench: Bench) -> tuple[str, Job]:
    cpus, output = len(os.sched_getaffinity(0)), bench.folder / "build"
    sources = sorted(ROOT.glob("user/core/*.c"))[: bench.pick(16, quick=2)]
    objects = [output / "obj" / path.relative_to(ROOT).with_suffix(".o") for path in sources]
    # Without MAKEFLAGS, which would tie it to the make that started us.
    make: Argv = ["env", "MAKEFLAGS=", "make", "-C", ROOT, f"-j{cpus}", f"BUILD={output}"]

    def job(wrap: Wrap) -> tuple[float, Usage]:
        result = timed(bench, wrap, [*make, *objects])
        if not all(path.exists() for path in objects):
            raise Failure("the compile did not finish")
        shutil.rmtree(output)
        return result

    return f"`make -j{cpus}` of {len(objects)} C files", job


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def redis_server(bench: Bench) -> Path:
    """Debian's redis-tools has the server under this name; it goes by how it is called."""
    bench.need("redis-check-rdb", "redis-benchmark", "redis-cli")
    link = bench.folder / "redis-server"
    link.symlink_to(str(shutil.which("redis-check-rdb")))
    return link
