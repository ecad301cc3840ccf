"""`stacksample serve` as an HTTP server."""

import gzip
import http.client
import json
import socket
import urllib.parse

import harness
from viewer_cases import SHOP, STACKSAMPLE, ViewerTestCase, add_run, at, write_shop


class Serve(ViewerTestCase):
    def setUp(self):
        super().setUp()
        self.recording = self.folder / "shop.db"
        write_shop(self.recording)
        self.url = urllib.parse.urlsplit(self.serve(self.recording))

    def ask(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=harness.TIMEOUT)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers

    def test_it_is_on_loopback_with_a_new_token_each_time(self):
        self.assertRegex(self.url.geturl(), r"^http://127\.0\.0\.1:\d+/[0-9a-f]{32}/$")
        self.assertNotEqual(urllib.parse.urlsplit(self.serve(self.recording)).path, self.url.path)
        status, page, headers = self.ask(self.url.path)
        self.assertEqual(status, 200)
        self.assertIn(b"default-src 'none'", page)
        self.assertEqual(headers["Content-Security-Policy"], "frame-ancestors 'none'")
        self.assertEqual(headers["Referrer-Policy"], "no-referrer")

    def test_it_needs_the_token_and_our_host_name(self):
        info = self.url.path + "info"
        self.assertEqual(self.ask(info, Host="localhost:1")[0], 200)
        self.assertEqual(self.ask(info, Host=f"example.test:{self.url.port}")[0], 403)
        for path in ("/", "/info", f"/{'0' * 32}/info", self.url.path[:-2] + "/info"):
            status, body, _ = self.ask(path)
            self.assertEqual(status, 403, path)
            self.assertNotIn(self.url.path.strip("/").encode(), body)

    def test_clients_that_close_in_mid_request_keep_no_slot(self):
        for _ in range(200):
            with socket.create_connection((self.url.hostname, self.url.port)) as client:
                client.sendall(b"GET /abcde")
        # Less than the idle time after which the server would free their slots anyway.
        connection = http.client.HTTPConnection(self.url.netloc, timeout=25)
        self.addCleanup(connection.close)
        connection.request("GET", self.url.path + "info")
        self.assertEqual(connection.getresponse().status, 200)

    def test_it_only_reads(self):
        before = self.recording.read_bytes()
        for method in ("POST", "PUT", "DELETE"):
            self.assertEqual(self.ask(self.url.path + "info", method)[0], 405)
        self.assertEqual(self.ask(self.url.path + "shop.db")[0], 404)
        question = f"heat?mode=cpu&from={at(0)}&to={at(60)}&step=20000"
        status, body, _ = self.ask(self.url.path + question)
        self.assertEqual((status, json.loads(body)), (200, [25_000_000, 25_000_000, 6_000_000]))
        self.stop(self.server)
        self.assertEqual(self.recording.read_bytes(), before)

    def test_a_bad_question_is_told_why(self):
        for question, cause in (
            ("profile?from=1&to=2", b"mode"),
            ("profile?mode=cpu&from=2&to=1", b"from and to"),
            ("profile?mode=cpu&from=1&to=99999999999999999999", b"from and to"),
            ("profile?mode=cpu&from=1&to=2&beforeFrom=1", b"beforeTo"),
            ("heat?mode=cpu&from=0&to=10", b"step"),
            ("heat?mode=cpu&from=0&to=10&step=0", b"step"),
            ("heat?mode=cpu&from=0&to=9000000000000&step=1", b"20000 squares"),
        ):
            status, body, _ = self.ask(self.url.path + question)
            self.assertEqual(status, 400, question)
            self.assertIn(cause, body)
        for question in ("profile?", "processes?", "heat?step=1000000000000&"):
            for span in ("from=0&to=9000000000000", "from=-9000000000000&to=0"):
                self.assertEqual(self.ask(f"{self.url.path}{question}mode=wall&{span}")[0], 200)

    def test_a_large_answer_is_compressed(self):
        events = [("cpu", 200, 200.01, 10, SHOP, ["main", f"function_{i}"]) for i in range(2000)]
        add_run(self.recording, 100, 200, 201, events)
        path = f"{self.url.path}profile?mode=cpu&from={at(200)}&to={at(201)}"
        _, plain, _ = self.ask(path)
        _, packed, headers = self.ask(path, **{"Accept-Encoding": "gzip"})
        self.assertEqual(headers["Content-Encoding"], "gzip")
        self.assertEqual(json.loads(gzip.decompress(packed))["tree"], json.loads(plain)["tree"])

    def test_a_silent_client_holds_up_nobody(self):
        with socket.create_connection((self.url.hostname, self.url.port)) as silent:
            silent.sendall(b"GET /")
            self.assertEqual(self.ask(self.url.path)[0], 200)

    def test_failures_to_start(self):
        (self.folder / "notes.txt").write_text("not a recording\n")
        for arguments, status, cause in (
            ([], 2, "name one recording"),
            ([self.recording, "--listen", "nowhere"], 2, "ADDR:PORT"),
            ([self.recording, "--listen", self.url.netloc], 1, "in use"),
            ([self.folder / "absent.db"], 1, "absent.db"),
            ([self.folder / "notes.txt"], 1, "notes.txt"),
        ):
            done = harness.run([STACKSAMPLE, "serve", *arguments], status=status)
            self.assertIn(cause, done.stderr)
            self.assertEqual(done.stdout, "")
