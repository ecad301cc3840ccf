"""flow --requests names the processes whose connections it cannot follow."""

import platform
import subprocess

import harness
import servers
from requests_support import RequestsTestCase

# The call fails for want of arguments, and so runs where io_uring is turned off too.
SET_UP_IO_URING = "import ctypes; ctypes.CDLL(None).syscall(425, 0, 0)"


class Unseen(RequestsTestCase):
    def check(self, argv, kind, comm, line):
        trace = self.trace_command(argv)
        wanted = {"io_uring": [], "32_bit": [], kind: [{"comm": comm}]}
        self.assertEqual(trace.summary["unseen"], wanted)
        self.assertEqual(trace.stderr.count(line), 1, trace.stderr)
        saved = harness.run([harness.tool("flow"), "--read", self.folder / "trace"])
        self.assertIn(line, saved.stderr)

    def test_io_uring(self):
        argv = ["/usr/bin/python3", "-c", SET_UP_IO_URING]
        self.check(argv, "io_uring", "python3", "through io_uring, which is used by python3")

    def test_a_32_bit_program(self):
        if platform.machine() != "x86_64":
            self.skipTest("the 32-bit workload is built on x86-64 only")
        argv = ["sh", "-c", '"$0"; true', harness.workload("iotop_io32")]
        self.check(argv, "32_bit", "iotop_io32", "the requests of 32-bit programs: iotop_io32")

    def test_a_replica_is_a_stream_and_makes_no_requests(self):
        master = self.enterContext(servers.redis("--repl-diskless-sync-delay", "0"))
        self.enterContext(servers.redis("--replicaof", "127.0.0.1", master.port))
        harness.wait_until(
            lambda: "state=online" in harness.run(master.client("INFO")).stdout, "the replica"
        )
        with self.tracing(master.pid) as trace:
            commands = "SET a 1\nWAIT 1 0\n" * 3
            subprocess.check_output(master.client(), input=commands, text=True)
        self.assert_whole(trace, stream=1)
        self.assertEqual(trace.counts()["WAIT"], 3)
        self.assertNotIn("REPLCONF", trace.counts())
        self.assertIn("another stream (1 in redis-server)", trace.stderr)
