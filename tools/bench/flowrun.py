"""One run of flow over a workload, writing to a file."""

from dataclasses import dataclass

from .context import Bench
from .process import Argv, Failure
from .traces import FlowCounts, count_lines
from .workloads import Workload


@dataclass(frozen=True)
class FlowRun:
    call_s: float  # of the workload, under flow
    cpu_s: float
    lines: int
    counts: FlowCounts


def run_flow(bench: Bench, options: Argv, workload: Workload, calls: int) -> FlowRun:
    """Fails unless an entry and an exit were printed or counted as lost for each of `calls`."""
    trace = bench.folder / "trace"
    usage = bench.run([bench.tool("flow"), *options, "-o", trace, "--", *workload.argv])
    counts, lines = FlowCounts.parse(usage.stderr), count_lines(trace)
    # At once, so that its writeback does not disturb the next run.
    trace.unlink()
    if counts.events + counts.lost < 2 * calls:
        raise Failure(f"flow accounted for {counts}, but {calls} calls were made")
    return FlowRun(workload.take_result()["call_s"], usage.cpu_s, lines, counts)
