"""Cross-builds for arm64, and runs the unit and end-to-end tests in an emulated Debian."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.append(str(HERE.parent / "guest"))
import kernels  # noqa: E402
import vm  # noqa: E402
from debian import Tree  # noqa: E402
from initramfs import Initramfs  # noqa: E402

TRIPLET = "aarch64-linux-gnu"
STATUS_MARK = "exit status of the tests: "
# The host's compiler and libFuzzer, and 32-bit x86.
HOST_LIBRARIES = ("libclang", "lib32", "libc6-dev-i386")
TESTS_SCRIPT = """
cd {checkout}
export TRACEKIT_BUILD={build} TRACEKIT_TEST_TIMEOUT=600
python3 -B tests/runner/main.py --jobs 1 --verbose --timeout 3600 {files}
echo "{mark}$?"
busybox reboot -f
"""
# What maintainer scripts would have written.
CONFIGURATION = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
}


def listed_in(*paths):
    lines = [line for path in paths for line in path.read_text().splitlines()]
    return {name for line in lines for name in line.split("#")[0].split()}


def guest_packages():
    lists = ROOT / "tools/packages"
    everything = listed_in(*lists.glob("*.build"), *lists.glob("*.test"))
    libraries = {
        name for name in everything if name.endswith("-dev") and not name.startswith(HOST_LIBRARIES)
    }
    return sorted(libraries | listed_in(HERE / "packages"))


def make_filesystem(image, folder, size):
    image.unlink(missing_ok=True)
    kernels.output_of([vm.find_program("mkfs.ext4"), "-q", "-b4096", "-d", folder, image, size])


def prepare_debian(folder):
    """The tree is both the compiler's sysroot and the guest's root."""
    tree, image = Tree(folder, "arm64"), folder / "image"
    if tree.add(guest_packages()) or not image.exists():
        for name, text in CONFIGURATION.items():
            (tree.root / name).write_text(text)
        library = tree.root / "usr/lib/python3.11"
        kernels.output_of([sys.executable, "-m", "compileall", "-q", "-s", tree.root, library])
        make_filesystem(folder / "new-image", tree.root, "16G")
        (folder / "new-image").rename(image)
    return tree, image


def prepare_toolchain(folder, sysroot):
    """Returns a folder of cross tools. Debian's cannot be installed beside gcc-multilib."""
    tree, wrappers = Tree(folder, "amd64"), folder / "bin"
    # The sysroot has its own C library.
    is_new = tree.add([f"g++-{TRIPLET}"], leave_out=("libc6-", "linux-libc-dev"))
    if is_new or not wrappers.exists():
        # Only the cross tools' own libraries: the host's libc must stay the one in use.
        libraries = folder / "lib"
        shutil.rmtree(libraries, ignore_errors=True)
        libraries.mkdir()
        for library in tree.root.glob("usr/lib/x86_64-linux-gnu/*arm64*"):
            (libraries / library.name).symlink_to(library)
        wrappers.mkdir(exist_ok=True)
        for tool in tree.root.glob(f"usr/bin/{TRIPLET}-*"):
            argv = ["env", f"LD_LIBRARY_PATH={libraries}", str(tool)]
            if tool.name.endswith(("-gcc", "-g++", "-cpp")):
                argv.append(f"--sysroot={sysroot}")
            (wrappers / tool.name).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (wrappers / tool.name).chmod(0o755)
    return wrappers


def cross_build(build, tools):
    programs = {"CC": "gcc", "CXX": "g++", "AR": "ar", "OBJCOPY": "objcopy", "STRIP": "strip"}
    variables = [f"{name}={TRIPLET}-{program}" for name, program in programs.items()]
    environment = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}", "GOARCH": "arm64"}
    argv = ["make", "--no-print-directory", f"BUILD={build}", *variables, "test-programs"]
    if subprocess.run(argv, env=environment, close_fds=False).returncode:
        sys.exit("test-arm64: the cross-build failed")


