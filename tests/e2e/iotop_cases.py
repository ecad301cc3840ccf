"""I/O whose right answer is known. The same cases run on a loop device and in the guests.

A case is shell text. It runs in an empty folder, with $D an empty folder on ext4, and calls
`count NAME [OPTION...] -- STEP...` to trace iotop_io into NAME.json. Checks follow each case.
"""

MIB = 1 << 20
TYPES = ("file", "socket", "pipe", "tty", "other")

SCRIPTS = {
    "short_lived": """
        count processes -- spawn 200 direct-write $D/a%d 1
        rm $D/a*
        count commands --by command -- spawn 200 direct-write $D/b%d 1
        rm $D/b*
    """,
    "buffered": """
        count writer -- write $D/a 64
    """,
    "cold": """
        iotop_io write $D/a 16 evict $D/a
        count reader -- read $D/a read $D/a read $D/a read $D/a
    """,
    "other_ways": """
        for name in a b c; do iotop_io write $D/$name 8 evict $D/$name; done
        count ways --by thread -- sh -ec "
            iotop_io name map-write map-write $D/m 8
            iotop_io name map-read map-read $D/a
            iotop_io name sendfile sendfile $D/b $D/b2
            iotop_io name copy copy $D/c $D/c2
            iotop_io name aio aio $D/aio 8
            iotop_io name uring uring $D/uring 8
            iotop_io name cancelled doomed-write $D/doomed 16
            iotop_io name large write /dev/null 5000
            iotop_io name forms forms $D/forms
        "
    """,
    "files": """
        mkdir $D/a $D/b
        iotop_io write $D/cold 8 evict $D/cold write $D/raw 4 evict $D/raw
        count files --by file -- write $D/a/log 4 write $D/b/log 8 fsync $D/b/log \\
            read $D/cold read $D/cold map-write $D/mapped 8 direct-read $D/raw
        iotop_io evict $D/cold
        count devices --by device -- read $D/cold direct-write $D/direct 4 write $D/late 8
    """,
    "identities": """
        count identities -- sh -ec "
            iotop_io name reused reuse null 1000
            iotop_io null 1 thread-exec 20 name execed null 300 brief-thread 4000
            iotop_io title 'postgres: checkpointer' null 1
            iotop_io spawn 1 title 'killed worker' null 2 die
        "
    """,
}

