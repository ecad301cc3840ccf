"""Servers under `flow --requests`."""

import os
import re
import signal
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..context import ROOT, Bench
from ..hooks import hooks_of
from ..process import Argv, Failure, Process
from ..realwork import free_port, redis_server
from ..report import at_least, at_most
from ..stats import interleave
from ..traces import FlowCounts
from ..units import count, per_second, size

NGINX = """
daemon off; pid nginx.pid; error_log stderr; user root; events {{}}
http {{
    access_log off; sendfile on; tcp_nopush on; keepalive_requests 100000000;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{ listen 127.0.0.1:{port}; root {folder}; }}
}}
"""


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def flow_form(bench: Bench) -> Argv:
    return [bench.tool("flow"), "--requests", "--min", "10ms"]


def start_flow(bench: Bench, server: Process) -> Process:
    return bench.start_tracer([*flow_form(bench), "-p", server.pid])


def stop_flow(tracer: Process) -> tuple[int, int]:
    """Returns the requests that it saw, and the events and requests that it lost."""
    stderr = tracer.stop().stderr
    found = re.search(r"(\d+) requests, \d+ unanswered, (\d+) unpaired", stderr)
    if not found:
        raise Failure(f"flow counted no requests: {stderr}")
    return int(found[1]), int(found[2]) + FlowCounts.parse(stderr).lost


def compare(bench: Bench, name: str, argv: Argv, port: int, load: Callable[[], float]) -> None:
    lost: list[int] = []

    def traced() -> float:
        with start_flow(bench, server) as tracer:
            load()
            rate = load()
            lost.append(stop_flow(tracer)[1])
            return rate

    def beside_empty() -> float:
        with bench.start(empty) as programs:
            programs.wait_for_stderr(": tracing\n")
            return load()

    empty: Argv = [bench.program("bare"), *hooks_of(bench, flow_form(bench))]
    with bench.start(argv) as server:
        server.wait_until(partial(is_listening, port), "listen")
        variants = {"traced": traced, "alone": load, "empty": beside_empty}
        runs = interleave(bench.pick(5, quick=1), variants)
    bench.report.compare(name, per_second, runs["traced"], "alone", runs["alone"], at_least(0.85))
    floor = "the same, with empty programs on its hooks"
    bench.report.compare(floor, per_second, runs["empty"], "alone", runs["alone"])
    bench.report.figure("events and requests lost", count, [sum(lost)], at_most(0))


def rate_of(bench: Bench, argv: Argv, pattern: str) -> float:
    return float(re.findall(pattern, bench.output(argv))[-1])


def nginx(bench: Bench) -> None:
    port = free_port()
    (bench.folder / "index.html").write_text("x" * 615)
    (bench.folder / "nginx.conf").write_text(NGINX.format(port=port, folder=bench.folder))
    wrk = ["wrk", "-t1", "-c50", "-d1", f"http://127.0.0.1:{port}/index.html"]
    argv: Argv = ["nginx", "-e", "stderr", "-p", bench.folder, "-c", "nginx.conf"]
    load = partial(rate_of, bench, wrk, r"Requests/sec: *([\d.]+)")
    compare(bench, "nginx under wrk", argv, port, load)


def redis(bench: Bench) -> None:
    port = free_port()
    argv: Argv = [redis_server(bench), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    client: Argv = ["redis-benchmark", "-p", port, "-t", "get", "-n", bench.pick(80_000, 5000)]
    load = partial(rate_of, bench, client, r"([\d.]+) requests per second")
    compare(bench, "Redis under redis-benchmark", argv, port, load)


def socket_map_bytes(pid: int) -> int:
    """The kernel's table of sockets, which is allocated whole. It is the largest LRU hash."""
    texts = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()]
    tables = [text for text in texts if "map_type:\t9\n" in text]
    return max(int(re.findall(r"memlock:\s*(\d+)", text)[0]) for text in tables)


def idle_connections(bench: Bench) -> None:
    wanted = bench.pick(100_000, quick=4000)
    program = ROOT / "tools/bench/programs/idle_connections.py"
    with bench.start(["/usr/bin/python3", program, wanted]) as server:
        server.wait_for_stderr("ready")
        with start_flow(bench, server) as tracer:
            table_bytes, before_bytes = socket_map_bytes(tracer.pid), tracer.memory_bytes("RssAnon")
            os.kill(server.pid, signal.SIGUSR1)
            server.wait_for_stderr("served")
            used_bytes = tracer.memory_bytes("RssAnon") - before_bytes + table_bytes
            if stop_flow(tracer) != (wanted, 0):
                raise Failure(f"flow missed some connections: {tracer.stderr()}")
    name = f"memory for {wanted:,} idle connections, the kernel's table included"
    bench.report.figure(name, size, [used_bytes], at_most(64 << 20))


def run(bench: Bench) -> None:
    bench.need("nginx", "wrk")
    bench.report.note(
        "`flow --requests --min 10ms` traces the server. The load comes over loopback from 50 "
        "connections, and shares the machine's CPUs with the server and the tracer. A first "
        "load, during which flow reads the server's symbols, is not timed."
    )
    nginx(bench)
    redis(bench)
    idle_connections(bench)
