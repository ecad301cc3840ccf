"""linetime against ts."""

from pathlib import Path

from ..context import Bench
from ..process import Failure
from ..report import at_least
from ..stats import interleave
from ..traces import count_lines
from ..units import per_second

LINE = b"debug1: Sending command: scp -v -t /srv/backup/2026/week-52/part-%07d\n"


def lines_per_second(bench: Bench, command: list[str | Path], lines: int) -> float:
    source, timed = bench.folder / f"{lines}.txt", bench.folder / "timed.txt"
    if not source.exists():
        source.write_bytes(b"".join(LINE % number for number in range(lines)))
    # Through a pipe, as both are used.
    usage = bench.run(["sh", "-c", 'cat "$0" | "$@"', source, *command], stdout=timed)
    if count_lines(timed) != lines:
        raise Failure(f"{command[0]} printed {count_lines(timed)} lines of {lines}")
    timed.unlink()
    return lines / usage.wall_s


def run(bench: Bench) -> None:
    bench.need("ts")
    lines = bench.pick(100_000, quick=2000)
    runs = interleave(
        bench.pick(5, quick=1),
        {
            "ours": lambda: lines_per_second(bench, [bench.tool("linetime")], 20 * lines),
            "ts": lambda: lines_per_second(bench, ["ts"], lines),
        },
    )
    bench.report.compare(
        "lines, from a pipe to a file", per_second, runs["ours"], "ts", runs["ts"], at_least(20)
    )
