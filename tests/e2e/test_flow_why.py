"""--why and -k, on waits whose cause is known."""

import os
import re
from pathlib import Path
from subprocess import PIPE

import harness
import servers
from flow_trace import FIXTURES, FLOW, FlowTestCase, await_call, tell

WAITS = harness.workload("flow_waits")
HOLD_NS = 200e6


def has(stack, *names):
    """Whether frames with these patterns come in this order."""
    frames = iter(stack)
    return all(any(re.search(name, frame) for frame in frames) for name in names)


class WhyTestCase(FlowTestCase):
    def assertHas(self, owner, *names):
        self.assertTrue(has(owner.get("stack", []), *names), (names, owner))

    def wait_in(self, trace, *names):
        """The longest call at this stack. In every call, the parts add up."""
        for exit in trace.of("exit"):
            if "why" in exit:
                whole_ns = exit.get("duration_ns", exit.get("at_least_ns"))
                self.assertEqual(sum(exit["why"].values()), whole_ns, exit)
        found = [exit for exit in trace.of("exit") if has(exit.get("stack", []), *names)]
        self.assertTrue(found, (names, trace.of("exit")))
        return max(found, key=lambda exit: sum(exit["why"].values()))

    def explain(self, *case, **options):
        trace = self.trace("--min", "100ms", "--why", "--", WAITS, *case, **options)
        self.waiter, self.waker = map(int, trace.done.stdout.split())
        return trace


