"""Other tools' profiles: `perf script` text, pprof and folded files."""

import gzip
import os
import random
import re
import subprocess
from collections import Counter

import harness
from recorder_support import STACKSAMPLE, parse_folded, report, stacksample

PERF = """\
GC Thread 2   812 [001]  5000.100000:   10000000 cpu-clock:
\tffffffff81000010 schedule+0x5c ([kernel.kallsyms])
\t           4a2b0 std::map<int, long>::at(int const&)+0x1f (/opt/my app/app (deleted))
\t           4a000 main+0x10 (/opt/my app/app (deleted))

a b: 7   813 [000]  5001.100000:   10000000 cpu-clock:
\t            1234 [unknown] (/usr/lib/libz.so.1)
\t           4a2c0 größe+0x2 (inlined)
\t    7f0000001000 Lshop/Cart;::total+0x20 (/tmp/perf-813.map)

"""
FIRST = {"GC Thread 2;main;std::map<int, long>::at(int const&);schedule_[k]": 1}
SECOND = {"a b: 7;Lshop/Cart:::total_[j];größe_[i];[libz.so.1]": 1}
SAVED = {
    "plain": PERF.encode(),
    "CRLF": PERF.replace("\n", "\r\n").encode(),
    "byte order mark": PERF.encode("utf-8-sig"),
    "UTF-16": PERF.replace("\n", "\r\n").encode("utf-16"),
    "comment header": ("# ========\n# captured on : day 3\n#\n" * 20 + PERF).encode(),
    "tabs as spaces": PERF.expandtabs().encode(),
    "no blank lines": PERF.replace("\n\n", "\n").strip().encode(),
    "out of order": "\n\n".join(reversed(PERF.split("\n\n"))).encode(),
    "gzip": gzip.compress(PERF.encode()),
}
GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof"; "sort"; "syscall")
var kept [][]byte
var sink []byte
//go:noinline
func leak() { for i := 0; i < 50; i++ { kept = append(kept, make([]byte, 1<<20)) } }
func churn() { for i := 0; i < 200; i++ { sink = make([]byte, 1<<20) } }
func main() {
    runtime.MemProfileRate = 1
    file, _ := os.Create("cpu.pb.gz")
    pprof.StartCPUProfile(file)
    leak()
    churn()
    numbers := make([]int, 9999)
    for used := (syscall.Rusage{}); used.Utime.Nano() < 3e8; syscall.Getrusage(0, &used) {
        for i := range numbers { numbers[i] = i * 7919 % 1000 }
        sort.Ints(numbers)
    }
    pprof.StopCPUProfile()
    runtime.GC()
    file, _ = os.Create("heap.pb.gz")
    pprof.WriteHeapProfile(file)
}
"""
THREADS = """import ctypes, threading, time, zlib
def run(name):
    ctypes.CDLL(None).prctl(15, name, 0, 0, 0)
    while time.thread_time() < 0.15:
        zlib.compress(bytes(99999))
