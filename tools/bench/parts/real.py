"""Real work under each tool and its peer."""

from functools import partial

from .. import peers, realwork
from ..context import Bench
from ..process import Usage
from ..realwork import Job, Wrap
from ..report import summarise
from ..stats import interleave, ratios
from ..traces import FlowCounts
from ..units import count, seconds, times

COLUMNS = ("work", "under", "time", "against untraced", "tracer's own CPU", "events lost")


def tracers(bench: Bench, output: str) -> dict[str, Wrap]:
    def ours(name: str, option: str) -> Wrap:
        return lambda command: [bench.tool(name), option, bench.folder / output, "--", *command]

    data = bench.folder / output
    return {
        "flow": ours("flow", "-o"),
        "perf record, syscalls": partial(peers.perf_record, peers.SYSCALL_EVENTS, data),
        "bpftrace, sum of bytes": partial(peers.bpftrace, peers.SUM_BYTES_OF_FAMILY),
        "iotop-bpf": ours("iotop-bpf", "--output"),
        "nothing": lambda command: command,
        "stacksample": ours("stacksample", "-o"),
        "perf record, DWARF stacks": partial(peers.perf_record, peers.stack_events(), data),
    }


def measure(bench: Bench, work: str, job: Job) -> None:
    def once(wrap: Wrap) -> tuple[float, Usage]:
        result = job(wrap)
        (bench.folder / "output").unlink(missing_ok=True)
        return result

    wraps = tracers(bench, "output")
    once(wraps["nothing"])  # fills the caches
    variants = {name: partial(once, wrap) for name, wrap in wraps.items()}
    runs = interleave(bench.pick(9, quick=1), variants)
    untraced_s = [work_s for work_s, _ in runs.pop("nothing")]
    bench.report.row(COLUMNS, [work, "nothing", summarise(untraced_s, seconds), "", "", ""])
    for name, results in runs.items():
        work_s, usages = zip(*results)
        lost = [FlowCounts.parse(usage.stderr).lost for usage in usages if name == "flow"]
        cells = [
            summarise(work_s, seconds),
            summarise(ratios(work_s, untraced_s), times),
            summarise([usage.cpu_s for usage in usages], seconds),
            count(sum(lost)) if lost else "",
        ]
        bench.report.row(COLUMNS, ["", name, *cells])


def run(bench: Bench) -> None:
    bench.need("perf", "bpftrace", "tar", "make")
    bench.report.note(
        "The time is that of the work, without the tracer's start and end. Our tools finish their "
        "output in the run; perf leaves decoding and unwinding to `perf script`, which is not "
        "counted."
    )
    for prepare in realwork.tar, realwork.compile_:
        measure(bench, *prepare(bench))
