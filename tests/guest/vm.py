'''Tests that need a whole machine: shell scenarios in a QEMU guest, checked from Python.

    import vm

    class Example(vm.GuestTest):
        commands = ["flow"]
        workloads = ["flow_hop"]
        scenarios = {
            "machine_wide": """
                start_tracer trace flow --json -e block
                dd if=/dev/zero of=/mnt/disk/a bs=64k count=4 oflag=direct
                stop_tracer
            """,
        }

        def test_machine_wide(self):
            events = self.result("machine_wide").json_lines("trace.out")

The class runs once on each of Debian's 6.1 and 6.12 (`self.kernel` says which), with one boot for
all of its scenarios, in their order. GuestTest lists the other settings.

The guest has 4 CPUs, 2 GiB, cgroup2, loop devices and loopback networking. /mnt/disk is ext4 on
/dev/vda; the rest is in memory. PATH has the commands (/build/bin), the workloads
(/build/workloads), `programs`, and last busybox. Machine state, such as the clock, carries over
from one scenario to the next. Everything is emulated, so timings mean nothing.

A scenario runs as root under dash with -e, in the cgroup /scenario-NN; whatever it leaves running
there is killed. It starts in an empty folder, whose files come back in Result.files. It can call:

    start_tracer NAME COMMAND...   starts COMMAND with --verbose, writing to NAME.out and NAME.err,
                                   sets $TRACER to its PID, and returns once it is attached
    stop_tracer [PID]              sends SIGTERM, waits, and returns the tracer's status
    wait_until COMMAND...          repeats COMMAND until it succeeds
    drop_caches                    syncs, and empties the page cache

To run one file: `cd tests/guest && /usr/bin/python3 -m unittest test_NAME`, with these if wanted:

    TRACEKIT_KERNELS=6.12          only these kernels
    TRACEKIT_SCENARIOS=a,b         only these scenarios; tests of the others are skipped
    TRACEKIT_GUEST_KEEP=FOLDER     saves the console and every result there
'''

import dataclasses
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import unittest
from pathlib import Path

import kernels
from initramfs import Initramfs, libraries_of

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))
import harness  # noqa: E402

KERNELS = os.environ.get("TRACEKIT_KERNELS", ",".join(kernels.SERIES)).split(",")
# With a thread for each CPU, QEMU 7.2 can keep running code that the kernel has since patched, as
# it does to attach a tracepoint. The guest then panics, or spins on a breakpoint that is gone.
QEMU_OPTIONS = "-accel tcg,thread=single -nodefaults -nic none -display none -no-reboot".split()
KERNEL_OPTIONS = "quiet panic=-1 mitigations=off cryptomgr.notests"
X86_KERNEL_OPTIONS = "console=ttyS0 tsc=reliable no_timer_check"
KERNEL_FAULT = re.compile(r"\] (BUG:|WARNING: CPU|Oops|kernel BUG|general protection fault)")
# glibc loads this by itself, so ldd does not list it.
LIBGCC = "/usr/lib/x86_64-linux-gnu/libgcc_s.so.1"


@dataclasses.dataclass
class Result:
    """What a scenario left. `files` maps paths in its folder to bytes."""

    status: int
    stdout: str
    stderr: str
    dmesg: str
    timed_out: bool
    files: dict

    def text(self, name):
        return self.files[name].decode()

    def json_lines(self, name=None):
        """Parses a file, or else stdout."""
        return harness.json_lines(self.text(name) if name else self.stdout)

    def describe(self):
        logs = {name: self.files[name] for name in self.files if name.endswith(".err")}
        parts = {"stdout": self.stdout, "stderr": self.stderr, "dmesg": self.dmesg}
        parts.update({name: data.decode(errors="replace") for name, data in logs.items()})
        return "".join(f"\n--- {name}\n{text[-3000:]}" for name, text in parts.items() if text)


