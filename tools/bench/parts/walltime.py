"""walltime annotate against Perl."""

import re
from pathlib import Path

from ..context import Bench
from ..process import Argv, Failure
from ..report import at_least, at_most
from ..stats import interleave
from ..units import per_second, size

ORIGIN_US = 1558015736559599
FIRST_TIM_US = 13218904558749
WAIT = (
    b"WAIT #140245: nam='db file sequential read' ela= 412 file#=7 block#=%d blocks=1 "
    b"obj#=73181 tim=%d\n"
)
PERL_ONE_LINER = (
    r"s/\btim=(\d+)/$t = $1 + %d; $& . strftime(' [%%F %%T', gmtime($t \/ 1000000))"
    r" . sprintf('.%%06d +00:00]', $t %% 1000000)/ge" % ORIGIN_US
)


def write_trace(path: Path, lines: int) -> Path:
    with open(path, "wb") as file:
        file.writelines(WAIT % (line, FIRST_TIM_US + 437 * line) for line in range(lines))
    return path


def dates(bench: Bench, argv: Argv) -> list[str]:
    return re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}", bench.output(argv))


def run(bench: Bench) -> None:
    bench.need("perl")
    lines = bench.pick(200_000, quick=2000)
    trace, output = write_trace(bench.folder / "small.trc", lines), bench.folder / "annotated"
    ours: Argv = [bench.tool("walltime"), "annotate", "--utc", "--origin", ORIGIN_US]
    perl: Argv = ["perl", "-MPOSIX=strftime", "-Minteger", "-pe", PERL_ONE_LINER]
    found = dates(bench, [*ours, trace])
    if len(found) != lines or found != dates(bench, [*perl, trace]):
        raise Failure("walltime and Perl gave different dates")

    def rate(argv: Argv) -> float:
        output.unlink(missing_ok=True)
        return lines / bench.run([*argv, trace], stdout=output).wall_s

    runs = interleave(
        bench.pick(5, quick=1), {"ours": lambda: rate(ours), "perl": lambda: rate(perl)}
    )
    name, peer = "lines of an Oracle trace", "a Perl one-liner"
    bench.report.compare(name, per_second, runs["ours"], peer, runs["perl"], at_least(5))

    large = write_trace(bench.folder / "large.trc", 10 * lines)
    peaks = interleave(
        bench.pick(3, quick=1),
        {
            "small": lambda: bench.run([*ours, trace]).peak_rss_bytes,
            "large": lambda: bench.run([*ours, large]).peak_rss_bytes,
        },
    )
    name = f"peak RSS for {10 * lines:,} lines"
    bench.report.compare(name, size, peaks["large"], "a tenth", peaks["small"], at_most(1.1))
