"""walltime as its users run it. Nothing here needs root, but for the time namespace."""

import os
import re
import subprocess
import time
from datetime import datetime

import harness

WALLTIME = harness.tool("walltime")
SAMPLES = harness.ROOT / "tests/fixtures/walltime"
ZURICH = dict(os.environ, TZ="Europe/Zurich")
ORIGIN = ["--origin", "1558015736559599"]
VALUE, DATE = "13218904558749", "2019-10-16 16:04:01.118348 +02:00"
ADDED = re.compile(r" \[(\d{4}-\d\d-\d\d [\d:.]+ [+-]\d\d:\d\d)\]")


def walltime(*words, **options):
    return harness.run([WALLTIME, *words], env=ZURICH, **options)


def annotate(data, *words, **options):
    done = walltime("annotate", *words, input=data, text=False, **options)
    return done.stdout, done.stderr.decode()


def dates(output):
    return ADDED.findall(output.decode("latin-1"))


def unix_time(date):
    return datetime.strptime(date, "%Y-%m-%d %H:%M:%S.%f %z").timestamp()


class Convert(harness.TestCase):
    def test_spellings_of_a_value(self):
        for words in (
            [VALUE, *ORIGIN],
            [*ORIGIN, "--", "tim=" + VALUE],
            [f"WAIT #1: nam='log file sync' ela= 5 obj#=-1 tim={VALUE}", *ORIGIN],
            ["13218904.558749", "--unit", "s", "--origin", "1558015736.559599"],
            ["13218904558.749", "--unit", "ms", "--origin", "2019-05-16T14:08:56.559599Z"],
        ):
            with self.subTest(words):
                self.assertEqual(walltime(*words).stdout, DATE + "\n")

    def test_nanoseconds_are_exact(self):
        done = walltime(VALUE + "001", "--unit=ns", "--origin=1558015736559599002", "--utc")
        self.assertEqual(done.stdout, "2019-10-16 14:04:01.118348003 +00:00\n")

    def test_stdin_goes_on_after_a_bad_line(self):
        text = f"\ufeff{VALUE}\r\n\n  tim={VALUE} \nsoon\n{VALUE}"
        done = walltime(*ORIGIN, input=text, status=1)
        self.assertEqual(done.stdout.splitlines(), [DATE] * 3)
        self.assertIn("line 4: 'soon' is not a number", done.stderr)

    def test_bad_values(self):
        for words, cause in (
            (["-5"], "negative"),
            (["tim=-5"], "negative"),
            (["5", "--origin=-5"], "negative"),
            (["12x"], "not a number"),
            ([""], "not a number"),
            (["1,000"], "not a number"),
            (["1371.428430"], "--unit"),
            (["9" * 30], "overflow"),
            (["9223372036854775", *ORIGIN], "overflow"),
            (["2019-10-16 16:04"], "--reverse"),
            (["--reverse", "2019-02-29 16:04"], "calendar"),
            (["--reverse", "2019-01-01 00:00", *ORIGIN], "before the clock's origin"),
            (["--reverse", "2020-03-29 02:30", *ORIGIN], "does not exist"),
            (["--reverse", "2019-10-27 02:30", *ORIGIN], "add its offset, +02:00 or +01:00"),
            (["annotate", "--match", "("], "--match"),
            (["origin", "5"], "takes no values"),
        ):
            with self.subTest(words):
                done = walltime(*words, status=2)
                self.assertIn(cause, done.stderr)
                self.assertEqual(done.stdout, "")

    def test_reverse(self):
        for words in ([DATE], DATE.split(), [DATE[:-7]], ["--utc", "2019-10-16T14:04:01.118348"]):
            with self.subTest(words):
                self.assertEqual(walltime("--reverse", *words, *ORIGIN).stdout, VALUE + "\n")
        twice = "2019-10-27 02:30+02:00\n2019-10-27 02:30+01:00\n"
        first, second = walltime("--reverse", *ORIGIN, input=twice).stdout.split()
        self.assertEqual(int(second) - int(first), 3600_000_000)

    def test_this_machine(self):
        for name, clock in (
            ("monotonic", time.CLOCK_MONOTONIC),
            ("boottime", time.CLOCK_BOOTTIME),
            ("raw", time.CLOCK_MONOTONIC_RAW),
        ):
            before, value, after = time.time(), time.clock_gettime_ns(clock) // 1000, time.time()
            done = walltime(value, "--clock", name)
            origin = int(walltime("origin", "--clock", name).stdout)
            for moment in unix_time(done.stdout.strip()), (origin + value) / 1e6:
                self.assertTrue(before - 0.005 < moment < after + 0.005, (before, moment, after))
            self.assertIn(f"this machine's {name} origin", done.stderr)
            self.assertNotIn("future", done.stderr)

    def test_time_namespace(self):
        harness.need_kernel()
        shifted = ["unshare", "-T", "--monotonic=1000", "--boottime=5000", WALLTIME, "origin"]
        for name, seconds in ("monotonic", 1000), ("boottime", 5000):
            here = int(walltime("origin", "--clock", name).stdout)
            there = int(harness.run([*shifted, "--clock", name]).stdout)
            self.assertAlmostEqual(here - there, seconds * 10**6, delta=5000)

    def test_future(self):
        self.assertIn("in the future", walltime(time.monotonic_ns() // 1000 + 10**10).stderr)

    def test_error_bound(self):
        self.assertRegex(walltime("origin", "--verbose").stderr, r"error bound: \d+ ns")

    def test_bench(self):
        output = walltime("bench").stdout
        self.assertRegex(output, r"(?m)^monotonic +\d+\.\d ns +\d+ ns ")
        with open("/sys/devices/system/clocksource/clocksource0/current_clocksource") as file:
            self.assertIn("clock source: " + file.read(), output)

    def test_needs_libc_alone(self):
        needed = re.findall(r"NEEDED +(\S+)", harness.run(["objdump", "-p", WALLTIME]).stdout)
        allowed = "ld-linux|libm|libgcc_s" if os.environ.get("TRACEKIT_SANITIZE") else "ld-linux"
        self.assertEqual([name for name in needed if not re.match(allowed, name)], ["libc.so.6"])


class Annotate(harness.TestCase):
    EXPECTED = {
        "oracle19.trc": [
            f"2019-10-16 {time} +02:00"
            for time in (
                "16:03:58.100348 16:03:58.100599 16:03:58.100598 16:03:58.100799 "
                "16:04:01.118348 16:04:01.118399 16:04:01.118599"
            ).split()
        ],
        "oracle12.trc": ["2016-01-12 09:30:00.250000 +01:00", "2016-01-12 09:30:00.750001 +01:00"],
        "dmesg.txt": [
            f"2019-10-16 {time} +02:00"
            for time in "15:59:58.500000 15:59:58.750000 16:00:00.000000 16:04:01.118348".split()
        ],
        "ftrace.txt": [
            f"2019-10-16 16:04:01.{fraction} +02:00" for fraction in ("018000", "118000", "918348")
        ],
        # As `perf script -F +tod` printed them.
        "perf.txt": [
            f"2026-12-25 09:29:12.{fraction} +01:00"
            for fraction in ("453561", "458540", "463540", "468537")
        ],
    }

    def test_samples_as_files_and_pipes(self):
        for name, expected in self.EXPECTED.items():
            data = (SAMPLES / name).read_bytes()
            for words in [], [SAMPLES / name], ["--format", re.match("[a-z]+", name)[0]]:
                with self.subTest(name=name, words=words):
                    output, messages = annotate(data, *words)
                    self.assertEqual(dates(output), expected)
                    self.assertEqual(ADDED.sub("", output.decode()), data.decode())
                    self.assertRegex(messages, r"origin \d+.* from the date on line \d+")

    def test_however_they_were_saved(self):
        for name, expected in self.EXPECTED.items():
            text = (SAMPLES / name).read_text()
            for saved, encoding in (
                (text.replace("\n", "\r\n"), "latin-1"),
                (text.replace("\n", "\r"), "utf-8"),
                (text.replace("  ", "\xa0\xa0"), "utf-8"),
                ("\ufeff" + text.replace("\n", " \n").rstrip(), "utf-8"),
                ("\ufeff" + text.replace("\n", "\r\n") + "😀", "utf-16-le"),
                ("\ufeff" + text, "utf-16-be"),
            ):
                with self.subTest(name=name, encoding=encoding):
                    output = annotate(saved.encode(encoding))[0].decode(encoding)
                    self.assertEqual(ADDED.findall(output), expected)
                    self.assertEqual(ADDED.sub("", output), saved)

    def test_layouts_of_the_kernel_formats(self):
        for line in (
            "<6>[   12.500000]@ usb 1-1: reset",
            "kern  :info  : [   12.500000]@ usb 1-1: reset",
            "Oct 16 16:04:01 db1 kernel: [   12.500000]@ usb 1-1: reset [1.000000]",
            "[   12.500000 <    0.000100>]@ usb 1-1: reset",
            "6,339,12500000,-;@usb 1-1: reset",
            "python3.11 12/13 [002]    12.500000:@ cpu-clock: ",
            "   12.500000:@ cycles:",
            "  bash-1977  (   1977) [000] d..2.    12.500000:@ sched_waking: at 3.000000: x",
            "   12.500000@ |   1)   0.541 us    |  kfree();",
        ):
            with self.subTest(line):
                output, _ = annotate(line.replace("@", "").encode(), "--origin=0", "--utc")
                date = " [1970-01-01 00:00:12.500000 +00:00]"
                self.assertEqual(output.decode(), line.replace("@", date))

    def test_oracle_versions_that_count_from_1970(self):
        for unit_ns, words in (1000, "Unix time\n"), (1024, "units of 1024 ns"):
            tim = 1571234641_118348_000 // unit_ns
            trace = f"*** 2019-10-16 22:04:01.118\nEXEC #1:c=0,tim={tim}\n"
            output, messages = annotate(trace.encode())
            self.assertAlmostEqual(unix_time(dates(output)[0]), 1571234641.118348, delta=2e-6)
            self.assertIn(words, messages)

    def test_date_line_far_ahead(self):
        path = self.folder / "late.trc"
        date_line = "*** 2019-10-16T16:04:01.118348+02:00\n"
        path.write_text(f"a tim={VALUE}\n" + "filler\n" * 500_000 + f"{date_line}b tim={VALUE}\n")
        self.assertEqual(dates(annotate(b"", path)[0]), [DATE, DATE])

    def test_a_step_of_the_clock_and_a_second_boot(self):
        trace = b"*** 2019-10-16T16:00:00+02:00\ntim=1000000\n*** 2019-10-16T17:00:01+02:00\n"
        output, messages = annotate(trace + b"tim=2000000\n")
        self.assertEqual([date[11:19] for date in dates(output)], ["16:00:00", "17:00:01"])
        self.assertEqual(messages.count("from the date on line"), 2)

        boot = (SAMPLES / "dmesg.txt").read_bytes()
        output, _ = annotate(boot + boot.replace(b"1571234400", b"1571320800"))
        self.assertEqual([date[8:10] for date in dates(output)], ["16"] * 4 + ["17"] * 4)

    def test_a_suspend_of_a_day(self):
        dated = "audit: type=1400 audit({}.000:7): x".format
        before, after = dated(1571234410), dated(1571320830)
        told = "Timekeeping suspended for 86400.000 seconds"
        stamp = "[   {}.000000] {}\n".format

        def check(first, waking, last, days, warning=None, prefix=""):
            log = stamp(10, first) + stamp(20, "PM: suspend entry (deep)")
            log += stamp(21, "ACPI: PM: Low-level resume complete") + stamp(21, waking)
            log += prefix + stamp(22, "PM: suspend exit") + stamp(30, last)
            output, messages = annotate(log.encode())
            if days:
                self.assertEqual([date[8:10] for date in dates(output)], days.split())
            if warning:
                self.assertIn(warning, messages)
            else:
                self.assertNotIn("warning", messages)

        right = "16 16 17 17 17 17"
        check(before, "x", after, right)
        check(before, told, "x", right)
        check("x", told, after, right)
        check(before, "x", "x", right, prefix="2019-10-17T14:00:22.01+00:00 host kernel: ")
        check(before, "x", "x", "16 " * 6, "lines 3 to 6 may be early")
        check("x", "x", after, "17 " * 6, "lines 1 to 2 may be late")
        check("x", "x", "x", None, "lines 1 to 2 may be late")

    def test_match_in_a_long_run_of_digits(self):
        """Trying each start in turn would take hours."""
        run = "7" * 1_000_000
        for pattern in "([0-9]+)ms", "x?([0-9][0-9]*)(us|ms)", "^7.* ([0-9]+)ms", "([0-9]+)ms$":
            with self.subTest(pattern):
                data = f"{run}\n{run} {VALUE}ms\n".encode()
                output, _ = annotate(data, "--match", pattern, *ORIGIN)
                self.assertTrue(output == data.replace(b"ms", f"ms [{DATE}]".encode()))

    def test_this_machines_origin_is_never_silent(self):
        path = self.folder / "old.trc"
        path.write_text(f"WAIT #1: tim={time.monotonic_ns() // 1000 + 10**10}\n")
        os.utime(path, (10**9, 10**9))
        messages = annotate(b"", path)[1]
        for words in "this machine's monotonic origin", "before this machine booted", "future":
            self.assertIn(words, messages)

    def test_each_file_has_its_own_origin(self):
        output, messages = annotate(b"tim=5\n", SAMPLES / "oracle12.trc", "absent", "-", status=1)
        self.assertGreater(dates(output)[2], "2020")
        self.assertIn("cannot open absent", messages)
        self.assertIn("standard input: no date line", messages)

    def test_origin_overrules_the_file(self):
        output, messages = annotate(b"", SAMPLES / "oracle19.trc", "--origin=1558015836559599")
        self.assertEqual(dates(output)[4], "2019-10-16 16:05:41.118348 +02:00")
        self.assertIn("from --origin", messages)
        self.assertIn("disagrees", messages)

    def test_match(self):
        line = f"id=7 ts= ts={VALUE} \0 ts={VALUE}\n".encode()
        for pattern in "ts=([0-9]+)", r"ts=(\d+)", r"ts=[0-9]+", r"(at:(\d+))|ts=([\d.]+)":
            with self.subTest(pattern):
                output, _ = annotate(line, "--match", pattern, *ORIGIN)
                self.assertEqual(output, line.replace(b"749", f"749 [{DATE}]".encode()))

    def test_overflow_loses_nothing(self):
        data = b"tim=5\ntim=" + b"9" * 25 + b"\n"
        output, messages = annotate(data, *ORIGIN, status=1)
        self.assertEqual(ADDED.sub("", output.decode()), data.decode())
        self.assertRegex(messages, "line 2: .*overflow")

    def test_other_files_pass_with_a_warning(self):
        data = bytes(range(256)) * 100
        output, messages = annotate(data)
        self.assertEqual(output, data)
        self.assertIn("no timestamps", messages)

    def test_a_quiet_pipe_holds_nothing_back(self):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        process = self.start([WALLTIME, "annotate"], bufsize=0, **pipes)
        for _ in range(2):
            process.stdin.write(b"tim=5\n")
            self.assertEqual(len(dates(process.stdout.readline())), 1)

    def test_one_endless_line_under_a_memory_cap(self):
        cap = "" if os.environ.get("TRACEKIT_SANITIZE") else "ulimit -v 16384;"
        script = f"""yes ' tim={VALUE}' | head -n 3000000 | tr -d '\\n' |
            ({cap} exec "$0" annotate --origin 0) | wc -c"""
        size = int(harness.run(["sh", "-c", script, WALLTIME]).stdout)
        self.assertEqual(size, 3000000 * len(f" tim={VALUE} [{DATE}]"))

    def test_appending_to_the_input_is_refused(self):
        path = self.folder / "a.trc"
        path.write_text("tim=5\n")
        with open(path, "a") as same:
            done = walltime("annotate", path, stdout=same, status=1)
        self.assertIn("also the output", done.stderr)
        self.assertEqual(path.read_text(), "tim=5\n")

    def test_full_disk(self):
        with open("/dev/full", "w") as full:
            done = walltime("annotate", SAMPLES / "dmesg.txt", stdout=full, status=1)
        self.assertIn("No space left", done.stderr)