threading.Thread(target=run, args=[b"GC Thread 12"]).start()
run(b"a b: 7")
"""


def self_counts(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[re.sub(r"_\[.\]$", "", stack.rpartition(";")[2])] += count
    return counts


class Files(harness.TestCase):
    def read(self, data, *arguments, **options):
        (self.folder / "file").write_bytes(data)
        return stacksample("report", "file", *arguments, cwd=self.folder, **options)

    def test_perf_script_however_it_was_saved(self):
        for name, data in SAVED.items():
            with self.subTest(name):
                done = self.read(data)
                self.assertEqual((parse_folded(done.stdout), done.stderr), (FIRST | SECOND, ""))
                self.assertEqual(parse_folded(self.read(data, "--from", "0.5s").stdout), SECOND)
        piped = stacksample("report", "-", input=PERF)
        self.assertEqual(parse_folded(piped.stdout), FIRST | SECOND)

    def test_filters_and_what_a_file_cannot_answer(self):
        for arguments in (["-p", "812"], ["--comm", "GC Thread 2"], ["--to", "1"]):
            self.assertEqual(parse_folded(self.read(PERF.encode(), *arguments).stdout), FIRST)
        for data, arguments, status, text in (
            (PERF, ["--cgroup", "x"], 2, "only to recordings"),
            (PERF, ["--from", "14:05"], 1, "has no dates"),
            (PERF, ["--from", "9s"], 1, "lasts 1.0 s"),
            (PERF, ["--mode", "stall"], 1, "holds cpu, not stall"),
            (PERF, ["--event", "cycles"], 1, "it has cpu-clock"),
            (PERF, ["-o", "file"], 1, "not overwritten"),
            ("a;b 1\n", ["--from", "1s"], 1, "does not say when"),
            ("a;b 1\n", ["--format", "perf-script"], 1, "does not say when"),
            ("a;b 1\n", ["--by", "process"], 1, "does not say which process"),
        ):
            self.assertIn(text, self.read(data.encode(), *arguments, status=status).stderr)
            self.assertEqual((self.folder / "file").read_text(), data)

    def test_events_are_never_added_together_and_what_is_left_out_is_told(self):
        other = "app 1 5002.000000:        40 page-faults:\n\t10 touch (/bin/app)\n\n"
        lost = "app 1 5003.000000: PERF_RECORD_LOST lost 9\n"
        data = (PERF + other + lost + "Warning: something\n").encode()
        done = self.read(data)
        self.assertEqual(parse_folded(done.stdout), FIRST | SECOND)
        for text in ("--event with one of: page-faults", "9 samples were lost", "1 of the lines"):
            self.assertIn(text, done.stderr)
        self.assertEqual(self.read(data, "--event", "page-faults").stdout, "app;touch 40\n")

    def test_py_spy_has_lines_in_its_names(self):
        data = b"thread (7): MainThread;run (w.py:8) 6\nthread (7): MainThread;run (w.py:9) 1\n"
        self.assertEqual(self.read(data).stdout.encode(), data)
        merged = self.read(data, "--no-lines")
        self.assertEqual(merged.stdout, "thread (7): MainThread;run (w.py) 7\n")
        self.assertIn(">Python<", self.read(data, "--format", "svg").stdout)

    def test_a_file_of_another_kind_is_told_what_it_is_not(self):
        for data, text in (
            (b"PERFILE2h\0\0\0", "perf script -i FILE"),
            (b'{"traceEvents": []}', "JSON, not a recording"),
            (b"\x28\xb5\x2f\xfd\0", "zstd"),
            (b"\x7fELF\x02\x01\x01\0\0\0", "not a recording or a whole pprof profile"),
            (b"", "no samples"),
            (b"dear diary\n", "not a recording, pprof or perf script's output"),
            (gzip.compress(PERF.encode())[:-20], "cut short"),
        ):
            self.assertIn(text, self.read(data, status=1).stderr)

    def test_a_damaged_pprof_file_gives_an_answer_or_an_error(self):
        self.read(PERF.encode(), "-o", "a.pprof")
        chance, whole = random.Random(1), gzip.decompress((self.folder / "a.pprof").read_bytes())
        self.assertEqual(parse_folded(self.read(whole).stdout).total(), 2)
        for _ in range(40):
            data = bytearray(whole)
            data[chance.randrange(len(data))] = chance.randrange(256)
            self.assertIn(self.read(data, status=None).returncode, (0, 1))

    def test_a_small_pprof_file_cannot_stand_for_endless_frames(self):
        def field(number, body):
            size = [len(body) >> shift & 127 | 128 for shift in (0, 7, 14)]
            return bytes([number << 3 | 2, *size, 0]) + body

        head = field(1, b"\x08\x01") + field(6, b"") + field(5, b"\x08\x01\x10\x01")
        for name, lines, uses in ((b"f", 100_000, 100_000), (b"f" * 1_000_000, 100_000, 1)):
            location = field(4, b"\x08\x01" + field(4, b"\x08\x01") * lines)
            sample = field(2, field(1, b"\x01" * uses) + b"\x10\x01")
            done = self.read(head + field(6, name) + location + sample, status=1)
            self.assertIn("limit of 256 times its size", done.stderr)

    def test_memory_follows_the_distinct_stacks(self):
        def peak_kib(blocks):
            with subprocess.Popen(
                [STACKSAMPLE, "report", "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            ) as process:
                for _ in range(blocks):
                    process.stdin.write(b"a 1 1.000000: 9 cycles:\n\t1 f (a)\n\n" * 10_000)
                process.stdin.flush()
                with open(f"/proc/{process.pid}/status") as status:
                    return int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])

        self.assertLess(peak_kib(50), peak_kib(2) + 4096)


class RealFiles(harness.TestCase):
    def test_perf(self):
        perf = harness.need_program("perf")
        data, text = self.folder / "perf.data", self.folder / "perf.txt"
        harness.need_kernel()
        for recorded, variants in (
            (["-g"], [[], ["--header", "--ns", "-F", "+pid"], ["-F", "comm,ip,sym,dso"],
                      ["--show-task-events", "--show-mmap-events"]]),
            (["--call-graph", "dwarf"], [["--no-inline"]]),
            ([], [[], ["-F", "comm,tid,ip,sym,dso"]]),
        ):
            harness.run([perf, "record", "-qNB", "--no-bpf-event", "-F199", "-ecpu-clock",
                         *recorded, "-o", data, "--", "/usr/bin/python3", "-c", THREADS])
            names = harness.run([perf, "script", "-i", data, "-F", "comm"]).stdout.splitlines()
            threads, first = Counter(name.strip() for name in names), None
            self.assertLessEqual({"GC Thread 12", "a b: 7"}, set(threads))
            for options in variants:
                text.write_text(harness.run([perf, "script", "-i", data, *options]).stdout)
                done = stacksample("report", text)
                stacks, found = parse_folded(done.stdout), Counter()
                for stack, count in stacks.items():
                    found[stack.split(";")[0]] += count
                first = first or stacks
                self.assertEqual((found, stacks, done.stderr), (threads, first, ""), options)
                self.assertIn("libz.so", done.stdout)

    def test_go(self):
        go = harness.need_program("go")
        options = {"cwd": self.folder, "env": {**os.environ, "HOME": self.folder}}
        (self.folder / "main.go").write_text(GO_PROGRAM)
        harness.run([go, "run", "main.go"], **options)
        for name, event, unit, arguments in (
            ("cpu.pb.gz", "samples", "", []),
            ("heap.pb.gz", "inuse_space", "B", []),
            ("heap.pb.gz", "alloc_space", "B", ["--mode", "faults"]),
            ("heap.pb.gz", "alloc_objects", "", ["--event", "alloc_objects"]),
        ):
            top = harness.run([go, "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
                               f"-sample_index={event}", f"-unit={unit or 'count'}", name],
                              **options)
            rows = re.findall(rf"(?m)^ *([1-9]\d*){unit}(?: +\S+){{4}} +(\S+)", top.stdout)
            found = self_counts(report(self.folder / name, *arguments))
            self.assertEqual(found, {function: int(count) for count, function in rows}, event)
            self.assertTrue(found)
        self.assertGreaterEqual(self_counts(report(self.folder / name))["main.leak"], 50 << 20)
        self.assertIn("main.leak (main.go:6)", self_counts(report(self.folder / name, "--lines")))
