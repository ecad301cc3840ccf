"""Debian's servers, started on loopback in a folder of their own. Each is a context manager:

with servers.postgres() as pg:          # or: self.enterContext(servers.postgres())
    harness.run(pg.client("-c", "SELECT 1"))
"""

import contextlib
import dataclasses
import http.client
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import harness

USER = "nobody"


@dataclasses.dataclass
class Server:
    pid: int
    port: int
    folder: Path  # has `log`, and the Unix socket
    client_argv: list

    def client(self, *arguments):
        """The command line of the server's own client, over TCP."""
        return [str(word) for word in (*self.client_argv, *arguments)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def as_user():
    """Popen's options for a server that refuses to be root."""
    user = pwd.getpwnam(USER)
    return {} if os.geteuid() else {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextlib.contextmanager
def own_folder():
    with tempfile.TemporaryDirectory(prefix="tracekit-server-") as name:
        if not os.geteuid():
            shutil.chown(name, USER)
        os.chmod(name, 0o755)
        yield Path(name)


@contextlib.contextmanager
def running(argv, folder, is_ready, stop=signal.SIGTERM, **options):
    """Yields the process once `is_ready()`, and ends it with the signal `stop`."""
    with open(folder / "log", "ab") as log:
        process = subprocess.Popen(
            [str(word) for word in argv],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            **options,
        )
    try:
        harness.wait_until(lambda: process.poll() is not None or is_ready(), f"{argv[0]} to start")
        if process.poll() is not None:
            raise AssertionError(f"{argv} ended:\n{(folder / 'log').read_text()}")
        yield process
    finally:
        process.send_signal(stop)
        process.wait(harness.TIMEOUT)


def postgres_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(found[-1]) if found else harness.cannot_run("PostgreSQL is not installed")


@contextlib.contextmanager
def postgres(*settings):
    """User and database `postgres`, with no password. `settings` are "NAME=VALUE"."""
    with own_folder() as folder:
        port, data = free_port(), folder / "data"
        initdb = [postgres_program("initdb"), "-N", "-Atrust", "-Upostgres", "-EUTF8", "--locale=C"]
        harness.run([*initdb, data], cwd=folder, **as_user())
        argv = [postgres_program("postgres"), "-D", data, "-p", port, "-h127.0.0.1", "-k", folder]
        for setting in ("fsync=off", "autovacuum=off", "shared_buffers=16MB", *settings):
            argv += ["-c", setting]

        def is_ready():
            return "ready to accept connections" in (folder / "log").read_text()

        with running(argv, folder, is_ready, signal.SIGQUIT, **as_user()) as process:
            psql = [postgres_program("psql"), "-XAtq", "-h127.0.0.1", "-p", port, "-Upostgres"]
            yield Server(process.pid, port, folder, psql)


@contextlib.contextmanager
def redis(*arguments):
    """Its Unix socket is `folder / "socket"`."""
    with own_folder() as folder:
        # One binary, which acts by its name. redis-tools has it without the system service.
        program, port = folder / "redis-server", free_port()
        program.symlink_to(harness.need_program("redis-check-rdb"))
        argv = [program, "--bind", "127.0.0.1", "--port", port, "--unixsocket", folder / "socket"]
        argv += ["--save", "", "--enable-debug-command", "yes", *arguments]

        def is_ready():
            return "eady to accept connections" in (folder / "log").read_text()

        with running(argv, folder, is_ready, signal.SIGKILL) as process:
            yield Server(process.pid, port, folder, ["redis-cli", "-p", port])


@contextlib.contextmanager
def mariadb():
    """It has no accounts, so any name and password are let in. The database is `shop`."""
    program = shutil.which("mariadbd", path="/usr/sbin") or harness.need_program("mariadbd")
    with own_folder() as folder:
        port = free_port()
        (folder / "shop").mkdir()
        os.chmod(folder / "shop", 0o777)
        argv = [program, "--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket"]
        argv += ["--bind-address=127.0.0.1", f"--port={port}", "--skip-grant-tables"]
        argv += ["--skip-innodb", "--default-storage-engine=MEMORY", "--skip-name-resolve"]

        def is_ready():
            return "ready for connections" in (folder / "log").read_text()

        with running(argv, folder, is_ready, signal.SIGKILL, **as_user()) as process:
            client = ["mariadb", "--no-defaults", "-BN", "-h127.0.0.1", f"-P{port}", "-Dshop"]
            yield Server(process.pid, port, folder, client)


def make_certificate(folder):
    """Writes `key.pem` and `cert.pem`, for localhost."""
    harness.run(
        [harness.need_program("openssl"), "req", "-x509", "-newkey", "ec", "-nodes"]
        + ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=localhost"]
        + ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    )


NGINX = """
daemon off; pid nginx.pid; error_log stderr; events {{ worker_connections 1024; }}
http {{
    log_format timed '$request_method $uri $status $request_time';
    access_log access.log timed;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on; keepalive_requests 100000000; client_max_body_size 0;
    server {{
        listen 127.0.0.1:{port}; listen 127.0.0.1:{tls_port} ssl http2; listen unix:{folder}/socket;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        root {folder};
        {locations}
    }}
}}
"""


@contextlib.contextmanager
def nginx(locations=""):
    """Serves its folder, also on `tls_port` and `folder / "socket"`, and writes `access.log`."""
    program = shutil.which("nginx", path="/usr/sbin") or harness.need_program("nginx")
    with own_folder() as folder:
        port, tls_port = free_port(), free_port()
        make_certificate(folder)
        text = NGINX.format(port=port, tls_port=tls_port, folder=folder, locations=locations)
        (folder / "nginx.conf").write_text(text)
        argv = [program, "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
        with running(argv, folder, lambda: is_listening(tls_port)) as process:
            server = Server(process.pid, port, folder, [])
            server.tls_port = tls_port
            yield server


WORKLOADS = harness.ROOT / "tests/workloads/requests"


@contextlib.contextmanager
def shop():
    """Python. /checkout computes and calls Redis; /broken waits for a thread, and fails."""
    with own_folder() as folder, redis() as stock:
        port = free_port()
        argv = ["/usr/bin/python3", WORKLOADS / "shop.py", port, stock.port]
        with running(argv, folder, lambda: is_listening(port)) as process:
            yield Server(process.pid, port, folder, [])


@contextlib.contextmanager
def with_tls(folder, *argv):
    port, tls_port = free_port(), free_port()
    with running([*argv, port, tls_port], folder, lambda: is_listening(tls_port)) as process:
        server = Server(process.pid, port, folder, [])
        server.tls_port = tls_port
        yield server


@contextlib.contextmanager
def node():
    with own_folder() as folder:
        make_certificate(folder)
        with with_tls(folder, harness.need_program("node"), WORKLOADS / "loop.js") as server:
            yield server


@contextlib.contextmanager
def java():
    with own_folder() as folder:
        make_certificate(folder)
        export = "openssl pkcs12 -export -in cert.pem -inkey key.pem -out keys.p12"
        harness.run([*export.split(), "-passout", "pass:test"], cwd=folder)
        with with_tls(folder, harness.need_program("java"), WORKLOADS / "Catalog.java") as server:
            yield server


def connect(port, is_tls=False):
    if not is_tls:
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, harness.TIMEOUT))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return contextlib.closing(
        http.client.HTTPSConnection("127.0.0.1", port, timeout=harness.TIMEOUT, context=context)
    )


def get(connection, *paths, **headers):
    for path in paths:
        connection.request("GET", path, headers=headers)
        connection.getresponse().read()


def recorded_requests(path, *options):
    """Records the shop: 50 fast `GET /`, a slow `GET /checkout`, and a slow `GET /broken` (500).

    They carry the word "hunter2" where it must not be stored. Returns the recorder's stderr.
    """
    with shop() as server, connect(server.port) as connection, own_folder() as folder:
        argv = [harness.tool("stacksample"), "record", "--requests", "--verbose", *options]
        log = folder / "log"
        argv += [path, "-p", server.pid]
        with running(argv, folder, lambda: ": tracing\n" in log.read_text()):
            slow = "/checkout?token=hunter2", "/broken"
            get(connection, *["/"] * 49, *slow, "/", Authorization="Bearer hunter2")
            connection.close()
            harness.wait_until(lambda: is_done(server), "the shop to finish")
        return log.read_text()


def is_done(server):
    """Whether a server with a thread for each connection has only its main one left."""
    return len(os.listdir(f"/proc/{server.pid}/task")) == 1
