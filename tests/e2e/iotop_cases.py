"""I/O whose right answer is known. The same cases run on a loop device and in the guests.

They are shell text, with $D an empty folder on ext4. One copy of iotop-bpf for each view watches
them all at once, with no target, and writes VIEW.out. Each case's process has a name of its own.
"""

MIB = 1 << 20
TYPES = ("file", "socket", "pipe", "tty", "other")
VIEWS = ("process", "thread", "command", "file", "device")

PREPARE = """
    mkdir $D/a $D/b
    iotop_io write $D/cold 16 evict $D/cold
    for name in mapped sent copied raw; do iotop_io write $D/$name 8 evict $D/$name; done
"""

START = f"""
    for view in {" ".join(VIEWS)}; do
        start_tracer $view iotop-bpf --json -o -d 1 --by $view
        tracers="$tracers $TRACER"
    done
"""

WORK = """
    iotop_io name brief spawn 200 direct-write $D/brief%d 1
    iotop_io name buffered write $D/buffered 64
    iotop_io name cold read $D/cold read $D/cold read $D/cold read $D/cold
    iotop_io name map-write map-write $D/dirtied 8
    iotop_io name map-read map-read $D/mapped
    iotop_io name sendfile sendfile $D/sent $D/sent2
    iotop_io name copy copy $D/copied $D/copied2
    iotop_io name aio aio $D/aio 8
    iotop_io name uring uring $D/uring 8
    iotop_io name raw direct-read $D/raw
    iotop_io name cancelled doomed-write $D/doomed 16
    iotop_io name logs write $D/a/log 4 write $D/b/log 8 fsync $D/b/log
    iotop_io name large write /dev/null 5000
    iotop_io name forms forms $D/forms
    iotop_io name reused reuse null 1000
    iotop_io null 1 thread-exec 20 name execed null 300 brief-thread 4000
    iotop_io title 'postgres: checkpointer' null 1
    iotop_io spawn 1 title 'killed worker' null 2 die
"""

STOP = """
    kill $tracers
    for tracer in $tracers; do wait $tracer; done
"""

# What iotop_forms.h does.
FIELDS = ("read_bytes", "write_bytes", "reads", "writes")
FORMS = {
    "file": (2500 + 350, 3100 + 170, 6 + 3, 5 + 2),
    "socket": (1090 + 600, 1110 + 600, 4 + 3, 4 + 3),
    "pipe": (420, 450, 4, 5),
    "tty": (7, 7, 1, 1),
    "other": (72, 8, 2, 1),
}


def named(rows, **fields):
    return [row for row in rows if all(row.get(key) == fields[key] for key in fields)]


