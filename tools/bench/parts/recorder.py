"""The default recorder beside 2,000 processes."""

import time

from ..context import Bench
from ..process import Argv, Failure
from ..report import at_most
from ..units import percent, size

# Past the first reading of every process's names.
SETTLE_S = 3


def run(bench: Bench) -> None:
    bench.need("unshare")
    processes, window_s = bench.pick((2000, 6.0), quick=(50, 1.0))
    ready, recording = bench.folder / "ready", bench.folder / "crowd.db"
    script = f"for i in $(seq {processes}); do sleep 1h & done; : >{ready}; wait"
    shares = []
    with bench.start(["unshare", "-pf", "--kill-child", "sh", "-c", script]) as crowd:
        crowd.wait_until(ready.exists, "start the processes")
        record: Argv = [bench.tool("stacksample"), "record", recording, "-p", str(crowd.pid)]
        with bench.start_tracer(record) as recorder:
            time.sleep(SETTLE_S)
            for _ in range(bench.pick(5, quick=1)):
                before_s = recorder.cpu_s()
                time.sleep(window_s)
                shares.append((recorder.cpu_s() - before_s) / window_s)
            peak_bytes = recorder.stop().peak_rss_bytes
    rows = bench.output([bench.tool("iotop-bpf"), "--read", recording, "-qqq"]).splitlines()
    if len(rows) < processes:
        raise Failure(f"the recording has {len(rows)} processes, not {processes}")
    name = f"with {processes:,} sleeping processes"
    bench.report.figure(f"share of a CPU {name}", percent, shares, at_most(0.01))
    bench.report.figure(f"peak RSS {name}", size, [peak_bytes])
    bench.report.note("The CPU time includes the kernel's, for each second's scans of the tasks.")
