"""Java and Node.js: the share of whole stacks in javac and tsc, and what reading them costs."""

import re
from functools import partial
from pathlib import Path

from ..context import Bench
from ..process import Argv, Failure, Usage
from ..report import at_least, at_most
from ..stats import differences, interleave
from ..units import percent, seconds

TYPESCRIPT = Path("/usr/share/nodejs/typescript/lib")
METHOD = "<T> long m%d(java.util.List<T> list) { return list.stream().map(x -> x).count(); }"

# Each adds up the gaps in a loop that only reads the clock, and prints their share of the time.
JAVA_GAPS = """
class Gaps {
    static double spin(long total) {
        long start = System.nanoTime(), last = start, gaps = 0;
        for (long now; last - start < total; last = now)
            if ((now = System.nanoTime()) - last > 2000) gaps += now - last;
        return (double) gaps / total;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 3000; i++) spin(100000);
        System.out.println(spin(Long.parseLong(arguments[0]) * 1000000));
    }
}"""
NODE_GAPS = """
function spin(total) {
    let gaps = 0;
    for (let start = performance.now(), last = start, now; last - start < total; last = now)
        if ((now = performance.now()) - last > 0.002) gaps += now - last;
    return gaps / total;
}
for (let i = 0; i < 3000; i++) spin(0.1);
console.log(spin(Number(process.argv[1])));"""


def whole_share(usage: Usage) -> float:
    counts = re.search(r"(\d+) samples?, .*?(\d+) truncated", usage.stderr)
    if not counts or not int(counts[1]):
        raise Failure(f"no samples in: {usage.stderr}")
    return 1 - int(counts[2]) / int(counts[1])


def real_program(bench: Bench, name: str, command: Argv) -> None:
    def capture(*options: str) -> Usage:
        return bench.run([bench.tool("stacksample"), *options, "--", *command])

    native = partial(capture, "--no-runtimes", "--no-jvm-attach")
    runs = interleave(bench.pick(2, quick=1), {"ours": partial(capture), "native": native})
    shares = [whole_share(usage) for usage in runs["ours"]]
    bench.report.figure(f"whole stacks in {name}", percent, shares, at_least(0.99))
    ours_s, native_s = ([usage.cpu_s for usage in runs[kind]] for kind in ("ours", "native"))
    bench.report.compare(f"own CPU time on {name}", seconds, ours_s, "`--no-runtimes`", native_s)


def slowdown(bench: Bench, name: str, command: Argv) -> None:
    def share(*wrapper: str | Path) -> float:
        return float(bench.output([*wrapper, *command, bench.pick(1000, quick=100)]).split()[0])

    traced = partial(share, bench.tool("stacksample"), "-o", bench.folder / "folded", "--")
    runs = interleave(bench.pick(4, quick=1), {"traced": traced, "alone": partial(share)})
    taken = differences(runs["traced"], runs["alone"])
    bench.report.figure(f"{name} slowed at 99 Hz", percent, taken, at_most(0.01))


def run(bench: Bench) -> None:
    bench.need("java", "javac", "node")
    bench.report.note(
        "javac compiles generated methods with streams and lambdas, and tsc checks its own "
        "declarations. Both are followed from start to exit. The slowdown is the added share of "
        "time in which a busy thread was interrupted, which it measures itself."
    )
    many, gaps = bench.folder / "Many.java", bench.folder / "Gaps.java"
    many.write_text("class Many {%s}" % "\n".join(METHOD % i for i in range(bench.pick(1000, 20))))
    gaps.write_text(JAVA_GAPS)
    bench.run(["javac", gaps])
    real_program(bench, "javac", ["javac", many])
    tsc = TYPESCRIPT / "tsc.js", "--noEmit", "--typeRoots", bench.folder
    real_program(bench, "tsc", ["node", *tsc, TYPESCRIPT / "typescript.d.ts"])
    slowdown(bench, "Java", ["java", "-cp", bench.folder, "Gaps"])
    slowdown(bench, "Node.js", ["node", "-e", NODE_GAPS])
