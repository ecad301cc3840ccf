"""The share of samples in a known hot function that reach main."""

from .. import peers
from ..context import Bench
from ..process import Argv
from ..traces import Stacks, read_folded, read_perf_script
from . import report_case

HERTZ = 199
CASES = {
    "qsort": "`-O2` program, called back through `qsort`",
    "large-frame": "a 40 KB local array, mostly untouched",
    "deep": "recursion 400 deep",
    "short-lives": "100 processes that live 20 ms each",
}
CALL_GRAPHS = {"perf, frame pointers": "fp", "DWARF": "dwarf", "DWARF, 64 KiB": "dwarf,65528"}


def share_reaching_main(stacks: Stacks) -> str:
    hot = Stacks({stack: samples for stack, samples in stacks.items() if "hot_loop" in stack})
    whole = sum(samples for stack, samples in hot.items() if "main" in stack)
    return f"{whole / hot.total():.0%} of {hot.total()}" if hot else "no sample named"


def with_perf(bench: Bench, call_graph: str, command: Argv) -> Stacks:
    data, text = bench.folder / "perf.data", bench.folder / "perf.txt"
    bench.run(peers.perf_record(peers.stack_events(HERTZ, call_graph), data, command))
    bench.run(["perf", "script", "--no-inline", "--max-stack=1024", "-i", data], stdout=text)
    return read_perf_script(text)


def run(bench: Bench) -> None:
    folded = bench.folder / "folded"
    for name, case in CASES.items():
        command: Argv = [bench.program("hard_stacks"), name]
        bench.run([bench.tool("stacksample"), "-F", HERTZ, "--", *command], stdout=folded)
        theirs = {
            peer: share_reaching_main(with_perf(bench, call_graph, command))
            for peer, call_graph in CALL_GRAPHS.items()
        }
        ours = share_reaching_main(read_folded(folded))
        report_case(bench, case, "all samples reach `main`", ours, theirs)
