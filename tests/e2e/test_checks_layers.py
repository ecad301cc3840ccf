"""tools/layers finds each kind of fault that it is there for."""

import harness

FUNCTION = "int thing_new(void)\n{\n}\n"


class Layers(harness.TestCase):
    def faults(self, files, status=1):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        return harness.run([harness.ROOT / "tools/layers"], status=status, cwd=self.folder).stdout

    def test_includes_that_point_down_pass(self):
        files = {"user/flow/a.c": '#include "core/b.h"\n' + FUNCTION, "user/core/b.h": ""}
        self.assertEqual(self.faults(files, status=0), "")

    def test_an_include_that_points_up_or_at_another_command_fails(self):
        found = self.faults({
            "user/core/a.c": '#include "bpf/stacks/b.h"\n',
            "bpf/stacks/b.h": "",
            "user/flow/c.c": '#include "iotop/d.h"\n',
            "user/iotop/d.h": "",
        })
        self.assertIn("user/core/a.c: includes bpf/stacks/b.h", found)
        self.assertIn("user/flow/c.c: includes user/iotop/d.h", found)

    def test_cycles_of_files_and_of_folders_fail(self):
        found = self.faults({
            "user/core/a.c": '#include "core/b.h"\n',
            "user/core/a.h": "",
            "user/core/b.h": '#include "a.h"\n',
            "user/net/c.c": '#include "export/d.h"\n',
            "user/net/c2.h": "",
            "user/export/d.h": '#include "net/c2.h"\n',
        })
        self.assertRegex(found, r"cycle: user/core/. -> user/core/. -> user/core/.")
        self.assertRegex(found, r"cycle: (net -> export|export -> net)")

    def test_a_name_with_two_meanings_fails(self):
        found = self.faults({
            "user/core/a.c": "struct row {\n};\n" + FUNCTION,
            "user/flow/b.c": "enum row {\n};\n" + FUNCTION,
        })
        self.assertIn("tag row is defined in user/core/a.c and user/flow/b.c", found)
        self.assertIn("function thing_new is defined in user/core/a.c and user/flow/b.c", found)
