"""`stacksample record --push`, against a stand-in for Pyroscope on the loopback address."""

import base64
import json
import os
import re
import socket
import ssl
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import harness
from recorder_support import BUSY, STACKSAMPLE, committed, decode_pprof, report, samples_in

VARIABLE = "STACKSAMPLE_PUSH_CREDENTIALS"
TOO_OLD = "invalid_argument: profile with labels '{}' is outside of ingestion window"
TOO_MANY = "invalid_argument: the profile with labels '{}' exceeds the samples count limit"


def refusal(message):
    """As /ingest words whatever went wrong behind it."""
    answer = {"code": "unknown", "message": "pushing IngestInput-pprof failed " + message}
    return 422, json.dumps(answer).encode()


class Ingest(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.is_asked.set()
        self.server.may_answer.wait(harness.TIMEOUT)
        status, message = self.server.judge(body) or (self.server.status, b"not today\n")
        if status == 200:
            self.server.taken.append((urlsplit(self.path), self.headers, decode_pprof(body)))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if status == 200 else message)

    def log_message(self, *arguments):
        pass


class Push(harness.KernelTestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / "stacks.db"
        self.environment = {**os.environ, "no_proxy": "*"}
        self.server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Ingest, False))
        self.server.server_bind()
        self.server.status, self.server.taken = 200, []
        self.server.judge = lambda body: None
        self.server.is_asked, self.server.may_answer = threading.Event(), threading.Event()
        self.server.may_answer.set()
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def listen(self):
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()
        self.addCleanup(self.server.shutdown)
        self.addCleanup(self.server.may_answer.set)

    def record(self, *arguments, command=(BUSY, "first", "0.2"), status=0):
        argv = [STACKSAMPLE, "record", self.path, "--push", self.url, *arguments, "--", *command]
        return harness.run(argv, env=self.environment, status=status)

    def pushed(self):
        profiles = [profile for _, _, profile in self.server.taken]
        return sum((counts for names, _, _, counts in profiles if "cpu" in names), Counter())

    def assert_all_pushed_once(self, *arguments):
        """A recorder that is ending waits only seconds, so a busy machine may need turns."""
        harness.wait_until(
            lambda: "not been pushed" not in self.record(*arguments, command=["true"]).stderr,
            "the backlog to be sent",
        )
        recorded, pushed = report(self.path), self.pushed()
        self.assertEqual(pushed.total(), recorded.total())
        self.assertEqual(samples_in(pushed, "spin_first"), samples_in(recorded, "spin_first"))
        self.assertGreater(samples_in(recorded, "spin_first"), 0)

    def test_the_request(self):
        self.listen()
        self.url += "/base/"
        self.environment[VARIABLE] = "secret-token"
        started_ns = time.time_ns()
        settings = ["--push-service", "shop.api", "--push-tenant", "blue", "--mode", "cpu,offcpu"]
        done = self.record(*settings, command=["sh", "-c", f"env; sleep 0.1; {BUSY} first 0.2"])
        self.assert_all_pushed_once(*settings)
        self.assertNotIn("secret-token", done.stdout + done.stderr)
        host = re.sub(r"[^\w.-]", "_", socket.gethostname())
        for url, headers, (_, start_ns, length_ns, _) in self.server.taken:
            query = dict(parse_qsl(url.query))
            self.assertEqual(url.path, "/base/ingest")
            self.assertEqual(query["format"], "pprof")
            self.assertEqual(query["name"], f"shop.api{{host={host}}}")
            self.assertEqual(headers["Authorization"], "Bearer secret-token")
            self.assertEqual(headers["X-Scope-OrgID"], "blue")
            self.assertLess(started_ns, start_ns)
            self.assertGreater(length_ns, 0)
            self.assertLess(start_ns + length_ns, time.time_ns())
            self.assertEqual(int(query["from"]), start_ns // 10**9)
            self.assertGreaterEqual(int(query["until"]) * 10**9, start_ns + length_ns)
        measures = {tuple(profile[0]) for _, _, profile in self.server.taken}
        self.assertEqual(measures, {("samples", "cpu"), ("offcpu",)})

    def test_what_an_absent_or_failing_server_missed_is_sent_later(self):
        self.assertIn("will be sent later", self.record().stderr)
        self.listen()
        self.server.status = 503
        self.assertIn("HTTP 503: not today", self.record().stderr)
        self.server.status = 200
        self.assert_all_pushed_once()

    def test_a_refused_profile_is_told_and_does_not_block_the_rest(self):
        self.listen()
        self.server.judge = lambda body: refusal(TOO_OLD)
        self.assertIn("refused a profile", self.record(command=[BUSY, "second", "0.1"]).stderr)
        self.server.judge = lambda body: None
        self.record()
        self.assertEqual(samples_in(self.pushed(), "spin_second"), 0)
        self.assertGreater(samples_in(self.pushed(), "spin_first"), 0)

    def test_an_outage_behind_a_422_is_tried_again(self):
        self.listen()
        self.server.judge = lambda body: refusal("unavailable: at least 2 live replicas required")
        self.assertIn("will be sent later", self.record().stderr)
        self.server.judge = lambda body: None
        self.assert_all_pushed_once()

    def test_a_profile_that_is_too_large_goes_in_parts(self):
        self.listen()
        self.server.judge = lambda body: len(decode_pprof(body)[3]) > 2 and refusal(TOO_MANY)
        command = ["sh", "-c", f"{BUSY} first 0.05; {BUSY} second 0.05; ls -lR /usr/include >&2"]
        done = self.record("-F", "999", "--mode", "cpu", "--push-service", "a", command=command)
        self.assertNotIn("refused", done.stderr)
        self.assert_all_pushed_once("-F", "999", "--mode", "cpu")
        starts = [start_ns for _, _, (_, start_ns, _, _) in self.server.taken]
        self.assertGreater(len(starts), 2)

    def test_pushing_follows_the_recorder_into_a_new_file(self):
        self.listen()
        busy = self.start([BUSY, "first"])
        arguments = ["-p", busy.pid, "--push", self.url, "--push-interval", "100ms"]
        command = [STACKSAMPLE, "record", self.path, *arguments]
        recorder = self.start_tracer(command, env=self.environment)
        self.path.unlink()
        harness.wait_until(self.pushed, "a push from the new file")
        recorder.terminate()
        self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
        self.assert_all_pushed_once()

    def test_a_server_that_hangs_does_not_stall_the_recording(self):
        self.listen()
        self.server.may_answer.clear()
        busy = self.start([BUSY, "first"])
        arguments = ["-p", busy.pid, "--push", self.url, "--push-interval", "100ms"]
        command = [STACKSAMPLE, "record", self.path, *arguments]
        recorder = self.start_tracer(command, env=self.environment)
        self.assertTrue(self.server.is_asked.wait(harness.TIMEOUT))
        count = committed(self.path)
        harness.wait_until(lambda: committed(self.path) > count, "another commit")
        self.server.may_answer.set()
        recorder.terminate()
        self.assertEqual(recorder.wait(harness.TIMEOUT), 0)
        self.assert_all_pushed_once()

    def test_tls_and_a_password_from_a_file(self):
        key, certificate, secret = (self.folder / name for name in ("key", "certificate", "secret"))
        harness.run(
            [harness.need_program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes"]
            + ["-keyout", key, "-out", certificate, "-subj", "/CN=stand-in"]
            + ["-addext", "subjectAltName=IP:127.0.0.1"]
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.listen()
        self.url = self.url.replace("http:", "https:")
        secret.write_text("ann:pass:word\r\n", encoding="utf-8-sig")

        self.assertIn("certificate", self.record("--push-credentials", secret).stderr)
        self.assertFalse(self.server.is_asked.is_set())
        self.assert_all_pushed_once("--push-credentials", secret, "--push-ca", certificate)
        self.assertEqual(
            {headers["Authorization"] for _, headers, _ in self.server.taken},
            {"Basic " + base64.b64encode(b"ann:pass:word").decode()},
        )

    def test_bad_settings_are_refused_before_anything_is_recorded(self):
        missing = self.record("--push-credentials", self.folder / "none", status=1)
        self.assertIn("cannot read", missing.stderr)
        self.assertIn("letters", self.record("--push-service", "a{b}", status=2).stderr)
        self.url = self.url.replace("//", "//ann:hunter2@")
        told = self.record(status=2).stderr
        self.assertIn("--push-credentials", told)
        self.assertNotIn("hunter2", told)
        self.assertFalse(self.path.exists())
