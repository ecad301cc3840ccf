"""What flow --requests says of a slow request."""

import json
import time

import harness
import servers
from requests_support import SECRET, RequestsTestCase, time_in, wait_until_idle


def read_again(trace, *options):
    return harness.run([harness.tool("flow"), "--read", trace.path, *options]).stdout


class Python(RequestsTestCase):
    def setUp(self):
        super().setUp()
        self.shop = self.enterContext(servers.shop())
        self.connection = self.enterContext(servers.connect(self.shop.port))

    def test_one_slow_request_in_500(self):
        paths = [*["/"] * 250, f"/checkout?token={SECRET}", *["/"] * 249]
        slow = []
        with self.tracing(self.shop.pid, "--min", "450ms") as trace:
            for path in paths:
                start = time.monotonic()
                servers.get(self.connection, path, Authorization=SECRET)
                slow += [path] * (time.monotonic() - start > 0.4)
        self.assert_whole(trace)
        self.assertEqual(trace.summary["requests"], 501)
        # One, unless the machine held up another.
        self.assertLessEqual(len(trace.requests), len(slow))
        request = trace.one("GET /checkout")
        self.assertEqual(request["status"], 200)
        self.assertGreater(request["why"]["cpu_ns"], 0.28e9)
        self.assertGreater(request["why"]["asleep_ns"], 0.05e9)
        self.assertGreater(time_in(request, "cpu", "check_coupon (shop.py)"), 0.1e9, request)
        self.assertGreater(time_in(request, "wait", "reserve_stock (shop.py)"), 0.05e9, request)
        (call,) = request["calls"]
        self.assertEqual((call["protocol"], call["label"]), ("redis", "DEBUG"))
        self.assertGreater(call["duration_ns"], 0.2e9)

        text = read_again(trace)
        self.assertRegex(text, r"^TIME +TID  DURATION  REQUEST\n")
        self.assertIn(" GET /checkout -> 200   from 127.0.0.1:", text)
        self.assertRegex(text, r"\n +cpu [\d.]+ m?s, asleep [\d.]+ m?s")
        self.assertRegex(text, r"\n +[\d.]+ m?s  redis DEBUG\n")
        self.assertRegex(text, r"s  cpu in .*do_GET \(shop.py\) > check_coupon \(shop.py\)")

    def test_wakers_hangs_and_formats(self):
        with self.tracing(self.shop.pid) as trace:
            servers.get(self.connection, "/large")
            self.connection.request("GET", "/hang")
            harness.wait_until((self.shop.folder / "log").read_text, "the shop to hang")
            wait_until_idle(self.shop.pid)
            with servers.connect(self.shop.port) as other:
                servers.get(other, "/broken?lets+time+pass")
        self.assert_whole(trace)
        broken, hang = trace.one("GET /broken"), trace.one("GET /hang")
        self.assertEqual((broken["status"], broken["error"]), (500, True))
        self.assertEqual((hang["status"], hang["unanswered"]), (None, True))
        self.assertGreater(time_in(hang, "wait", "Event.wait (threading.py)"), 0.15e9, hang)
        wait = next(stack for stack in broken["stacks"] if stack["kind"] == "wait")
        self.assertIn("wait_for_audit (shop.py)", wait["stack"])
        self.assertIn("audit (shop.py)", wait["woken_by"]["stack"])
        self.assertEqual(wait["woken_by"]["woken_by"]["kind"], "timer")

        self.assertEqual(harness.json_lines(read_again(trace, "--json")), trace.lines)
        failed = read_again(trace, "-Z")
        self.assertRegex(failed, r"woken by \d+ .*audit \(shop.py\).*\n +which waited .* timer")
        self.assertIn("GET /hang -> (no answer)", failed)
        self.assertNotIn("/large", failed)
        self.assertRegex(read_again(trace, "-c"), r"\n +1 +1 .* server  http      GET /broken\n")
        events = json.loads(read_again(trace, "--format", "chrome"))["traceEvents"]
        begin, end = (event for event in events if event["name"] == "GET /broken")
        self.assertAlmostEqual(end["ts"] - begin["ts"], broken["duration_ns"] / 1e3, delta=1)
        self.assertEqual(end["args"]["why"], broken["why"])

    def test_syscalls_are_in_order_with_requests(self):
        with self.tracing(self.shop.pid, "-e", "sendto") as trace:
            servers.get(self.connection, "/", "/")
        lines = [line for line in trace.lines if line["type"] in ("enter", "request")]
        self.assertEqual([line["type"] for line in lines], (["enter"] * 3 + ["request"]) * 2)


class Node(RequestsTestCase):
    def test_another_connections_time_is_shared(self):
        server = self.enterContext(servers.node())
        waits = self.enterContext(servers.connect(server.tls_port, is_tls=True))
        spins = self.enterContext(servers.connect(server.port))
        with self.tracing(server.pid, "--min", "350ms") as trace:
            servers.get(waits, *["/"] * 100)
            waits.request("GET", "/waits")
            harness.wait_until((server.folder / "log").read_text, "the request to arrive")
            servers.get(spins, "/spins")
            waits.getresponse().read()
        self.assert_whole(trace)
        self.assertEqual(trace.summary["requests"], 102)
        culprit, victim = trace.one("GET /spins"), trace.one("GET /waits")
        self.assertGreater(time_in(culprit, "cpu", "hashPasswords"), 0.1e9, culprit)
        self.assertEqual(culprit["why"]["shared_ns"], 0)
        self.assertTrue(victim["tls"])
        self.assertGreaterEqual(victim["why"]["shared_ns"], culprit["why"]["cpu_ns"])
        self.assertEqual(time_in(victim, "cpu", "hashPasswords"), 0)


class Java(RequestsTestCase):
    def test_a_pool_and_tls_of_its_own(self):
        server = self.enterContext(servers.java())
        plain = self.enterContext(servers.connect(server.port))
        servers.get(plain, "/")
        with self.tracing(server.pid) as trace:
            servers.get(plain, *["/"] * 100, "/search")
            with servers.connect(server.tls_port, is_tls=True) as secure:
                servers.get(secure, "/")
        self.assert_whole(trace, tls=1)
        self.assertEqual(trace.counts(), {"GET /": 100, "GET /search": 1})
        self.assertGreater(time_in(trace.one("GET /search"), "cpu", "Catalog.rankResults"), 0.1e9)
        self.assertIn("as in Go or Java (1 in java)", trace.stderr)
