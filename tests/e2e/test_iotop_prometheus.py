"""--prometheus, scraped on loopback by a real Prometheus and checked by its promtool."""

import http.client
import json
import re
import signal
import socket
import urllib.parse

import harness
import iotop_support
from iotop_support import HOSTILE_NAMES, IOTOP, hostile_steps

WRITTEN = 'iotop_write_bytes_total{{command="{}",type="other"}}'


def fetch(address, path, method="GET"):
    connection = http.client.HTTPConnection(address, timeout=harness.TIMEOUT)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(address):
    lines = [line for line in fetch(address, "/metrics")[1].split("\n") if line[:1] not in "#"]
    samples = {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines}
    assert len(samples) == len(lines), "a series is there twice"
    return samples


class Prometheus(iotop_support.TestCase):
    def serve(self, targets, *options):
        pids = ",".join(str(target.pid) for target in targets)
        tracer = self.start_iotop("--prometheus", "127.0.0.1:0", "-d0.05", "-p", pids, *options)
        return tracer, re.search(r"serving http://(\S+)/metrics", self.stderr_of(tracer))[1]

    def wait_for(self, address, command, size):
        series = WRITTEN.format(command)
        harness.wait_until(lambda: scrape(address).get(series) == size, f"{series} to be {size}")

    def test_a_real_server_stores_the_counters(self):
        target = self.start_stopped("name", "db", "stop", "null", 12345, "stop")
        _, address = self.serve([target])
        self.run_to_stop(target)
        job = {"job_name": "io", "static_configs": [{"targets": [address]}]}
        config, log = self.folder / "prometheus.yml", self.folder / "prometheus.log"
        config.write_text(json.dumps({"scrape_configs": [{"scrape_interval": "200ms", **job}]}))
        with open(log, "w") as errors:
            argv = [harness.need_program("prometheus"), f"--config.file={config}"]
            argv += [f"--storage.tsdb.path={self.folder}/data", "--web.listen-address=127.0.0.1:0"]
            server = self.start(argv, stderr=errors)

        def own_address():
            self.assertIsNone(server.poll(), log.read_text())
            return re.search(r'"Listening on" address=(127\.0\.0\.1:\d+)', log.read_text())

        own = harness.wait_until(own_address, "Prometheus to listen")[1]

        def query(expression):
            status, body = fetch(own, "/api/v1/query?query=" + urllib.parse.quote(expression))
            results = json.loads(body)["data"]["result"] if status == 200 else []
            return [float(result["value"][1]) for result in results]

        total = 'sum by (command) (iotop_write_bytes_total{command="db"})'
        harness.wait_until(lambda: query(total) == [12345], "Prometheus to scrape")
        self.assertEqual(query("min_over_time(up[1h])"), [1])

    def test_promtool_passes_every_view_with_hostile_names(self):
        steps = ["stop", "null", 5, "files", self.folder / "file", 1, "stop"]
        for view in ("command", "user", "cgroup", "device"):
            targets = [self.start_stopped(*hostile_steps(name), *steps) for name in HOSTILE_NAMES]
            tracer, address = self.serve(targets, "--by", view)
            for target in targets:
                self.run_to_stop(target)

            def file_bytes():
                pattern = rf'iotop_write_bytes_total{{{view}=.*,type="file"}}'
                return sum(n for key, n in scrape(address).items() if re.fullmatch(pattern, key))

            harness.wait_until(lambda: file_bytes() == 40, "the writes")
            page = fetch(address, "/metrics")[1]
            harness.run([harness.need_program("promtool"), "check", "metrics"], input=page)
            for shown in HOSTILE_NAMES.values() if view == "command" else ():
                self.assertEqual(scrape(address)[WRITTEN.format(json.dumps(shown)[1:-1])], 5)
            tracer.terminate()
            self.assertEqual(self.finish(tracer), "")

    def test_series_are_bounded_and_never_fall(self):
        anchor = self.start_stopped("stop")
        targets = [self.start_stopped("name", f"n{i}", "stop", "null", 100) for i in range(6)]
        _, address = self.serve([anchor, *targets], "--rows", 3)
        before = {}
        for i, target in enumerate(targets):
            target.send_signal(signal.SIGCONT)
            target.wait(harness.TIMEOUT)
            self.wait_for(address, *((f"n{i}", 100) if i < 3 else ("(other)", 100 * (i - 2))))
            now = scrape(address)
            for series in before.keys() - {"iotop_free_names"}:
                self.assertGreaterEqual(now[series], before[series], series)
            before = now
        names = set(re.findall(r'command="(.*?)"', "".join(before)))
        self.assertEqual((names, before["iotop_free_names"]), ({"n0", "n1", "n2", "(other)"}, 0))

    def test_it_serves_beside_json_and_a_silent_client(self):
        target = self.start_stopped("name", "db", "stop", "null", 77, "stop")
        output = self.folder / "out.json"
        tracer, address = self.serve([target], "--json", "--output", output)
        self.enterContext(socket.create_connection(address.split(":")))
        self.run_to_stop(target)
        self.wait_for(address, "db", 77)
        self.assertEqual(fetch(address, "/")[0], 404)
        self.assertEqual(fetch(address, "/metrics", "POST")[0], 405)
        target.kill()
        self.finish(tracer)
        (row,) = harness.json_lines(output.read_text())[-1]["rows"]
        self.assertEqual((row["pid"], row["write_bytes"]), (target.pid, 77))

    def test_a_port_in_use(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        address = "127.0.0.1:%d" % taken.getsockname()[1]
        done = harness.run([IOTOP, "--prometheus", address, "--", "true"], status=1)
        self.assertIn("Address already in use; choose another port", done.stderr)
