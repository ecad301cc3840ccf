"""What each I/O monitor charges to processes whose I/O is known. All watch one run in a guest."""

import re
from collections import Counter
from collections.abc import Callable

from ..context import Bench
from ..process import Failure
from ..traces import json_lines
from . import report_case
from .guest import Files

MIB = 1 << 20
# Debian 12's biotop is left out: the function that it probes is not in Debian's 6.1.
PROGRAMS = ("dd", "iotop-c", "pidstat", "filetop")
# Each case runs under a name of its own, by which every monitor's rows are found.
SCENARIO = """
    for name in brief buffered rereader; do cp "$(command -v dd)" /tmp/$name; done
    for name in sender mapper; do cp /hard_calls /tmp/$name; done
    disk=/mnt/disk
    for name in cold sent; do dd if=/dev/zero of=$disk/$name bs=1M count=16; done
    drop_caches

    start_tracer ours iotop-bpf --json
    iotop-c -b -a -o -P -k -d 1 >iotop-c 2>iotop-c.err & peers=$!
    pidstat -d -h 1 >pidstat 2>pidstat.err & peers="$peers $!"
    filetop -C -r 1000 1 >filetop 2>filetop.err & peers="$peers $!"
    wait_until sh -c "! kill -0 $! || grep -q READS filetop"
    sleep 1

    for i in $(seq 200); do
        /tmp/brief if=/dev/zero of=$disk/brief bs=1M count=1 oflag=direct status=none
    done
    /tmp/buffered if=/dev/zero of=$disk/buffered bs=1M count=64
    for i in 1 2 3 4; do /tmp/rereader if=$disk/cold of=/dev/null bs=1M; done
    /tmp/sender sendfile $disk/sent
    /tmp/mapper mapped $disk/mapped 16
    sync
    sleep 2
    kill -INT $peers
    wait $peers || true
    stop_tracer
"""

# Bytes by process name.
Charges = Counter[str]


def sum_rows(pattern: str, text: str) -> Charges:
    """For a peer that prints KiB read and written in each interval of a second."""
    charges = Charges()
    for row in re.finditer(pattern, text, re.MULTILINE):
        kib = float(row["read"]) + float(row["written"])
        charges[row["name"]] += round(kib * 1024)
    return charges


def of_pidstat(text: str) -> Charges:
    row = r"^\S+ +\d+ +\d+ +(?P<read>\S+) +(?P<written>\S+) +\S+ +\S+ +(?P<name>\S+)"
    return sum_rows(row, text)


def of_filetop(text: str) -> Charges:
    return sum_rows(r"^\d+ +(?P<name>\S+) +\d+ +\d+ +(?P<read>\d+) +(?P<written>\d+)", text)


def of_iotop(text: str) -> Charges:
    """With -a, the last row of a process has its totals."""
    rows = re.findall(r"^ *(\d+) +\S+ +\S+ +([\d.]+) K +([\d.]+) K .* (\S+) *$", text, re.MULTILINE)
    charges = Charges()
    for name, kib in {row[0]: (row[3], float(row[1]) + float(row[2])) for row in rows}.values():
        charges[name] += round(kib * 1024)
    return charges


def of_ours(text: str, is_logical: bool) -> Charges:
    charges = Charges()
    for row in json_lines(text)[-1]["rows"]:
        if is_logical:
            charges[row["comm"]] += row["by_type"]["file"]["read_bytes"]
        else:
            charges[row["comm"]] += row["disk_read_bytes"] + row["disk_write_bytes"]
    return charges


PEERS: dict[str, Callable[[str], Charges]] = {
    "iotop-c": of_iotop,
    "pidstat": of_pidstat,
    "filetop": of_filetop,
}
# Process name, case, MiB, and whether those are logical bytes and not the disk's.
CASES = (
    ("brief", "200 short-lived processes write 1 MiB each, direct", 200, False),
    ("buffered", "a buffered write, and exit before writeback", 64, False),
    ("mapper", "a write through a mapping", 16, False),
    ("rereader", "a cold 16 MiB file read four times: from the disk", 16, False),
    ("rereader", "the same: read by the process", 64, True),
    ("sender", "a file read by `sendfile`", 16, True),
)


def describe(charges: Charges, name: str, right_mib: int) -> str:
    """Also says if the scenario's shell, which does no I/O, was charged for what is missing."""
    missing_bytes = right_mib * MIB - charges[name]
    blame = ", the rest charged to its parent" if charges["sh"] >= missing_bytes > MIB else ""
    return f"{charges[name] / MIB:.0f} MiB{blame}"


def report(bench: Bench, files: Files) -> None:
    charges = {name: parse(files[name]) for name, parse in PEERS.items()}
    for peer in PEERS:
        if not charges[peer]:
            raise Failure(f"no row of {peer} could be read: {files[f'{peer}.err']}")
    for name, case, right_mib, is_logical in CASES:
        ours = describe(of_ours(files["ours.out"], is_logical), name, right_mib)
        # filetop counts what was asked of a file; the others count the disk's traffic.
        theirs = {
            peer: describe(charges[peer], name, right_mib)
            for peer in PEERS
            if (peer == "filetop") == is_logical
        }
        report_case(bench, case, f"{right_mib} MiB", ours, theirs)