def make_disk(path, size_mib):
    with open(path, "wb") as file:
        file.truncate(size_mib << 20)
    eager = "lazy_itable_init=0,lazy_journal_init=0"  # or the kernel would write on its own later
    harness.run([find_program("mkfs.ext4"), "-q", "-b4096", "-E", eager, path])
    return f"file={path},format=raw,if=virtio,cache=unsafe"


def find_program(name):
    system = Path("/usr/bin", name), Path("/usr/sbin", name)
    return next((str(path) for path in system if path.exists()), None) or harness.need_program(name)


def read_results(archive):
    """Maps each scenario's number to its Result. The guest sends one tar archive for each."""
    sent = {}
    try:
        with tarfile.open(archive, "r:", ignore_zeros=True) as tar:
            for member in tar:
                if member.isfile():
                    number, name = member.name.split("/", 1)
                    sent.setdefault(int(number), {})[name] = tar.extractfile(member).read()
    except tarfile.ReadError:
        if sent:
            sent.popitem()  # the guest died while sending it
    return {
        number: Result(
            int(files["status"]),
            *(files[name].decode(errors="replace") for name in ("stdout", "stderr", "dmesg")),
            "timed-out" in files,
            {name[6:]: data for name, data in files.items() if name.startswith("files/")},
        )
        for number, files in sent.items()
    }


