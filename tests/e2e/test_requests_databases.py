"""flow --requests on PostgreSQL, MariaDB and Redis, and on their clients."""

import ctypes
import re
import subprocess

import harness
import servers
from requests_support import SECRET, RequestsTestCase, time_in


def outcomes(trace):
    return [(request["label"], request["status"]) for request in trace.requests]


class Postgres(RequestsTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        keys = cls.enterClassContext(servers.own_folder())
        servers.make_certificate(keys)
        harness.run(["chown", "-R", servers.USER, keys])
        tls = "ssl=on", f"ssl_cert_file={keys}/cert.pem", f"ssl_key_file={keys}/key.pem"
        cls.server = cls.enterClassContext(servers.postgres(*tls, "log_min_duration_statement=99"))

    def test_counts_equal_pgbenchs(self):
        script = self.folder / "script"
        script.write_text("\\set n random(1, 1000)\nSELECT :n + 1;\n")
        pgbench = [servers.postgres_program("pgbench"), "-nc2", "-t200", "-f", script]
        pgbench += ["-h", self.server.folder, "-p", self.server.port, "-Upostgres"]
        prepared = {"PREPARE SELECT $1 + ?": 2, "SELECT $1 + ?": 400}
        wanted = {"simple": {"SELECT ? + ?": 400}, "extended": {"SELECT $1 + ?": 400}}
        for mode, counts in {**wanted, "prepared": prepared}.items():
            with self.tracing(self.server.pid, "-c") as server:
                client = self.trace_command([*pgbench, "-M", mode, "postgres"], "-c")
            self.assertIn("processed: 400/400", client.stdout)
            for trace in client, server:
                self.assertEqual(trace.counts(), counts)
                self.assert_whole(trace)

    def test_an_open_session_through_tls(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        psql = self.start(self.server.client("sslmode=require"), stderr=subprocess.DEVNULL, **pipes)

        def ask(sql):
            print(sql, "SELECT 'done';", sep="\n", file=psql.stdin, flush=True)
            while psql.stdout.readline() != "done\n":
                pass

        ask("")
        with self.tracing(self.server.pid) as trace:
            ask(f"SELECT '{SECRET}'::int; SELECT pg_sleep(0.3); SELECT generate_series(1, 50000);")
        self.assert_whole(trace)
        labels = "SELECT ?::int", "SELECT pg_sleep(?)", "SELECT generate_series(?, ?)", "SELECT ?"
        self.assertEqual(outcomes(trace), list(zip(labels, ["22P02", "OK", "OK", "OK"])))
        nap, log = trace.one("SELECT pg_sleep(?)"), (self.server.folder / "log").read_text()
        logged_ms = float(re.search(r"duration: (\S+) ms .*pg_sleep", log)[1])
        slack_ms = 50 + nap["why"]["runqueue_ns"] / 1e6
        self.assertAlmostEqual(nap["duration_ns"] / 1e6, logged_ms, delta=slack_ms)
        self.assertTrue(nap["tls"])
        self.assertGreater(nap["why"]["asleep_ns"], 0.1e9)
        self.assertGreater(time_in(nap, "wait", "pg_sleep"), 0.1e9, nap)


class MariaDB(RequestsTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = cls.enterClassContext(servers.mariadb())

    def test_prepared_statements_on_an_open_connection(self):
        library, pointer = ctypes.CDLL("libmariadb.so.3"), ctypes.c_void_p
        library.mysql_init.restype = library.mysql_stmt_init.restype = pointer
        link, path = pointer(library.mysql_init(None)), bytes(self.server.folder / "socket")
        self.assertTrue(library.mysql_real_connect(link, None, b"a", None, b"shop", 0, path, 0))
        self.addCleanup(library.mysql_close, link)
        with self.tracing(self.server.pid) as trace:
            for sql in f"SELECT seq, '{SECRET}' FROM seq_1_to_300".encode(), b"DO 1":
                statement = pointer(library.mysql_stmt_init(link))
                self.assertFalse(library.mysql_stmt_prepare(statement, sql, len(sql)))
                for _ in range(3):
                    self.assertFalse(library.mysql_stmt_execute(statement))
                    library.mysql_stmt_store_result(statement)
                library.mysql_stmt_close(statement)
        self.assert_whole(trace)
        select = "SELECT seq, ? FROM seq_1_to_300"
        wanted = [f"PREPARE {select}", *[select] * 3, "PREPARE DO ?", *["DO ?"] * 3]
        self.assertEqual(outcomes(trace), [(label, "OK") for label in wanted])

    def test_queries_as_server_and_client(self):
        server = self.server
        sql = f"""CREATE TABLE t (a TEXT(9)) ENGINE=MyISAM; INSERT INTO t VALUES ('{SECRET}');
            SELECT seq FROM seq_1_to_20000; SELECT SLEEP(0.2); SELECT nothing"""
        script = self.folder / "script"
        script.write_text(sql)
        with self.tracing(server.pid) as served:
            argv = server.client(f"-p{SECRET}", "--force", "-e", f"source {script}")
            client = self.trace_command(argv)
        for trace in client, served:
            self.assert_whole(trace)
            self.assertEqual(
                outcomes(trace),
                [
                    ("CREATE TABLE t (a TEXT(?)) ENGINE=MyISAM", "OK"),
                    ("INSERT INTO t VALUES (?)", "OK"),
                    ("SELECT seq FROM seq_1_to_20000", "OK"),
                    ("SELECT SLEEP(?)", "OK"),
                    ("SELECT nothing", "1054"),
                ],
            )
            self.assertGreater(trace.one("SELECT SLEEP(?)")["why"]["asleep_ns"], 0.05e9)


class Redis(RequestsTestCase):
    def setUp(self):
        super().setUp()
        self.server = self.enterContext(servers.redis("--requirepass", SECRET))

    def test_counts_equal_redis_benchmarks(self):
        argv = ["redis-benchmark", "-p", self.server.port, "-a", SECRET, "-q", "-c", 4]
        argv += ["-P", 16, "-n", 3200, "-t", "set,get,lrange_100"]
        with self.tracing(self.server.pid, "-c") as served:
            client = self.trace_command(argv, "-c")
        stats = harness.run(self.server.client("-a", SECRET, "INFO", "commandstats")).stdout
        calls = {name.upper(): int(n) for name, n in re.findall(r"stat_(\w+):calls=(\d+)", stats)}
        for trace in client, served:
            self.assert_whole(trace)
            for name in "SET", "GET", "LRANGE", "LPUSH":
                self.assertEqual(trace.counts()[name], 3200)
                self.assertEqual(trace.counts()[name], calls[name])

    def test_passwords_are_hidden_even_with_s(self):
        with self.tracing(self.server.pid, "-s", "200") as trace:
            harness.run(self.server.client("-a", SECRET, "LPUSH", "key", "value"))
            harness.run(self.server.client("-a", SECRET, "GET", "key"), status=None)
        self.assert_whole(trace)
        wanted = [("AUTH", "OK"), ("LPUSH", "OK"), ("AUTH", "OK"), ("GET", "WRONGTYPE")]
        self.assertEqual(outcomes(trace), wanted)
        self.assertEqual(trace.one("LPUSH")["text"], "LPUSH key value")