# What iotop_forms.h does: read bytes, write bytes, reads and writes.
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
    """The test class gives `report(case, name)`, and `disk(case)`: the folder and the device."""

    def one(self, rows, **fields):
        found = named(rows, **fields)
        self.assertEqual(len(found), 1, f"{fields} in {rows}"[:4000])
        return found[0]

    def total(self, case, name):
        """The last object, once it is seen to agree with the intervals before it."""
        *intervals, total = self.report(case, name)
        self.assertEqual({line["type"] for line in intervals}, {"interval"})
        self.assertEqual((total["type"], total["lost"]), ("total", 0))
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

    def assert_forms(self, row):
        fields = ("read_bytes", "write_bytes", "reads", "writes")
        found = {kind: tuple(row["by_type"][kind][field] for field in fields) for kind in TYPES}
        self.assertEqual(found, FORMS)
        self.assertEqual([row[field] for field in fields], list(map(sum, zip(*FORMS.values()))))
        self.assertEqual(row["syncs"], 6)
        self.assertGreater(row["sync_mean_ns"], 0)

    def test_short_lived_processes_get_a_row_each(self):
        total = self.total("short_lived", "processes")
        writers = [row for row in total["rows"] if row["writes"]]
        self.assertEqual(len({row["pid"] for row in writers}), 200)
        self.assertEqual({(row["write_bytes"], row["exited"]) for row in writers}, {(MIB, True)})
        self.assertTrue(all(row["disk_writes"] and row["latency_p99_ns"] for row in writers))
        self.assertTrue(all("spawn 200" in row["cmdline"] for row in writers))
        self.assert_io(total["sum"], write=200, disk_write=200)

    def test_short_lived_processes_are_one_command(self):
        (row,) = self.total("short_lived", "commands")["rows"]
        self.assertEqual((row["comm"], row["processes"]), ("iotop_io", 201))
        self.assert_io(row, write=200, disk_write=200)

    def test_buffered_write_belongs_to_the_writer(self):
        (row,) = self.total("buffered", "writer")["rows"]
        self.assert_io(row, write=64, disk_write=64)
        self.assertEqual((row["writes"], row["cancelled_write_bytes"]), (64, 0))

    def test_cached_reads_do_not_reach_the_disk(self):
        total = self.total("cold", "reader")
        (row,) = total["rows"]
        self.assert_io(row, read=64, disk_read=16)
        self.assertEqual(row["reads"], 4 * 17)
        self.assertGreater(row["disk_reads"], 0)
        self.assertGreater(min(row["latency_mean_ns"], row["latency_p99_ns"]), 0)
        device = self.one(total["devices"], name=self.disk("cold")[1])
        self.assertAlmostEqual(device["read_bytes"], 16 * MIB, delta=0.02 * 16 * MIB)

    def way(self, name):
        return self.one(self.total("other_ways", "ways")["rows"], comm=name)

    def test_mapped_files(self):
        self.assert_io(self.way("map-write"), disk_write=8)
        self.assert_io(self.way("map-read"), disk_read=8)
        self.assertGreater(self.way("map-read")["major_faults"], 0)

    def test_copies_in_the_kernel(self):
        for name in ("sendfile", "copy"):
            self.assert_io(self.way(name), read=8, write=8, disk_read=8, disk_write=8)

    def test_linux_aio(self):
        self.assert_io(self.way("aio"), read=8, write=8, disk_read=8, disk_write=8)
        self.assertEqual((self.way("aio")["reads"], self.way("aio")["writes"]), (9, 8))

    def test_io_uring_is_charged_to_the_process(self):
        self.assert_io(self.way("uring"), read=8, write=8, disk_write=8)
        rows = self.total("other_ways", "ways")["rows"]
        self.assertEqual([row for row in rows if row["comm"].startswith("iou-")], [])

    def test_deleted_before_writeback_is_cancelled(self):
        row = self.way("cancelled")
        self.assert_io(row, write=16, disk_write=16)
        self.assertAlmostEqual(row["cancelled_write_bytes"], 16 * MIB, delta=0.02 * 16 * MIB)

    def test_more_than_4_gib(self):
        self.assertEqual(self.way("large")["by_type"]["other"]["write_bytes"], 5000 * MIB)

    def test_every_form_of_call(self):
        self.assert_forms(self.way("forms"))

    def test_files_have_full_paths(self):
        rows, folder = self.total("files", "files")["rows"], self.disk("files")[0]
        self.assert_io(self.one(rows, path=f"{folder}/a/log"), write=4, disk_write=4)
        self.assert_io(self.one(rows, path=f"{folder}/b/log", syncs=1), write=8, disk_write=8)
        self.assert_io(self.one(rows, path=f"{folder}/cold"), read=16, disk_read=8)
        self.assert_io(self.one(rows, path=f"{folder}/mapped"), disk_write=8)
        self.assert_io(self.one(rows, path=f"{folder}/raw"), read=4, disk_read=4)

    def test_devices(self):
        row = self.one(self.total("files", "devices")["rows"], device=self.disk("files")[1])
        self.assert_io(row, read=8, write=12, disk_read=8, disk_write=12)
        self.assertTrue(row["disk_reads"] and row["disk_writes"] and row["latency_mean_ns"], row)

    def test_a_reused_pid_is_two_rows(self):
        rows = named(self.total("identities", "identities")["rows"], comm="reused", writes=1)
        self.assertEqual([row["write_bytes"] for row in rows], [1000, 1000])
        self.assertEqual(rows[0]["pid"], rows[1]["pid"])

    def test_exec_from_a_second_thread_keeps_the_row(self):
        row = self.one(self.total("identities", "identities")["rows"], comm="execed")
        self.assertEqual((row["write_bytes"], row["writes"], row["exited"]), (4321, 4, True))

    def test_a_short_lived_process_shows_its_last_title(self):
        rows = self.total("identities", "identities")["rows"]
        self.one(rows, cmdline="postgres: checkpointer", write_bytes=1)
        self.one(rows, cmdline="killed worker", write_bytes=2)


PRELUDE = """
    count() {
        name=$1 options=
        shift
        while [ "$1" != -- ]; do options="$options $1"; shift; done
        shift
        [ "$1" = sh ] || set -- iotop_io "$@"
        iotop-bpf --json -d 0.1 --output $name.json $options -- "$@"
    }
"""
