"""idle_connections.py COUNT: serves one request on each of so many connections, and keeps them.

It says "ready" on stderr, serves after a SIGUSR1, and says "served". The requests are sent before
that, so a tracer that attaches in between sees only the servers' ends.
"""

import os
import resource
import signal
import socket
import sys
import time

PER_PROCESS = 2000


def hold(count: int, progress: int, go: int) -> None:
    pairs = [socket.socketpair() for _ in range(count)]
    for client, _ in pairs:
        client.send(b"GET /idle HTTP/1.1\r\nHost: a\r\n\r\n")
    os.write(progress, b".")
    os.read(go, 1)
    for _, server in pairs:
        server.recv(100)
        server.send(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
    os.write(progress, b".")
    signal.pause()


def main() -> None:
    processes = int(sys.argv[1]) // PER_PROCESS
    (heard, progress), (go, release) = os.pipe(), os.pipe()
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * PER_PROCESS + 64,) * 2)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    for _ in range(processes):
        if not os.fork():
            hold(PER_PROCESS, progress, go)
        os.read(heard, 1)
    print("ready", file=sys.stderr, flush=True)
    signal.sigwait([signal.SIGUSR1])
    for _ in range(processes):
        os.write(release, b".")
        os.read(heard, 1)
    # For the tracer to catch up.
    time.sleep(0.5)
    print("served", file=sys.stderr, flush=True)
    signal.pause()


main()