class Checks:
    """The test class gives `report(view)`, `mount`, which is $D, and its `device`."""

    def one(self, rows, **fields):
        found = named(rows, **fields)
        self.assertEqual(len(found), 1, f"{fields} in {rows}"[:4000])
        return found[0]

    def total(self, view):
        """The last object, once it is seen to agree with the intervals before it."""
        *intervals, total = self.report(view)
        self.assertEqual({line["type"] for line in intervals}, {"interval"})
        self.assertEqual((total["type"], total["lost"]), ("total", 0), total["losses"])
        for field in ("read_bytes", "write_bytes", "disk_read_bytes", "disk_write_bytes"):
            in_intervals = sum(row[field] for line in intervals for row in line["rows"])
            self.assertEqual(sum(row[field] for row in total["rows"]), in_intervals, field)
        return total

    def assert_io(self, row, read=0, write=0, disk_read=0, disk_write=0):
        """In MiB. Logical bytes are exact; disk bytes are within 2% of the row's traffic."""
        self.assertEqual((row["read_bytes"], row["write_bytes"]), (read * MIB, write * MIB), row)
        for field, mib in (("disk_read_bytes", disk_read), ("disk_write_bytes", disk_write)):
            slack = 0.02 * MIB * (mib or max(disk_read, disk_write, read, write))
            self.assertAlmostEqual(row[field], mib * MIB, delta=slack, msg=f"{field} of {row}")

    @staticmethod
    def forms_of(row):
        return {kind: tuple(row["by_type"][kind][field] for field in FIELDS) for kind in TYPES}

    def assert_forms(self, row):
        self.assertEqual(self.forms_of(row), FORMS)
        self.assertEqual([row[field] for field in FIELDS], list(map(sum, zip(*FORMS.values()))))
        self.assertEqual(row["syncs"], 6)
        self.assertGreater(row["sync_mean_ns"], 0)

    def assert_timed(self, row):
        """Some kernels skip programs in interrupts, and that must then be stated."""
        if not (row["latency_mean_ns"] and row["latency_p99_ns"]):
            self.assertGreater(self.total("process")["skipped"], 0, row)

    def row(self, comm):
        return self.one(self.total("process")["rows"], comm=comm)

    def test_short_lived_processes_get_a_row_each(self):
        writers = named(self.total("process")["rows"], comm="brief", writes=1)
        self.assertEqual(len({row["pid"] for row in writers}), 200)
        self.assertEqual({(row["write_bytes"], row["exited"]) for row in writers}, {(MIB, True)})
        self.assertTrue(all(row["disk_writes"] for row in writers))
        for row in writers:
            self.assert_timed(row)
        self.assertTrue(all("spawn 200" in row["cmdline"] for row in writers))
        disk_bytes = sum(row["disk_write_bytes"] for row in writers)
        self.assertAlmostEqual(disk_bytes, 200 * MIB, delta=0.02 * 200 * MIB)

    def test_short_lived_processes_are_one_command(self):
        row = self.one(self.total("command")["rows"], comm="brief")
        self.assertEqual(row["processes"], 201)
        self.assert_io(row, write=200, disk_write=200)

    def test_buffered_write_belongs_to_the_writer(self):
        row = self.row("buffered")
        self.assert_io(row, write=64, disk_write=64)
        self.assertEqual((row["writes"], row["cancelled_write_bytes"]), (64, 0))

    def test_cached_reads_do_not_reach_the_disk(self):
        row = self.row("cold")
        self.assert_io(row, read=64, disk_read=16)
        self.assertEqual(row["reads"], 4 * 17)
        self.assertGreater(row["disk_reads"], 0)
        self.assert_timed(row)

    def test_mapped_files(self):
        self.assert_io(self.row("map-write"), disk_write=8)
        self.assert_io(self.row("map-read"), disk_read=8)
        self.assertGreater(self.row("map-read")["major_faults"], 0)

    def test_copies_in_the_kernel(self):
        for name in ("sendfile", "copy"):
            self.assert_io(self.row(name), read=8, write=8, disk_read=8, disk_write=8)

    def test_linux_aio(self):
        self.assert_io(self.row("aio"), read=8, write=8, disk_read=8, disk_write=8)
        self.assertEqual((self.row("aio")["reads"], self.row("aio")["writes"]), (9, 8))

    def test_io_uring_is_charged_to_the_process(self):
        threads = self.total("thread")["rows"]
        for row in (self.row("uring"), self.one(threads, comm="uring")):
            self.assert_io(row, read=8, write=8, disk_write=8)
        self.assertEqual([row for row in threads if row["comm"].startswith("iou-")], [])

    def test_deleted_before_writeback_is_cancelled(self):
        row = self.row("cancelled")
        self.assert_io(row, write=16, disk_write=16)
        self.assertAlmostEqual(row["cancelled_write_bytes"], 16 * MIB, delta=0.02 * 16 * MIB)

    def test_more_than_4_gib(self):
        self.assertEqual(self.row("large")["by_type"]["other"]["write_bytes"], 5000 * MIB)

    def test_every_form_of_call(self):
        self.assert_forms(self.row("forms"))

    def test_a_sync_takes_at_least_as_long_as_its_requests(self):
        row = self.row("logs")
        self.assertEqual(row["syncs"], 1)
        self.assertGreater(row["sync_mean_ns"], 0)
        self.assert_timed(row)
        self.assertGreaterEqual(row["sync_mean_ns"], row["latency_mean_ns"])

    def test_files_have_full_paths(self):
        rows = self.total("file")["rows"]
        for name, amounts in {
            "a/log": {"write": 4, "disk_write": 4},
            "b/log": {"write": 8, "disk_write": 8},
            "cold": {"read": 64, "disk_read": 16},
            "dirtied": {"disk_write": 8},
            "mapped": {"disk_read": 8},
            "raw": {"read": 8, "disk_read": 8},
            "uring": {"read": 8, "write": 8, "disk_write": 8},
        }.items():
            self.assert_io(self.one(rows, path=f"{self.mount}/{name}"), **amounts)
        self.one(rows, path=f"{self.mount}/b/log", syncs=1)
        self.one(rows, path="(sockets)")

    def test_a_device_has_the_sum_of_its_files(self):
        total = self.total("device")
        row = self.one(total["rows"], device=self.device)
        self.assertEqual(row["read_bytes"], 104 * MIB + FORMS["file"][0])
        self.assertEqual(row["write_bytes"], 324 * MIB + FORMS["file"][1])
        self.assertAlmostEqual(row["disk_read_bytes"], 56 * MIB, delta=0.02 * 56 * MIB)
        self.assertAlmostEqual(row["disk_write_bytes"], 332 * MIB, delta=0.02 * 332 * MIB)
        self.assertTrue(row["disk_reads"] and row["disk_writes"] and row["latency_mean_ns"], row)

    def test_the_header_reconciles_with_the_rows(self):
        """The syncfs among the forms has written all but the 16 MiB that were cancelled."""
        device = self.one(self.total("process")["devices"], name=self.device)
        self.assertAlmostEqual(device["read_bytes"], 56 * MIB, delta=0.02 * 56 * MIB)
        self.assertAlmostEqual(device["write_bytes"], 316 * MIB, delta=0.02 * 316 * MIB)

    def test_a_reused_pid_is_two_rows(self):
        rows = named(self.total("process")["rows"], comm="reused", writes=1)
        self.assertEqual([row["write_bytes"] for row in rows], [1000, 1000])
        self.assertEqual(rows[0]["pid"], rows[1]["pid"])

    def test_exec_from_a_second_thread_keeps_the_row(self):
        row = self.row("execed")
        self.assertEqual((row["write_bytes"], row["writes"], row["exited"]), (4321, 4, True))
        threads = named(self.total("thread")["rows"], pid=row["pid"])
        self.assertEqual(sum(thread["write_bytes"] for thread in threads), 4321)
        self.one(threads, write_bytes=4000, exited=True)

    def test_a_short_lived_process_shows_its_last_title(self):
        rows = self.total("process")["rows"]
        self.one(rows, cmdline="postgres: checkpointer", write_bytes=1)
        self.one(rows, cmdline="killed worker", write_bytes=2)
