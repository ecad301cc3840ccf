"""Wall times after the clock is stepped in the middle of a trace, in a guest."""

import re
from datetime import datetime, timezone

from ..context import Bench
from ..traces import json_lines
from . import report_case
from .guest import Files

PROGRAMS = ("perf",)
SCENARIO = """
    step='date -s @$(($(date +%s) + 3600)); /hard_calls hop 1; date +%s >"$0"'
    flow --json -e lseek -o flow -- sh -c "$step" flow.truth
    perf record -k monotonic --no-bpf-event --no-buildid -e syscalls:sys_enter_lseek \
        -o /tmp/perf.data -- sh -c "$step" perf.truth
    TZ=UTC perf script -F tod,event -i /tmp/perf.data >perf
"""


def error(shown: datetime, truth: str) -> str:
    return f"{abs(shown.timestamp() - int(truth)) / 60:.0f} min out"


def report(bench: Bench, files: Files) -> None:
    last_exit = [event for event in json_lines(files["flow"]) if event["type"] == "exit"][-1]
    ours = error(datetime.fromisoformat(last_exit["time"]), files["flow.truth"])
    shown = datetime.fromisoformat(re.findall(r"\d{4}-\d\d-\d\d [\d:.]+", files["perf"])[-1])
    theirs = {"perf": error(shown.replace(tzinfo=timezone.utc), files["perf.truth"])}
    report_case(bench, "the clock is stepped an hour in mid-trace", "0 min out", ours, theirs)
