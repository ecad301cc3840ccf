"""Frames get the right names, from wherever those are kept, and never another file's."""

import lzma
import os
import random
import signal
import xml.etree.ElementTree
from pathlib import Path

import harness
from stacks_support import CASES, STACKSAMPLE, StackTest, objcopy

SOURCES = harness.ROOT / "tests/workloads/stacks"
OTHER = CASES + "_other"


class Languages(StackTest):
    def test_inlined_frames(self):
        profile = self.sample([CASES, "inlined", 100])
        self.assert_reaches(profile, "inlined", "outer_inline_[i]", "inner_inline_[i]", "hot")

    def test_rust(self):
        profile = self.sample([CASES, "rust", 100])
        self.assert_reaches(profile, "main", "shop::cart::checkout", "shop::cart::total", "hot")

    def test_cpp(self):
        for compiler in "g++", "clang++":
            with self.subTest(compiler):
                program = self.folder / compiler
                options = ["-O1", "-g", "-o", program, SOURCES / "shapes.cc"]
                harness.run([harness.need_program(compiler), *options])
                frames = "main", "shop::Cart<long>::fill", "shop::Cart<long>::add_[i]"
                self.assert_reaches(self.sample([program]), *frames)

    def test_awkward_names(self):
        flamegraph = harness.need_program("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
        for name in "a;b <&> 12", "x 7":
            with self.subTest(name):
                profile = self.sample([CASES, "renamed", 60, name])
                self.assertEqual(profile.total, profile.samples)
                self.assertEqual({s[1] for s in profile.stacks if "hot" in s}, {"_start"})
                svg = harness.run(["perl", flamegraph], input=profile.folded).stdout
                xml.etree.ElementTree.fromstring(svg)
                self.assertIn(f"all ({profile.samples} samples", svg)


class DebugFiles(StackTest):
    def split(self, *options, source=CASES):
        """Returns a stripped program, and its debug file beside it."""
        program, debug = self.folder / "program", self.folder / "program.debug"
        objcopy(*options, source, program)
        objcopy("--only-keep-debug", "--compress-debug-sections", program, debug)
        objcopy("--strip-all", f"--add-gnu-debuglink={debug}", program)
        return program, debug

    def assert_named(self, program, **options):
        profile = self.sample([program, "inlined", 80], **options)
        self.assert_reaches(profile, "main", "inlined", "inner_inline_[i]", "hot")

    def assert_unnamed(self, program):
        profile = self.sample([program, "plain", 80])
        self.assert_reaches(profile, "__libc_start_main", "[program]", least=10, share=0.9)
        self.assertEqual(profile.frames() & {"main", "hot", "wet", "plain"}, set())
        self.assert_whole(profile)

    def test_debug_link(self):
        program, debug = self.split()
        self.assert_named(program)
        (self.folder / ".debug").mkdir()
        debug.rename(self.folder / ".debug" / debug.name)
        self.assert_named(program)

    def test_debug_link_with_only_a_checksum(self):
        program, debug = self.split("--remove-section=.note.gnu.build-id")
        self.assert_named(program)
        objcopy("--only-keep-debug", "--remove-section=.note.gnu.build-id", OTHER, debug)
        self.assert_unnamed(program)

    def test_debug_file_of_another_build(self):
        program, debug = self.split()
        objcopy("--only-keep-debug", OTHER, debug)
        self.assert_unnamed(program)

    def test_build_id_in_the_targets_namespace(self):
        program, debug = self.split()
        notes = harness.run([harness.need_program("readelf"), "-n", program]).stdout
        build_id = notes.split("Build ID: ")[1].split()[0]
        place = self.folder / f"lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        place.parent.mkdir(parents=True)
        debug.rename(place)
        # An overlay, because /usr/lib/debug may not exist.
        script = f"""mount -t overlay -o lowerdir={self.folder}/lib:/usr/lib overlay /usr/lib
            exec {program} inlined 400"""
        profile = self.sample(["unshare", "-m", "sh", "-ec", script])
        self.assert_reaches(profile, "main", "inner_inline_[i]", "hot")

    def test_small_debug_file_after_large_ones(self):
        """Each copy of the C library brings its own DWARF, until the budget for it is spent."""
        program, _ = self.split()
        (libc,) = (w for w in harness.run(["ldd", CASES]).stdout.split() if "/libc.so" in w)
        script = ""
        for number in range(3):
            script += f"LD_PRELOAD={self.copy(libc, f'libc{number}.so')} {CASES} plain 30\n"
        profile = self.sample(["sh", "-ec", f"{script} exec {program} inlined 80"])
        self.assertRegex(profile.log, r"no inlined frames for \S*libc")
        self.assert_reaches(profile, "main", "inlined", "inner_inline_[i]", "hot", share=0.3)

    def test_mini_debug_info(self):
        program, symbols = self.folder / "program", self.folder / "symbols"
        objcopy("--only-keep-debug", CASES, symbols)
        objcopy("--strip-debug", symbols)
        symbols.write_bytes(lzma.compress(symbols.read_bytes()))
        objcopy("--strip-all", f"--add-section=.gnu_debugdata={symbols}", CASES, program)
        self.assert_reaches(self.sample([program, "plain", 80]), "main", "plain", "hot")

    def test_no_neighbours_name(self):
        program = self.folder / "program"
        objcopy("--strip-debug", "--strip-symbol=hot", CASES, program)
        profile = self.sample([program, "plain", 80])
        self.assert_reaches(profile, "main", "plain", "[program]")
        self.assertGreater(profile.count("[program]"), 0.9 * profile.count("plain"), profile)

    def test_debug_link_to_something_else(self):
        program, debug = self.split("--remove-section=.note.gnu.build-id")
        real = debug.rename(self.folder / "elsewhere")

        def endless():
            debug.write_bytes(real.read_bytes())
            os.truncate(debug, 1 << 40)

        def another_users_secret():
            debug.write_bytes(real.read_bytes())
            debug.chmod(0o600)
            os.chown(program, 65534, 65534)

        for name, make in {
            "link": lambda: debug.symlink_to(real),
            "FIFO": lambda: os.mkfifo(debug),
            "device": lambda: os.mknod(debug, 0o20666, os.makedev(1, 5)),
            "endless": endless,
            "secret": another_users_secret,
        }.items():
            with self.subTest(name):
                debug.unlink(missing_ok=True)
                make()
                self.assert_unnamed(program)


class ChangingFiles(StackTest):
    def test_libraries_opened_and_closed(self):
        libraries = ",".join(harness.workload(f"stacks_{name}.so") for name in ("apple", "melon"))
        profile = self.sample([CASES, "plugins", 100, libraries])
        for name in "apple", "melon":
            self.assert_reaches(profile, "main", "plugins", "plugin_run", name)

    def test_deleted_and_replaced_before_the_capture(self):
        program = Path(self.copy())
        old = self.start_ready([program, "cue", 100])
        program.unlink()
        self.copy(OTHER)
        new = self.start_ready([program, "cue", 200])
        program.unlink()
        self.check_both(old, new)

    def test_two_containers_with_one_path(self):
        script = 'mount -t tmpfs none "$0"; cp "$1" "$0/app"; exec "$0/app" cue "$2"'
        (self.folder / "bin").mkdir()
        self.check_both(
            *(
                self.start_ready(["unshare", "-m", "sh", "-ec", script, self.folder / "bin", *rest])
                for rest in ((CASES, 100), (OTHER, 200))
            )
        )

    def check_both(self, first, second):
        """The first runs hot() for 100 ms, and the second wet() for 200."""
        tracer = self.attach(first, second)
        first.stdin.close()
        second.stdin.close()
        profile = self.profile_of(tracer)
        self.assert_reaches(profile, "main", "on_cue", "hot")
        self.assert_reaches(profile, "main", "on_cue", "wet")
        self.assert_whole(profile)

    def test_replaced_during_the_capture(self):
        script = 'for f in "$1" "$2"; do cp "$f" "$0.new"; mv "$0.new" "$0"; "$0" plain 200; done'
        profile = self.sample(["sh", "-ec", script, self.folder / "app", CASES, OTHER])
        for name in "hot", "wet":
            self.assert_reaches(profile, "main", "plain", name)

    def test_short_lives_in_a_container(self):
        script = 'mount -t tmpfs none "$0"; cp "$1" "$0/app"; "$0/app" short 20 20'
        profile = self.sample(["unshare", "-m", "sh", "-ec", script, self.folder, CASES])
        self.assert_reaches(profile, "main", "plain", "hot", least=100)

    def test_gone_before_it_is_looked_at(self):
        shell = self.start_ready(["sh", "-c", f'echo ready; read line; "{CASES}" callback 60'])
        tracer = self.attach(shell)
        tracer.send_signal(signal.SIGSTOP)
        shell.communicate()
        tracer.send_signal(signal.SIGCONT)
        self.assert_reaches(self.profile_of(tracer), "main", "compare", "hot", least=10)

    def test_older_than_the_capture_and_gone_at_once(self):
        program = Path(self.copy())
        workload = self.start_ready([program, "cue", 60])
        program.unlink()
        tracer = self.attach(workload)
        tracer.send_signal(signal.SIGSTOP)
        workload.communicate()
        tracer.send_signal(signal.SIGCONT)
        self.assert_reaches(self.profile_of(tracer), "main", "on_cue", "hot", least=10)

    def test_corrupt_file_costs_only_its_own_names(self):
        good = Path(CASES).read_bytes()
        # What follows the loaded part can be anything, and the program still runs.
        start = good.index(b"GCC: (")
        noise = random.Random(5).randbytes(len(good) - start)
        variants = {"cut": good[:start], "noise": good[:start] + noise, "headers": good[:-900]}
        for name, data in variants.items():
            (self.folder / name).write_bytes(data)
            (self.folder / name).chmod(0o755)
        script = 'for name in cut noise headers; do "./$name" plain 50; done; "$0" plain 50'
        profile = self.sample(["sh", "-ec", script, OTHER], cwd=self.folder)
        self.assert_reaches(profile, "main", "plain", "wet", least=10)
        for name in variants:
            frames = name, "__libc_start_main", f"[{name}]"
            self.assert_reaches(profile, *frames, least=10, share=0.8)

    def test_large_symbol_table_loses_nothing(self):
        source = self.folder / "many.s"
        lines = (f".type f{n},%function; f{n}: nop; .size f{n},.-f{n}" for n in range(200_000))
        source.write_text("\n".join([*lines, '.section .note.GNU-stack,"",%progbits', ""]))
        program = self.folder / "program"
        sources = [harness.ROOT / "tests/workloads/stacks_cases.c", source]
        harness.run([harness.need_program("cc"), "-O1", "-D_GNU_SOURCE", "-o", program, *sources])
        profile = self.sample([program, "deep", 400, 100])
        self.assert_reaches(profile, "main", "deep", "hot")
        self.assert_whole(profile)

    def test_low_descriptor_limit(self):
        for limit in 12, 30, 45:
            tool = ["prlimit", f"--nofile={limit}", STACKSAMPLE, "-F", 999]
            done = harness.run([*tool, "--", CASES, "plain", 50], status=None)
            if done.returncode or ";main;plain;hot" not in done.stdout:
                self.assertIn("ulimit -n", done.stderr)