class Wakers(WhyTestCase):
    def assertWokenBySleeper(self, exit, *names):
        waker = exit["woken_by"]
        self.assertGreaterEqual(exit["why"]["asleep_ns"], HOLD_NS)
        self.assertEqual((exit["tid"], waker["kind"]), (self.waiter, "thread"), exit)
        self.assertEqual(waker["tid"], self.waker)
        self.assertHas(waker, *names)
        self.assertEqual(
            (waker["woken_by"]["kind"], waker["woken_by"]["in"]), ("timer", "clock_nanosleep")
        )

    def test_a_mutex_whose_holder_sleeps(self):
        trace = self.explain("mutex")
        exit = self.wait_in(trace, "main", "checkout", "reserve_stock", "mutex_lock")
        self.assertWokenBySleeper(exit, "flush_log", "mutex_unlock")
        waker = exit["woken_by"]
        self.assertEqual((waker["comm"], waker["pid"]), ("flusher", self.waiter))

    def test_a_pipe_from_a_slow_process(self):
        exit = self.wait_in(self.explain("pipe"), "receive", "read")
        self.assertWokenBySleeper(exit, "send_late", "write")

    def test_a_waker_that_is_no_target_ends_a_sleep_older_than_the_trace(self):
        target = self.start(["head", "-c1"], stdin=PIPE, stdout=PIPE)
        await_call(target.pid, "read", fd=0)
        tracer = self.attach("--why", "--min", "1h", "-e", "read", "-p", target.pid)
        tell(target)
        waker = self.wait_in(self.finish(tracer), "read")["woken_by"]
        self.assertEqual((waker["pid"], waker["lower_bound"]), (os.getpid(), True))
        self.assertHas(waker, "Py_BytesMain|Py_RunMain", "write")

    def test_over_loopback_the_waker_is_the_sender(self):
        exit = self.wait_in(self.explain("socket"), "receive", "read")
        self.assertWokenBySleeper(exit, "send_late", "write")

    def test_flock(self):
        exit = self.wait_in(self.explain("flock", "lock"), "lock_file", "flock")
        self.assertWokenBySleeper(exit, "release_late", "flock")

    def test_a_sleep_is_ended_by_a_timer(self):
        exit = self.wait_in(self.explain("sleep"), "nap")
        self.assertEqual(exit["woken_by"].keys(), {"kind", "after_ns"})
        self.assertEqual((exit["woken_by"]["kind"], exit["why"]["disk_ns"]), ("timer", 0))
        self.assertGreater(exit["why"]["asleep_ns"], HOLD_NS * 0.9)

    def test_a_read_waits_for_its_disk(self):
        mount, device = self.enterContext(harness.loop_disk(64))
        (mount / "data").write_bytes(b"x" * (8 << 20))
        os.sync()
        read = ["dd", f"if={mount}/data", "of=/dev/null", "bs=1M", "iflag=direct"]
        trace = self.trace("--why", "-e", "read", "--", *read)
        exit = max(trace.of("exit", ret=1 << 20), key=lambda exit: exit["why"]["disk_ns"])
        self.assertEqual(exit["woken_by"]["kind"], "disk", exit)
        self.assertEqual(exit["woken_by"]["device"], Path(device).name)

    def test_a_chain_of_four_hops(self):
        script = "sleep .6 | cat | cat | cat | cat | wc -c"
        trace = self.trace("--min", "100ms", "--why", "-e", "read", "--", "sh", "-c", script)
        waker, hops = trace.one("exit", comm="wc"), []
        while waker := waker.get("woken_by"):
            hops.append((waker["comm"], waker.get("in", "").split("(")[0]))
        self.assertEqual(hops, [("cat", "")] + [("cat", "read")] * 3)

    def test_a_waker_outside_the_namespace_has_no_name_or_stack(self):
        argv = ["unshare", "-pf", "--mount-proc", "--kill-child", FLOW, "--json", "--why"]
        argv += ["-e", "read", "-o", self.folder / "out", "--", "sh", "-c", "echo; read line"]
        tracer = self.start(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        tracer.stdout.readline()
        pid = tracer.pid
        for _ in range(2):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        await_call(pid, "read")
        tracer.communicate(b"\n")
        events = harness.json_lines((self.folder / "out").read_text())
        (exit,) = [event for event in events if event.get("fd") == 0 and "why" in event]
        self.assertEqual(exit["woken_by"].keys(), {"kind", "after_ns"})
        self.assertEqual(exit["woken_by"]["kind"], "outside")

    def test_the_listing(self):
        text = harness.run([FLOW, "--min", "100ms", "--why", "--", WAITS, "mutex"]).stdout
        self.assertRegex(
            text,
            r"<- futex = 0\n.*asleep \d.*\n +in +main > checkout > reserve_stock > .*\n"
            r" +woken by  \d+ flusher \(PID \d+\): flush_log > .*\n"
            r" +which waited \d.* in clock_nanosleep for timer\n",
        )


class Functions(WhyTestCase):
    def function(self, name, case):
        trace = self.trace("--why", "--min", "10ms", "-e", "none", "-f", name, "--", WAITS, case)
        return self.wait_in(trace, "main", name)

    def test_a_function_has_the_waker_of_its_longest_sleep(self):
        exit = self.function("checkout", "mutex")
        self.assertGreaterEqual(exit["why"]["asleep_ns"], HOLD_NS)
        self.assertHas(exit["woken_by"], "flush_log", "mutex_unlock")

    def test_hogs_on_the_same_core_are_run_queue_time(self):
        exit = self.function("compute", "hogs")
        self.assertGreater(exit["why"]["runqueue_ns"], exit["why"]["cpu_ns"])
        self.assertGreater(exit["why"]["cpu_ns"], HOLD_NS / 5)
        self.assertEqual((exit["why"]["asleep_ns"], "woken_by" in exit), (0, False))


class Table(WhyTestCase):
    def test_an_idle_pool_does_not_bury_the_lock(self):
        argv = [FLOW, "-c", "--why", "-e", "futex,clock_nanosleep"]
        harness.run([*argv, "--json", "-o", self.folder / "out", "--", WAITS, "pool"])
        rows = harness.json_lines((self.folder / "out").read_text())
        waits = [row for row in rows if row["type"] == "wait"]
        lock = next(row for row in waits if has(row["stack"], "reserve_stock"))
        idle = max((r for r in waits if has(r["stack"], "idle_worker")), key=lambda r: r["count"])
        self.assertHas(lock["woken_by"], "flush_log")
        self.assertEqual((lock["count"], lock["timer_only"], idle["timer_only"]), (1, False, True))
        self.assertGreater(idle["total_ns"], lock["total_ns"])
        self.assertLess(waits.index(lock), waits.index(idle))
        self.assertRegex(
            harness.run([*argv, "--", WAITS, "pool"]).stdout,
            r"(?s)WAITS\n.*reserve_stock.*ONLY A TIMER.*idle_worker",
        )

    def test_a_wait_that_never_ends_has_its_stack(self):
        target = self.start(["cat"], stdin=PIPE)
        await_call(target.pid, "read", fd=0)
        text = harness.run([FLOW, "-c", "--why", "-d", "20ms", "-p", target.pid]).stdout
        self.assertRegex(text, r"HAD NOT ENDED\n +1 +>.*  read\n +in  .* > \w*read\n")


class Stacks(WhyTestCase):
    def test_every_call_has_its_stack_and_no_times(self):
        trace = self.trace("-k", "-e", "flock", "--", WAITS, "flock", "lock")
        callers = [exit["stack"][-2] for exit in trace.of("exit")]
        self.assertEqual(sorted(callers)[:2], ["lock_file", "lock_file"])
        self.assertFalse([exit for exit in trace.of("exit") if "why" in exit])

    def test_a_stuck_thread_shows_where(self):
        argv = [harness.workload("flow_calls"), "hold", "/etc/passwd"]
        target = self.start(argv, stdin=PIPE, stdout=PIPE)
        await_call(target.pid, "read", fd=0)
        first, last = self.trace("-k", "-d", "50ms", "-p", target.pid).of("in_call")
        self.assertHas(first, "main", "read")
        self.assertEqual(first["stack"], last["stack"])

    def test_calls_that_are_not_printed_take_no_stack(self):
        """The stacks of all these calls would not fit in the rings, whose reader is stopped."""
        loop = "for _ in range(3000): os.stat('/etc/passwd')\nos.access('/no/x.conf', 0)"
        script = f"import os, sys\nprint(flush=True)\nsys.stdin.read(1)\n{loop}"
        for words in (["-Z"], ["-P", "*.conf"], ["--min", "1h"]):
            with self.subTest(words):
                target = self.start(["/usr/bin/python3", "-Sc", script], stdin=PIPE, stdout=PIPE)
                target.stdout.readline()
                tracer = self.attach("-k", *words, "-e", "file", "--buffer", "4M", "-p", target.pid)
                with self.stopped(tracer):
                    target.communicate(b"x")
                trace = self.finish(tracer)
                self.assertEqual(trace.summary["lost"], 0)
                self.assertNotIn("were lost", self.stderr_of(tracer))
                if "--min" not in words:
                    self.assertIn("stack", trace.one("exit", path="/no/x.conf"))


class RealPrograms(WhyTestCase):
    def follow(self, argv, *words):
        target = self.start(argv, stdin=PIPE, stdout=PIPE)
        target.stdout.readline()
        tracer = self.attach(*words, "-p", target.pid)
        tell(target)
        target.stdout.readline()
        tracer.terminate()
        return self.finish(tracer)

    def test_which_python_line_opened_a_file(self):
        trace = self.follow(["/usr/bin/python3", FIXTURES / "stock.py"], "-k", "-Z", "-P", "*.conf")
        self.assertHas(trace.one("exit"), r"^load_settings \(stock.py:23\)$", "open")

    def test_a_python_lock(self):
        trace = self.follow(["/usr/bin/python3", FIXTURES / "stock.py"], "--why", "--min", "100ms")
        self.assertHas(self.wait_in(trace, r"^reserve \(stock.py:11\)")["woken_by"], r"^restock \(")

    def test_a_java_synchronized_block(self):
        harness.need_x86("too slow under emulation")
        harness.run([harness.need_program("javac"), "-d", self.folder, FIXTURES / "Stock.java"])
        trace = self.follow(["java", "-cp", self.folder, "Stock"], "--why", "--min", "20ms")
        waits = [exit for exit in trace.of("exit") if has(exit.get("stack", []), r"Stock.reserve_")]
        self.assertHas(waits[-1]["woken_by"], "Stock.main_", r"^Stock.restock_\[j\]$")

    def test_a_postgresql_row_lock(self):
        server = self.enterContext(servers.postgres("deadlock_timeout=1h"))

        def session():
            client = self.start(server.client(), stdin=PIPE, stdout=PIPE, text=True, bufsize=1)

            def ask(statement, waits=True):
                print(statement, file=client.stdin)
                return waits and client.stdout.readline().strip()

            return ask

        holder, waiter = session(), session()
        holder("create table t as select 1 n; begin; update t set n = 2; select 1;")
        pid = int(waiter("select pg_backend_pid();"))
        waiter("update t set n = 3;", waits=False)
        query = f"select array_to_string(pg_blocking_pids({pid}), '');"
        harness.wait_until(lambda: holder(query), "the lock wait")
        blocker = int(holder(query))
        await_call(pid, "epoll")
        tracer = self.attach("--why", "--min", "1ms", "-p", pid)
        holder("select pg_sleep(.05); commit;")
        waiter("select 1;")
        tracer.terminate()
        trace = self.finish(tracer)
        self.assertHas(trace.of("in_call")[0], "XactLockTableWait", "epoll")
        waker = self.wait_in(trace, "XactLockTableWait")["woken_by"]
        self.assertEqual((waker["kind"], waker["pid"]), ("thread", blocker))
        self.assertHas(waker, "LockReleaseAll")