class GuestTest(unittest.TestCase):
    scenarios = {}  # name: shell text
    commands = None  # names in build/bin; None is all of them
    workloads = ()  # names in build/workloads
    programs = ()  # the host's, by name or path, such as "dmsetup"; they hide busybox's
    files = {}  # path in the guest: a Path to a host file or folder, or the content itself
    modules = ()  # more kernel modules, such as "dm-mod", "dm-delay", "xfs" or "overlay"
    disk_mib = 512
    slow_disk = None  # QEMU's limits for /dev/vdb on /mnt/slow, such as {"bps-read": 1 << 20}
    cpus = 4  # or QEMU's -smp, such as "4,maxcpus=8"
    memory_mib = 2048
    kernel_options = ""
    scenario_timeout = 3 * harness.TIMEOUT  # seconds; only a guard against hangs

    kernel = KERNELS[0]
    maxDiff = None

    def __init_subclass__(cls):
        """Puts a twin of the class in its module for each further kernel."""
        if "kernel" not in vars(cls):
            for series in KERNELS[1:]:
                name = f"{cls.__name__}_{series.replace('.', '_')}"
                twin = type(name, (cls,), {"kernel": series, "__module__": cls.__module__})
                setattr(sys.modules[cls.__module__], name, twin)

    def __str__(self):
        return f"{super().__str__()} on Linux {self.kernel}"

    def result(self, name, status=0):
        """The scenario's Result, after a check of its exit status, unless that is None."""
        self.assertIn(name, self.scenarios.keys())
        if name not in self._chosen:
            self.skipTest("not in TRACEKIT_SCENARIOS")
        result = self._results.get(self._chosen.index(name))
        if not result:
            self.fail(f"the guest did not finish {name}. Its console:\n{self.console[-6000:]}")
        if result.timed_out:
            self.fail(f"{name} timed out{result.describe()}")
        if KERNEL_FAULT.search(result.dmesg):
            self.fail(f"the kernel reported a fault in {name}{result.describe()}")
        if status is not None and result.status != status:
            self.fail(f"{name} exited with {result.status}, not {status}{result.describe()}")
        return result

    @classmethod
    def setUpClass(cls):
        wanted = os.environ.get("TRACEKIT_SCENARIOS")
        cls._chosen = [name for name in cls.scenarios if not wanted or name in wanted.split(",")]
        if not cls._chosen:
            return
        try:
            kernel = kernels.Kernel(cls.kernel)
        except kernels.Unavailable as error:
            harness.cannot_run(str(error))
        with tempfile.TemporaryDirectory(prefix="tracekit-guest-") as scratch:
            folder = Path(scratch)
            cls._initramfs(kernel).write(folder / "initramfs")
            cls._boot(kernel, folder)
            cls._results = read_results(folder / "results")
            if keep := os.environ.get("TRACEKIT_GUEST_KEEP"):
                cls._save(Path(keep, cls.__name__))

    @classmethod
    def _executables(cls):
        """Maps paths in the guest to paths here."""
        commands = os.listdir(harness.BUILD / "bin") if cls.commands is None else cls.commands
        found = {f"/build/bin/{name}": harness.tool(name) for name in commands}
        found.update({f"/build/workloads/{name}": harness.workload(name) for name in cls.workloads})
        found.update({path: path for path in map(find_program, cls.programs)})
        return {**found, "/bin/sh": find_program("dash"), "/bin/busybox": find_program("busybox")}

    @classmethod
    def _initramfs(cls, kernel):
        image = Initramfs()
        for path in "/proc /sys /dev /root /run /results /mnt/disk /mnt/slow".split():
            image.add_folder(path)
        image.add_folder("/tmp", 0o1777)
        executables = cls._executables()
        for path, source in executables.items():
            image.copy(path, source)
        for path in [LIBGCC, *libraries_of(executables.values())]:
            image.copy(path, path)
        for applet in harness.run([executables["/bin/busybox"], "--list"]).stdout.split():
            image.add_link(f"/busybox/{applet}", "/bin/busybox")
        drivers = ["virtio_pci", "virtio_blk", "virtio_console", "loop"]
        image.add_modules(kernel.modules([*drivers, *cls.modules]))
        image.add_file("/init", (HERE / "init.sh").read_bytes(), 0o755)
        image.copy("/etc/helpers.sh", HERE / "helpers.sh")
        image.add_file("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:\n")
        image.add_file("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
        image.add_file("/etc/scenario-timeout", f"{cls.scenario_timeout:.0f}\n")
        for number, name in enumerate(cls._chosen):
            script = textwrap.dedent(cls.scenarios[name]).lstrip("\n")
            image.add_file(f"/scenarios/{number:02}", f". /etc/helpers.sh; {script}\n")
        for path, source in cls.files.items():
            (image.copy if isinstance(source, Path) else image.add_file)(path, source)
        return image

    @classmethod
    def _boot(cls, kernel, folder):
        argv = [find_program("qemu-system-x86_64"), *QEMU_OPTIONS]
        argv += ["-smp", str(cls.cpus), "-m", str(cls.memory_mib)]
        argv += ["-kernel", kernel.image, "-initrd", folder / "initramfs"]
        argv += ["-append", f"{X86_KERNEL_OPTIONS} {KERNEL_OPTIONS} {cls.kernel_options}"]
        argv += ["-serial", f"file:{folder}/console", "-device", "virtio-serial-pci,max_ports=2"]
        argv += ["-chardev", f"file,id=results,path={folder}/results"]
        argv += ["-device", "virtserialport,chardev=results,nr=1"]
        argv += ["-drive", make_disk(folder / "disk", cls.disk_mib)]
        if cls.slow_disk:
            limits = "".join(f",throttling.{key}={value}" for key, value in cls.slow_disk.items())
            argv += ["-drive", make_disk(folder / "slow", cls.disk_mib) + limits]
        ending = ""
        try:
            harness.run(argv, timeout=harness.TIMEOUT + cls.scenario_timeout)
        except subprocess.TimeoutExpired:
            ending = "\n(QEMU was killed: the guest ran out of time)"
        cls.console = (folder / "console").read_text(errors="replace") + ending

    @classmethod
    def _save(cls, folder):
        saved = {"console": cls.console.encode()}
        for number, result in cls._results.items():
            streams = {key: getattr(result, key).encode() for key in ("stdout", "stderr", "dmesg")}
            for name, data in {**streams, **result.files}.items():
                saved[f"{cls._chosen[number]}/{name}"] = data
        for name, data in saved.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