def copy_checkout(folder, build):
    """Returns where the build is in the copy."""
    unwanted = shutil.ignore_patterns("node_modules", "__pycache__", ".git", ".mypy_cache")
    shutil.copytree(
        ROOT, folder, symlinks=True,
        ignore=lambda parent, names: unwanted(parent, names) | {
            name for name in names if name.startswith("build") and Path(parent, name).is_dir()
        },
    )
    inside = Path("build/arm64")
    shutil.copytree(build, folder / inside, ignore=shutil.ignore_patterns("obj"), symlinks=True)
    return inside


def test_files(build, words):
    files = [path.relative_to(ROOT) for path in sorted(ROOT.glob("tests/e2e/test_*.py"))]
    files += [build / "unit" / path.stem for path in sorted(ROOT.glob("tests/unit/test_*.c"))]
    chosen = [str(path) for word in words or [""] for path in files if word in str(path)]
    return list(dict.fromkeys(chosen)) or sys.exit(f"test-arm64: no test file matches {words}")


def write_initramfs(path, kernel, tree, script):
    image = Initramfs()
    for folder in ("/dev", "/root"):
        image.add_folder(folder)
    busybox = tree.root / "bin/busybox"
    image.copy("/bin/busybox", busybox)
    for applet in "mount insmod mkdir chmod ln ip cp switch_root".split():
        image.add_link(f"/bin/{applet}", "busybox")
    image.add_modules(kernel.modules("virtio_pci virtio_blk ext4 loop dm-mod overlay".split()))
    image.add_file("/init", (HERE / "init.sh").read_bytes(), 0o755)
    image.add_file("/checkout", f"{ROOT}\n")
    image.add_file("/tests.sh", script)
    image.write(path)


def boot(kernel, initramfs, disks):
    """Passes the console on, and returns the tests' status."""
    # A CPU with pointer authentication would be several times slower to emulate.
    argv = [vm.find_program("qemu-system-aarch64"), "-M", "virt", "-cpu", "cortex-a72"]
    # Guest time follows its instructions, so a sample costs the same share of it on any host.
    # QEMU 7.2 would then starve a second CPU for as long as the first is busy.
    argv += ["-icount", "shift=1", "-smp", "1"]
    argv += [*vm.QEMU_OPTIONS, "-m", "4096", "-serial", "stdio"]
    argv += ["-kernel", kernel.image, "-initrd", initramfs]
    argv += ["-append", f"console=ttyAMA0 {vm.KERNEL_OPTIONS}"]
    for disk in disks:
        argv += ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, errors="replace", **pipes) as qemu:
        try:
            for line in qemu.stdout:
                if line.startswith(STATUS_MARK):
                    return int(line.removeprefix(STATUS_MARK))
                print(line, end="", flush=True)
        finally:
            qemu.kill()
    sys.exit("test-arm64: the guest stopped before the tests ended")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("words", nargs="*", help="only the files with one of these in their path")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.chdir(ROOT)
    with kernels.locked("arm64") as cache:
        tree, image = prepare_debian(cache / "debian")
        tools = prepare_toolchain(cache / "toolchain", tree.root)
        kernel = kernels.Kernel(vm.KERNELS[-1], "arm64", tree.apt_options)
    options.build.mkdir(parents=True, exist_ok=True)
    cross_build(options.build, tools)
    with tempfile.TemporaryDirectory(prefix="tracekit-arm64-") as scratch:
        folder = Path(scratch)
        build = copy_checkout(folder / "checkout", options.build)
        make_filesystem(folder / "disk", folder / "checkout", "4G")
        script = TESTS_SCRIPT.format(
            checkout=shlex.quote(str(ROOT)), build=build, mark=STATUS_MARK,
            files=shlex.join(test_files(build, options.words)),
        )
        write_initramfs(folder / "initramfs", kernel, tree, script)
        return boot(kernel, folder / "initramfs", [image, folder / "disk"])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (kernels.Unavailable, unittest.SkipTest) as error:
        sys.exit(f"test-arm64: {error}")
