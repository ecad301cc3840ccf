"""flow --requests on nginx."""

import collections
import os
import re
import signal
import socket
import time
from pathlib import Path

import harness
import servers
from requests_support import SECRET, RequestsTestCase

LOCATIONS = """
    location = /ok { return 200 "ok"; }
    location = /down { return 503; }
    location = /limited { limit_rate 100k; alias limited.bin; }
    location = /zipped { gzip on; gzip_types *; alias large; }
"""


def read_responses(stream, count):
    data = b""
    while data.count(b"HTTP/1.1 ") < count:
        data += stream.recv(1 << 20)


class Nginx(RequestsTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.nginx = cls.enterClassContext(servers.nginx(LOCATIONS))
        (cls.nginx.folder / "large").write_bytes(os.urandom(3 << 20))
        (cls.nginx.folder / "limited.bin").write_bytes(bytes(130_000))

    def setUp(self):
        super().setUp()
        self.log = self.enterContext(open(self.nginx.folder / "access.log"))
        self.log.read()

    def logged(self):
        return [line.split() for line in self.log]

    def connect(self):
        return self.enterContext(socket.create_connection(("127.0.0.1", self.nginx.port)))

    def check_wrk(self, url):
        wrk = [harness.need_program("wrk"), "-t1", "-c4", "-d1", f"{url}/ok?token={SECRET}"]
        with self.tracing(self.nginx.pid, "-c", "--buffer", "64M") as server:
            client = self.trace_command(wrk, "-c", "--buffer", "64M")
        count = int(re.search(r"(\d+) requests in", client.stdout)[1])
        self.assertEqual(client.counts(), {"GET /ok": count})
        # wrk hangs up on its last requests, which nginx logs even if it cannot answer.
        answered = server.counts()["GET /ok"]
        self.assertEqual(answered + server.summary["unanswered"], len(self.logged()))
        self.assertIn(answered - count, range(5))
        self.assert_whole(client)
        self.assert_whole(server)

    def test_counts_equal_wrks(self):
        self.check_wrk(f"http://127.0.0.1:{self.nginx.port}")

    def test_counts_equal_wrks_through_tls(self):
        self.check_wrk(f"https://127.0.0.1:{self.nginx.tls_port}")

    def test_bodies_on_connections_that_were_open(self):
        plain = self.enterContext(servers.connect(self.nginx.port))
        secure = self.enterContext(servers.connect(self.nginx.tls_port, is_tls=True))
        for connection in plain, secure:
            servers.get(connection, "/ok")
        harness.wait_until(lambda: self.logged() or self.log.tell(), "the log")
        with self.tracing(self.nginx.pid) as trace:
            for connection in plain, secure:
                servers.get(connection, "/large", "/limited", "/down", Cookie=SECRET)
                servers.get(connection, "/zipped", **{"Accept-Encoding": "gzip"})
                for body in SECRET.encode() * 100_000, iter([b"GET / HTTP/1.1\r\n\r\n"] * 50):
                    connection.request("POST", "/ok", body)
                    connection.getresponse().read()
                servers.get(connection, "/none")
        self.assert_whole(trace)
        logged = self.logged()[-14:]
        self.assertEqual(
            [(request["label"], request["status"]) for request in trace.requests],
            [(f"{method} {path}", int(status)) for method, path, status, _ in logged],
        )
        self.assertEqual([r.get("tls", False) for r in trace.requests], [False] * 7 + [True] * 7)
        self.assertEqual([r["label"] for r in trace.requests if r["error"]], ["GET /down"] * 2)
        self.assertEqual(trace.requests[0]["peer"], "%s:%d" % plain.sock.getsockname())
        limited = [(r, line) for r, line in zip(trace.requests, logged) if "limited" in line[1]]
        for request, line in limited:
            self.assertGreater(float(line[3]), 0.1)
            slack = 0.1 + request["why"]["runqueue_ns"] / 1e9
            self.assertAlmostEqual(request["duration_ns"] / 1e9, float(line[3]), delta=slack)

    def test_pipelined_split_and_over_a_unix_socket(self):
        with self.tracing(self.nginx.pid) as trace, socket.socket(socket.AF_UNIX) as stream:
            stream.connect(str(self.nginx.folder / "socket"))
            for byte in b"GET /ok HTTP/1.1\r\nHost: a\r\n\r\n":
                stream.send(bytes([byte]))
                time.sleep(0.001)
            read_responses(stream, 1)
            rest = b" HTTP/1.1\r\nHost: a\r\n\r\n"
            stream.sendall((b"GET /down" + rest + b"HEAD /ok" + rest) * 50)
            read_responses(stream, 100)
        self.assert_whole(trace)
        self.assertEqual(
            [(request["label"], request["status"]) for request in trace.requests],
            [("GET /ok", 200)] + [("GET /down", 503), ("HEAD /ok", 200)] * 50,
        )
        self.assertEqual(trace.requests[0]["peer"], f"unix:{self.nginx.folder}/socket")

    def test_tls_in_memory_has_the_right_peer(self):
        """Node.js writes to a socket only after SSL_write has returned."""
        servers.make_certificate(self.folder)
        argv = harness.need_program("node"), servers.WORKLOADS / "relay.js", self.nginx.tls_port
        relay = self.enterContext(servers.with_tls(self.folder, *argv))
        connection = self.enterContext(servers.connect(relay.tls_port, is_tls=True))
        servers.get(connection, "/before")
        with self.tracing(relay.pid) as trace:
            servers.get(connection, "/first", "/second")
        peers = [call["peer"] for request in trace.requests for call in request["calls"]]
        self.assertEqual(peers, [f"127.0.0.1:{self.nginx.tls_port}"] * 2)
        self.assert_whole(trace)

    def test_what_cannot_be_read_is_named(self):
        url = f"https://127.0.0.1:{self.nginx.tls_port}/ok"
        with self.tracing(self.nginx.pid) as trace:
            harness.run([harness.need_program("curl"), "-sk", "--noproxy", "*", "--http2", url])
            stream = self.connect()
            stream.sendall(b"\x01\x02 a protocol of our own")
            stream.recv(1000)
        self.assert_whole(trace, http2=1, unknown=1)
        self.assertIn("cannot read 1 connection: HTTP/2 (1 in nginx)", trace.stderr)

    def test_a_request_before_the_first_that_is_recognised_is_counted(self):
        with self.tracing(self.nginx.pid) as trace:
            stream = self.connect()
            for method in b"UNLOCK", b"GET":
                stream.sendall(method + b" /ok HTTP/1.1\r\nHost: a\r\n\r\n")
                read_responses(stream, 1)
        self.assertEqual((trace.counts(), trace.summary["unpaired"]), ({"GET /ok": 1}, 1))
        self.assertIn("1 or more requests are left out", trace.stderr)

    def test_losses_are_counted_and_nothing_is_mispaired(self):
        statuses = {"GET /ok": 200, "GET /down": 503, "GET /none": 404}
        paths = ["/ok", "/down", "/none"] * 50
        connection = self.enterContext(servers.connect(self.nginx.port))

        def is_printed(path):
            servers.get(connection, *paths[:3], path)
            return path in Path(trace.path).read_text()

        with self.tracing(self.nginx.pid, "--buffer", "64K") as trace:
            for number in range(3):
                trace.tracer.send_signal(signal.SIGSTOP)
                servers.get(connection, *paths * 3)
                trace.tracer.send_signal(signal.SIGCONT)
                statuses[f"GET /after{number}"] = 404
                harness.wait_until(lambda: is_printed(f"/after{number}"), "pairing to resume")
        self.assertGreater(trace.of_type("summary")[0]["lost"], 0)
        self.assertGreater(trace.summary["drops"]["lost"], 0)
        self.assertIn("after lost events", trace.stderr)
        pairs = collections.Counter((r["label"], r["status"]) for r in trace.requests)
        self.assertEqual(set(pairs), set(statuses.items()))

    def test_labels_stay_text_and_s_shows_more(self):
        with self.tracing(self.nginx.pid, "-s", "100", form="text") as trace:
            stream = self.connect()
            stream.sendall(b"GET /\xc2\x9b31m\xff?a=1 HTTP/1.1\r\nHost: a\r\n\r\n")
            read_responses(stream, 1)
        self.assertRegex(trace.text, r'GET /\\xc2\\x9b31m\\xff -> 404   from \S+   ".*\?a=1"\n')
