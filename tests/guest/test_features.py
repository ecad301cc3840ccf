"""Each kernel's verifier accepts the programs of every feature, and each gives its result."""

import re

import vm

COPY = "dd if=/dev/zero of=/mnt/disk/copy bs=4096 count=20 oflag=direct status=none"
NAP = "perl -e 'sub nap { select undef, undef, undef, 0.5 } nap()'"
SPIN = "perl -e 'sub spin { $t = times; 1 until times > $t + 0.3 } spin()'"
GROW = "perl -e 'sub grow { $x = q(x) x $_[0] } grow(2e7); kill 9, $$'"

# Each command line, and what its output must hold.
CASES = {
    "flow": (f"flow -e write,block -- {COPY}", r"block write vda"),
    "flow_count": (f"flow -c -- {COPY}", r"(?m)^(?=.*\bwrite\b).*\b20\b"),
    "flow_why": (f"flow --min 300ms --why -- {NAP}", r"in .*nap.*\n.*woken by .*timer"),
    "flow_stack": (
        "flow -k -Z -P '/nowhere' -- cat /nowhere || true",
        r"ENOENT.*\n +in .*\[cat\+.* > open",
    ),
    "flow_functions": (f"flow -e none -f libc.so.6:write --args -- {COPY}", r"<- \w*write"),
    "flow_perl": (f"flow -e none --lang perl -- {NAP}", r"<- nap"),
    "flow_requests": (
        "httpd -f -p 127.0.0.1:8080 & wait_until grep -q :1F90 /proc/net/tcp\n"
        "flow --requests -- wget -q 127.0.0.1:8080/page || true",
        r"GET /page -> 404",
    ),
    "iotop": (f"iotop-bpf -b --by file -- {COPY}", r"/mnt/disk/copy"),
    "linetime": ("linetime --explain -- sh -c 'echo a; sleep 1.2; echo b'", r"nanosleep"),
    "cpu": (f"stacksample -- {SPIN}", r"main::spin"),
    "wall": (f"stacksample --mode wall -- {NAP}", r"main::nap.*select"),
    "asleep": (
        "sleep 60 & wait_until grep -q nanosleep /proc/$!/wchan\n"
        "stacksample --mode offcpu -d 0.3 -p $!",
        r"libc_start.*nanosleep",
    ),
    "faults": (f"stacksample --mode faults -- {GROW} || true", r"main::grow"),
    "memory": (f"stacksample --mode memory -- {GROW} || true", r"main::grow"),
    "first_try": (
        "for tool in flow 'flow --requests --why' iotop-bpf stacksample; do\n"
        "    $tool --verbose -- true 2>&1 | grep -o 'trying again\\|: tracing$'\n"
        "done",
        r"\A(: tracing\n){4}\Z",
    ),
    "record": (
        f"stacksample record --requests /tmp/db -- {COPY}; iotop-bpf --read /tmp/db -b",
        r"\bdd\b",
    ),
}


class Features(vm.GuestTest):
    programs = ["perl", "dd", "cat", "sleep", "ldd", "bash"]
    scenarios = {name: script for name, (script, _) in CASES.items()}

    def test_each(self):
        for name, (_, wanted) in CASES.items():
            with self.subTest(name):
                result = self.result(name)
                self.assertTrue(re.search(wanted, result.stdout), wanted + result.describe())
