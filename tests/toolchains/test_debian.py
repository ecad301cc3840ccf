"""The oldest and the newest compilers that Debian 12 has. GCC 12 is the one in everyday use."""

from builds import BuildTestCase, harness

# For speed. The BPF programs are optimised whatever this says.
QUICKLY = "CFLAGS=-O0"


class Debian(BuildTestCase):
    def build_with(self, cc, clang):
        variables = [f"CC={harness.need_program(cc)}", f"CLANG={harness.need_program(clang)}"]
        self.check_commands(self.build(clang, QUICKLY, *variables))

    def test_oldest(self):
        self.build_with("gcc-11", "clang-13")

    def test_newest(self):
        self.build_with("clang-22", "clang-22")
