"""Language runtimes: whole stacks in real programs, and the recorder with all six running."""

import contextlib
import time
from pathlib import Path

from ..context import BUILD, ROOT, Bench
from ..hooks import default_form
from ..process import Argv, Failure
from ..report import at_least, at_most
from ..traces import read_folded
from ..units import percent, size
from .scripts import INTERPRETERS, SCRIPTS

MOST_RSS_BYTES = 128 << 20
JIT_WORKLOADS = ROOT / "tests/workloads/jit"


def whole_share(bench: Bench, name: str, suffix: str, command: Argv) -> None:
    folded = bench.folder / "folded"
    # A linter's status says what it found.
    argv = ["sh", "-c", '"$@" || true', "sh", *command]
    bench.run([bench.tool("stacksample"), "-F", 499, "-o", folded, "--", *argv])
    stacks = read_folded(folded)
    in_script = sum(count for stack, count in stacks.items() if f"{suffix})" in ";".join(stack))
    if in_script < stacks.total() / 2:
        raise Failure(f"only {in_script} of {stacks.total()} samples of {name} have its frames")
    whole = sum(count for stack, count in stacks.items() if "[truncated]" not in stack)
    share = whole / stacks.total()
    bench.report.figure(f"whole stacks in {name}", percent, [share], at_least(0.99))


def real_programs(bench: Bench) -> None:
    perl_file = bench.output(["perl", "-MTest::Builder", "-e", "print $INC{'Test/Builder.pm'}"])
    ruby_folder = bench.output(["ruby", "-e", "print RbConfig::CONFIG['rubylibdir']"])
    site: Argv = ["/usr/bin/python3", SCRIPTS / "flask_site.py", bench.pick(3, quick=1)]
    rdoc: Argv = ["rdoc", "-q", "-o", bench.folder / "rdoc", f"{ruby_folder}/net"]
    phpcs = ["phpcs", "--standard=PSR12", "/usr/share/php/PHP/CodeSniffer/src/Tokenizers"]
    whole_share(bench, "a Flask application", ".py", site)
    whole_share(bench, "perlcritic", ".pm", ["perlcritic", "--brutal", perl_file])
    whole_share(bench, "rdoc", ".rb", rdoc)
    whole_share(bench, "PHP_CodeSniffer", ".php", phpcs)


def recorder(bench: Bench) -> None:
    bridge = BUILD / "workloads/jit_bridge.so"
    commands: list[Argv] = [
        ["java", "-cp", bench.folder, "Chain", "split", bridge],
        ["node", JIT_WORKLOADS / "chain.js", "split", bridge],
    ]
    for program, script in INTERPRETERS.values():
        commands.append([program, SCRIPTS / script, 600])
    bench.run(["javac", "-d", bench.folder, JIT_WORKLOADS / "Chain.java"])
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(bench.start(command)) for command in commands]
        pids = ",".join(str(target.pid) for target in targets)
        argv = [*default_form(bench, "stacksample record"), "-p", pids]
        tracer = stack.enter_context(bench.start_tracer(argv))
        time.sleep(bench.pick(10, quick=1))  # it loads the symbols
        before_s, started_s = tracer.cpu_s(), time.monotonic()
        time.sleep(bench.pick(20, quick=1))
        share = (tracer.cpu_s() - before_s) / (time.monotonic() - started_s)
        for target in targets:
            if not Path(f"/proc/{target.pid}/exe").exists():
                raise Failure(f"a target ended early: {target.stderr()}")
        peak_bytes = tracer.stop().peak_rss_bytes
    name = "recorder with all six busy"
    bench.report.figure(f"{name}: share of a CPU", percent, [share], at_most(0.01))
    bench.report.figure(f"{name}: peak RSS", size, [peak_bytes], at_most(MOST_RSS_BYTES))


def run(bench: Bench) -> None:
    bench.need("perlcritic", "rdoc", "phpcs", "java", "javac", "node")
    real_programs(bench)
    recorder(bench)
