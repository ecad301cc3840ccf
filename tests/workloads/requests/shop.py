"""shop.py PORT [REDIS_PORT]: an HTTP server whose slow paths are slow in known ways."""

import http.server
import socket
import sys
import threading
import time


def check_coupon(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(10000):
            pass


def reserve_stock():
    with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as redis:
        redis.sendall(b"*3\r\n$5\r\nDEBUG\r\n$5\r\nSLEEP\r\n$3\r\n0.2\r\n")
        redis.recv(100)


def audit(done):
    time.sleep(0.2)
    done.release()


def wait_for_audit():
    done = threading.Lock()
    done.acquire()
    threading.Thread(target=audit, args=[done]).start()
    done.acquire()


class Shop(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = self.path.partition("?")[0]
        if path == "/checkout":
            check_coupon(0.3)
            reserve_stock()
        elif path == "/broken":
            wait_for_audit()
        elif path == "/hang":
            print("hanging", flush=True)
            threading.Event().wait()
        self.send_response(500 if path == "/broken" else 200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for _ in range(100 if path == "/large" else 1):
            self.wfile.write(b"%x\r\n%s\r\n" % (30000, bytes(30000)))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
