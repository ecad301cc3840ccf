"""Redis under a load that never stops, so that a tracer is judged by the moments around it.

The machine's speed drifts by more than a tracer costs, but little within a second.
"""

import contextlib
import re
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .context import Bench
from .process import Argv, Failure, Process
from .realwork import free_port, redis_server

# A tracer reads symbols and touches its rings just after it attaches.
WARM_UP_S = 0.15
TRACED_S = 0.25
UNTRACED_S = 0.1
ENDLESS_REQUESTS = 2_000_000_000


@dataclass(frozen=True)
class Slowdown:
    wall: float
    server_cpu: float
    stderr: str


@dataclass(frozen=True)
class BusyRedis:
    bench: Bench
    server: Process
    connection: socket.socket

    def answered(self) -> int:
        self.connection.sendall(b"INFO stats\r\n")
        reply = b""
        while not reply.endswith(b"\r\n\r\n"):
            if not (part := self.connection.recv(65536)):
                raise Failure("Redis has gone")
            reply += part
        return int(re.findall(rb"total_commands_processed:(\d+)", reply)[0])

    def request_cost_s(self, window_s: float) -> tuple[float, float]:
        """By the clock, and in the server's CPU time."""
        before, started_s, cpu_s = self.answered(), time.monotonic(), self.server.cpu_s()
        time.sleep(window_s)
        requests = self.answered() - before
        return (time.monotonic() - started_s) / requests, (self.server.cpu_s() - cpu_s) / requests

    def under(self, tracer: Argv, ready: str = ": tracing\n") -> Slowdown:
        """`ready` is what the tracer says once it is attached."""
        before = self.request_cost_s(UNTRACED_S)
        with self.bench.start(tracer) as process:
            process.wait_for_stderr(ready)
            time.sleep(WARM_UP_S)
            traced = self.request_cost_s(TRACED_S)
            stderr = process.stop().stderr
        # The kernel takes the hooks off a little after the tracer has ended.
        time.sleep(UNTRACED_S)
        after = self.request_cost_s(UNTRACED_S)
        wall, server_cpu = (2 * ours / (a + b) for ours, a, b in zip(traced, before, after))
        return Slowdown(wall, server_cpu, stderr)


@contextlib.contextmanager
def busy_redis(bench: Bench) -> Iterator[BusyRedis]:
    """The server and its client have a CPU each."""
    bench.need("taskset")
    port, log = free_port(), bench.folder / "redis.log"
    settings: Argv = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    load: Argv = ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-t", "set"]
    with bench.start(["taskset", "-c", 0, redis_server(bench), *settings], stdout=log) as server:
        server.wait_until(lambda: "Ready to accept" in log.read_text(), "start Redis")
        with (
            bench.start(["taskset", "-c", 1, *load, "-n", ENDLESS_REQUESTS]) as client,
            socket.create_connection(("127.0.0.1", port)) as connection,
        ):
            redis = BusyRedis(bench, server, connection)
            client.wait_until(lambda: redis.answered() > 10_000, "load Redis")
            yield redis
