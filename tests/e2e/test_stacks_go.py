"""Go programs, stripped: their stacks move, and one sample's frames may lie on several."""

import os
import struct

import harness
from stacks_support import StackTest, objcopy

SOURCES = harness.ROOT / "tests/workloads/stacks"
HEADER_TEXT_OFFSET, MODULE_TEXT_OFFSET = 24, 176
THROUGH_C = "runtime.goexit", "main.call", "runtime.asmcgocall", "churn"


class Go(StackTest):
    def build(self, name, *options, link="", uses_c=False):
        program = self.folder / name
        cache = str(harness.BUILD / "go-cache")
        environment = dict(os.environ, GOCACHE=cache, HOME="/", CGO_ENABLED=str(int(uses_c)))
        argv = ["build", *options, f"-ldflags=-s -w {link}", "-o", program, SOURCES / f"{name}.go"]
        harness.run([harness.need_program("go"), *argv], env=environment)
        return program

    def without_text_address(self):
        """Returns a program whose table does not say where its code is, and where that is."""
        program, table = self.build("foreign", uses_c=True), self.folder / "table"
        objcopy("-Obinary", "-j.gopclntab", program, table)
        content = bytearray(table.read_bytes())
        (address,) = struct.unpack_from("<Q", content, HEADER_TEXT_OFFSET)
        struct.pack_into("<Q", content, HEADER_TEXT_OFFSET, 0)
        table.write_bytes(content)
        # The runtime checks the table that it loads, so that one stays, under another name.
        objcopy("--rename-section=.gopclntab=.loaded", program)
        objcopy(f"--add-section=.gopclntab={table}", program)
        return program, address

    def test_a_goroutine_that_allocates(self):
        profile = self.sample([self.build("busy")])
        self.assert_reaches(profile, "runtime.goexit", "main.middle", "main.leaf")
        self.assert_whole(profile, share=0.97)

    def test_the_vdso_wherever_the_stacks_lie(self):
        profile = self.sample([self.build("clocks")])
        self.assert_reaches(profile, "runtime.goexit", "main.watch", "time.now")

    def test_c_code_without_frame_pointers(self):
        profile = self.sample([self.build("foreign", uses_c=True)])
        self.assert_reaches(profile, *THROUGH_C)

    def test_c_code_that_calls_back(self):
        program = self.build("callback", uses_c=True)
        profile = self.sample([program, "here"])
        self.assert_reaches(profile, "runtime.goexit", "main.main", "back", "main.leaf")
        self.assert_whole(profile, share=0.97)
        profile = self.sample([program, "there"])
        self.assert_reaches(profile, "start_thread", "back", "runtime.cgocallback", "main.leaf")
        self.assert_whole(profile, share=0.97)

    def test_a_table_whose_address_is_in_a_relocation(self):
        harness.need_program("ld.lld")
        link = "-linkmode=external -extldflags=-fuse-ld=lld"
        profile = self.sample([self.build("foreign", "-buildmode=pie", link=link, uses_c=True)])
        self.assert_reaches(profile, *THROUGH_C)

    def test_a_table_whose_address_is_in_the_module_as_from_go_1_26(self):
        program, address = self.without_text_address()
        module = self.folder / "module"
        module.write_bytes(bytes(MODULE_TEXT_OFFSET) + struct.pack("<Q", address))
        objcopy(f"--add-section=.go.module={module}", program)
        self.assert_reaches(self.sample([program]), *THROUGH_C)

    def test_a_table_with_no_address_gives_no_names(self):
        profile = self.sample([self.without_text_address()[0]])
        self.assertGreaterEqual(profile.count("churn"), 20, profile)
        self.assertEqual([n for n in profile.frames() if n.startswith(("runtime.", "main."))], [])
