"""What the tests of stacksample's formats, recorder and push share."""

import contextlib
import gzip
import os
import sqlite3
from collections import Counter

import harness

STACKSAMPLE = harness.tool("stacksample")
BUSY = harness.workload("recorder_busy")
# Written by version 1 of the format, and never to be written again. In UTC, on 2026-12-24:
#   05:00 to 06:20, cpu and stall at 100 Hz; each minute is alike, and the first 27 are merged
#   07:00 to 07:00:10, cpu at 200 Hz; eight samples, with awkward names
FIXTURE = harness.ROOT / "tests/fixtures/stacksample/v1.db"
# The same for version 2. On 2026-12-25, 05:00 to 05:20 (merged until 05:10) and 06:00 to 06:00:10:
#   postgres (PID 100) reads 1 MiB and waits 0.1 s each second, throughout
#   api (200, in a container) grows by 1 MiB a second until it is killed at 05:17:59
#   fio (300) writes 6 GiB from 05:15:00 to 05:15:02, and one `GET /checkout` of 100 is slow
#   a process with awkward names (400) writes and deletes a page at 05:16:00
FIXTURE_2 = FIXTURE.with_name("v2.db")


def stacksample(*arguments, **options):
    options.setdefault("env", {**os.environ, "TZ": "UTC"})
    return harness.run([STACKSAMPLE, *arguments], **options)


def parse_folded(text):
    lines = [line.rpartition(" ") for line in text.splitlines()]
    counts = Counter({stack: int(count) for stack, _, count in lines})
    assert len(counts) == len(lines), "a stack has two lines"
    return counts


def report(path, *arguments):
    return parse_folded(stacksample("report", path, *arguments).stdout)


def samples_in(counts, function):
    return sum(count for stack, count in counts.items() if function in stack.split(";"))


def committed(path):
    """The CPU samples that can be read just now."""
    return parse_folded(stacksample("report", path, status=None).stdout).total()


def sql(path, query):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(query).fetchall()


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def protobuf_fields(data):
    """Lists of values by field number: integers, or bytes for those that have a length."""
    fields, stream = {}, iter(data)
    numbers = varints(stream)
    for tag in numbers:
        assert tag & 7 in (0, 2)
        value = next(numbers)
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def decode_pprof(body):
    """Returns the measures' names, the start and length, and the first measure by stack."""
    profile = protobuf_fields(gzip.decompress(body))
    strings = [text.decode() for text in profile[6]]
    functions = {f[1][0]: strings[f[2][0]] for f in map(protobuf_fields, profile[5])}
    names = {
        location[1][0]: functions[protobuf_fields(location[4][0])[1][0]]
        for location in map(protobuf_fields, profile[4])
    }
    counts = Counter()
    for sample in map(protobuf_fields, profile[2]):
        frames = [names[number] for number in varints(sample.get(1, [b""])[0])]
        counts[";".join(reversed(frames))] += next(varints(sample[2][0]))
    measures = [strings[measure[1][0]] for measure in map(protobuf_fields, profile[1])]
    return measures, profile[9][0], profile[10][0], counts
