"""conda-forge's GCC 8 on glibc 2.28 and Linux 5.14's headers, and its newest GCC."""

import re
import sys
from pathlib import Path

from builds import BUILD_TIMEOUT, BuildTestCase, harness

sys.path.append(str(harness.ROOT / "tests/guest"))
import kernels  # noqa: E402

TRIPLET = "x86_64-conda-linux-gnu"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def install(name, *packages):
    prefix = kernels.CACHE / "conda" / name
    if not (prefix / "conda-meta").exists():
        argv = [harness.need_program("micromamba"), "create", "-qy", "-c", "conda-forge"]
        harness.run([*argv, "-p", prefix, *packages], timeout=BUILD_TIMEOUT)
    return prefix


class Conda(BuildTestCase):
    def build_with(self, name, prefix, cppflags=""):
        """The C library is the compiler's own. The others are Debian's, searched last."""
        harness.need_x86()
        sysroot = prefix / TRIPLET / "sysroot"
        folder = self.build(
            name,
            f"CC={prefix}/bin/{TRIPLET}-gcc",
            f"CPPFLAGS={cppflags} -idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu",
            f"LDFLAGS=-L{sysroot}/usr/lib64 -L{LIBRARIES} -Wl,--allow-shlib-undefined",
        )
        self.check_commands(folder)
        return folder

    def test_glibc_2_28(self):
        prefix = install("gcc-8", "gcc_impl_linux-64=8", "sysroot_linux-64=2.28")
        kernel = install("linux-5.14", "kernel-headers_linux-64=5.14")
        # GCC 8 gives this warning wrongly, for a compound literal among designated fields.
        flags = f"-isystem {kernel}/{TRIPLET}/sysroot/usr/include -Wno-missing-field-initializers"
        for command in self.build_with("gcc-8", prefix, flags).iterdir():
            symbols = harness.run(["objdump", "-T", command]).stdout
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))), 28, command)

    def test_newest_gcc(self):
        self.build_with("gcc-newest", install("gcc-newest", "gcc_impl_linux-64"))
