"""What the tests of `flow --requests` share."""

import collections
import contextlib
import signal
import tempfile
from pathlib import Path

import harness

SECRET = "hunter2"


class Trace:
    def read(self, text, stderr):
        self.text, self.stderr = text, stderr
        if text.startswith('{"type"'):
            self.lines = harness.json_lines(text)
            self.requests = self.of_type("request")
            (self.summary,) = self.of_type("request_summary")
        return self

    def of_type(self, name):
        return [line for line in self.lines if line["type"] == name]

    def counts(self):
        """By label, of a listing or a table."""
        counts = collections.Counter(request["label"] for request in self.requests)
        counts.update({row["label"]: row["count"] for row in self.of_type("request_label")})
        return dict(counts)

    def one(self, label):
        (request,) = (request for request in self.requests if request["label"] == label)
        return request

    def unread(self):
        kinds = self.summary["unread"].items()
        return {kind: count["connections"] for kind, count in kinds if count["connections"]}


def time_in(request, kind, function):
    """Nanoseconds in the stacks that have a frame with this in its name."""
    stacks = [stack for stack in request["stacks"] if stack["kind"] == kind]
    return sum(stack["ns"] for stack in stacks if function in " ".join(stack["stack"]))


class RequestsTestCase(harness.KernelTestCase):
    @contextlib.contextmanager
    def tracing(self, pid, *options, form="json"):
        """Yields a Trace, which is filled in as the block ends."""
        trace = Trace()
        with tempfile.NamedTemporaryFile("r", dir=self.folder, delete=False) as output:
            trace.path = output.name
            argv = [harness.tool("flow"), "--requests", "--format", form, "-o", output.name]
            trace.tracer = self.start_tracer([*argv, *options, "-p", pid])
            yield trace
            wait_until_idle(pid)
            trace.tracer.send_signal(signal.SIGINT)
            trace.tracer.wait(harness.TIMEOUT)
            trace.read(output.read(), self.stderr_of(trace.tracer))
        self.assertEqual(trace.tracer.returncode, 0, trace.stderr)

    def trace_command(self, argv, *options):
        """Its `stdout` is the command's."""
        output = self.folder / "trace"
        flow = [harness.tool("flow"), "--requests", "--json", "-o", output, *options]
        done = harness.run([*flow, "--", *argv])
        trace = Trace().read(output.read_text(), done.stderr)
        trace.stdout = done.stdout
        return trace

    def assert_whole(self, trace, **unread):
        self.assertEqual(trace.summary["unpaired"], 0, trace.stderr)
        self.assertEqual(sum(trace.summary["drops"].values()), 0, trace.stderr)
        self.assertEqual(trace.unread(), unread, trace.stderr)
        self.assertEqual(trace.of_type("summary")[0]["lost"], 0)
        self.assertNotIn(SECRET, trace.text + trace.stderr)
        for request in trace.requests:
            if "why" in request:
                self.assertEqual(sum(request["why"].values()), request["duration_ns"], request)


def wait_until_idle(pid):
    """A client has its answer before the server's write returns; a thread asleep is past that."""

    def is_asleep(task):
        try:
            children = (task / "children").read_text().split()
            state = (task / "stat").read_text().rpartition(") ")[2][0]
        except OSError:
            return True
        return state in "SZ" and all(map(is_idle, children))

    def is_idle(pid):
        return all(map(is_asleep, Path(f"/proc/{pid}/task").glob("*")))

    harness.wait_until(lambda: is_idle(pid), "the server to be idle")
