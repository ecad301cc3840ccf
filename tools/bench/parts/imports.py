"""Reading `perf script` text, against a Perl script that folds it; and how `diff` scales."""

import os
import random
from pathlib import Path

from ..context import Bench
from ..process import Argv, Failure
from ..report import at_least, at_most
from ..stats import interleave
from ..units import per_second, seconds, size

MIB = 1 << 20
# Debian has no stackcollapse-perf.pl. Name FlameGraph's in this variable to race it instead.
PEER_VARIABLE = "STACKCOLLAPSE_PERF"
# The least that such a script must do: one match for each line, and no tidying of names.
PERL_FOLDER = r"""
    if (/^\t\s*[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \(.*\)$/) { unshift @frames, $1 }
    elsif (/^(\S.*?) +\d+ +\[/) { $thread = $1 }
    elsif (@frames) { $sums{join ";", $thread, @frames}++; @frames = () }
    END { print "$_ $sums{$_}\n" for sort keys %sums }
"""


def write_script(path: Path, size_bytes: int) -> int:
    """5,000 stacks of 10 to 40 frames, as perf prints them. Returns the number of samples."""
    chance = random.Random(1)

    def frame() -> str:
        function, offset = chance.randrange(3000), chance.randrange(64)
        return (
            f"\t{0x7F0000400000 + 256 * function + offset:16x} shop::handler_{function}::run"
            f"+{offset:#x} (/usr/lib/x86_64-linux-gnu/libshop{function % 7}.so)\n"
        )

    stacks = ["".join(frame() for _ in range(chance.randint(10, 40))) for _ in range(5000)]
    count = written = 0
    with open(path, "w") as file:
        while written < size_bytes:
            count += 1
            header = f"worker 1  4211 [003] {9000 + count / 1e4:.6f}:   10101010 cpu-clock: \n"
            written += file.write(header + chance.choice(stacks) + "\n")
    return count


def race(bench: Bench) -> None:
    small, large = bench.folder / "small.txt", bench.folder / "large.txt"
    small_bytes, large_bytes = bench.pick((64 * MIB, 1024 * MIB), quick=(MIB, 8 * MIB))
    samples = write_script(small, small_bytes)
    write_script(large, large_bytes)
    ours: Argv = [bench.tool("stacksample"), "report"]
    script = os.environ.get(PEER_VARIABLE)
    peer: Argv = ["perl", script] if script else ["perl", "-ne", PERL_FOLDER]

    def stacks(argv: Argv) -> dict[str, int]:
        lines = (line.rpartition(" ") for line in bench.output([*argv, small]).splitlines())
        return {stack.partition(";")[2]: int(count) for stack, _, count in lines}

    found = stacks(ours)
    if sum(found.values()) != samples or found.keys() != stacks(peer).keys():
        raise Failure("stacksample and Perl found different stacks")

    def rate(argv: Argv, path: Path) -> float:
        return path.stat().st_size / MIB / bench.run([*argv, path]).wall_s

    runs = interleave(
        bench.pick(3, quick=1),
        {"ours": lambda: rate(ours, large), "peer": lambda: rate(peer, small)},
    )
    name = "stackcollapse-perf.pl" if script else "a minimal Perl script"
    target = at_least(10 if script else 5)
    bench.report.compare("MiB of perf script", per_second, runs["ours"], name, runs["peer"], target)
    peaks = [[float(bench.run([*ours, path]).peak_rss_bytes)] for path in (large, small)]
    name = f"peak RSS for {large_bytes // MIB} MiB"
    bench.report.compare(name, size, peaks[0], f"{small_bytes // MIB} MiB", peaks[1], at_most(1.2))
    bench.report.note("Perl reads the smaller file; its rate does not depend on the length.")


def scale_diff(bench: Bench) -> None:
    def write(lines: int) -> Argv:
        chance = random.Random(lines)
        paths = [bench.folder / f"{side}-{lines}.folded" for side in ("before", "after")]
        for path in paths:
            with open(path, "w") as file:
                for _ in range(lines):
                    names = ";".join(f"function_{chance.randrange(lines)}" for _ in range(8))
                    file.write(f"main;{names} {chance.randint(1, 999)}\n")
        return [bench.tool("stacksample"), "diff", *paths]

    lines = bench.pick(20_000, quick=1000)
    small, large = write(lines), write(10 * lines)
    runs = interleave(
        bench.pick(5, quick=1),
        {"small": lambda: bench.run(small).wall_s, "large": lambda: bench.run(large).wall_s},
    )
    name = f"diff of {10 * lines:,} lines and names"
    bench.report.compare(name, seconds, runs["large"], "a tenth", runs["small"], at_most(15))


def run(bench: Bench) -> None:
    bench.need("perl")
    race(bench)
    scale_diff(bench)
