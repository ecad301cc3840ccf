"""Generated code that we do not read ourselves: map files, and asking a JVM to write one."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
from stacks_support import CASES, StackTest, let_run

# A /tmp of its own, as in a container; the build may lie in the real one, so "$0" is opened first.
OWN_TMP = 'exec 9<"$0"; mount -t tmpfs none /tmp; cp /dev/fd/9 /tmp/app; chmod +x /tmp/app; '
NAME = "made at run time_[j]"


def child_of(process):
    return int(harness.run(["pgrep", "-P", process.pid]).stdout)


class MapFiles(StackTest):
    def run_generated(self, preparation, map_path="/tmp/perf-1.map"):
        """Runs the workload as PID 1 of a container, which stays until the capture has ended."""
        script = f"{OWN_TMP} {preparation}; echo ready; read line; "
        script += f"exec /tmp/app generated 300 {map_path}"
        container = self.start_ready([*harness.OWN_PID_NAMESPACE, "sh", "-ec", script, CASES])
        tracer = self.attach(container)
        let_run(child_of(container), 250, lambda: os.write(container.stdin.fileno(), b"\n"))
        tracer.terminate()
        return self.profile_of(tracer)

    def test_in_a_container(self):
        profile = self.run_generated("true")
        self.assert_reaches(profile, "main", "generated", NAME, "hot")

    def test_corrupt_lines_cost_nothing_else(self):
        profile = self.run_generated("(head -c 70000 /tmp/app; echo; echo 12 zz) > /tmp/perf-1.map")
        self.assert_reaches(profile, "main", "generated", NAME, "hot")

    def test_endless_file(self):
        profile = self.run_generated("truncate -s 1T /tmp/perf-1.map; echo >> /tmp/perf-1.map")
        self.assert_reaches(profile, "main", "generated", NAME, "hot")

    def test_file_that_is_not_the_processs_own(self):
        for preparation in (
            "ln -s /tmp/secret /tmp/perf-1.map",
            "touch /tmp/secret; ln /tmp/secret /tmp/perf-1.map",
            "mkfifo /tmp/perf-1.map",
            "mknod /tmp/perf-1.map c 1 5",
            "echo 0 ffffffff x > /tmp/perf-1.map; chown 65534 /tmp/perf-1.map",
        ):
            with self.subTest(preparation):
                profile = self.run_generated(preparation, "/tmp/secret")
                self.assert_reaches(profile, "main", "generated", "[unknown]_[j]", "hot")
                self.assertEqual(profile.log.count("ignoring /tmp/perf-1.map"), 1, profile.log)


class Unreadable(StackTest):
    def test_one_line_says_why(self):
        harness.need_x86("other processors have one reason for all")
        v8, major = "int _ZN2v82V810GetVersionEv;", "int _ZN2v88internal7Version6major_E"
        for source, language, reason in (
            ("long gHotSpotVMStructs;", "Java", "makes no sense"),
            ("int JVM_CurrentTimeMillis;", "Java", "it is not HotSpot"),
            (v8, "JavaScript", "does not export"),
            (f"{v8} {major} = 99;", "JavaScript", "too new"),
        ):
            library = self.folder / "runtime.so"
            harness.run(["gcc", "-shared", "-o", library, "-xc", "-"], input=source)
            program = ["env", f"LD_PRELOAD={library}", CASES, "generated", 100, "/dev/null"]
            profile = self.sample(program, input="")
            line = f"cannot read the {language} frames.*{reason}.*would work"
            self.assertEqual(len(re.findall(line, profile.log)), 1, profile.log)
            self.assert_reaches(profile, "main", "generated", "[unknown]_[j]", "hot")


class Fallback(StackTest):
    """As if the runtime were of a version that we cannot read."""

    def sample(self, command, options=(), **more):
        return super().sample(command, ["--no-runtimes", *options], **more)

    def attach(self, *processes, options=(), **more):
        return super().attach(*processes, options=["--no-runtimes", *options], **more)


class Node(Fallback):
    def test_names(self):
        code = """
            console.log(`pid ${process.pid}`);
            function crunch() {
                let sum = 0;
                for (let i = 0; i < 1e5; i++) sum = (sum * 31 + i) | 0;
                return sum;
            }
            const start = process.cpuUsage();
            while (process.cpuUsage(start).user < 400000) crunch();"""
        node = [harness.need_program("node"), "--perf-basic-prof", "--no-turbo-inlining"]
        profile = self.sample([*node, "-e", code], hertz=499, cwd=self.folder)
        os.unlink(f"/tmp/perf-{re.search(r'pid ([0-9]+)', profile.log).group(1)}.map")
        names = [frame for frame in profile.frames() if re.search(r"crunch .*_\[j\]$", frame)]
        self.assertGreater(sum(profile.count("node::Start", name) for name in names), 50, profile)
        self.assert_whole(profile, share=0.95)


class Java(Fallback):
    KEEP_FRAMES = "-XX:+PreserveFramePointer"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.classes = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="tracekit-"))
        source = harness.ROOT / "tests/workloads/stacks/Busy.java"
        harness.run([harness.need_program("javac"), "-d", cls.classes, source])

    def start_java(self, *flags, **options):
        common = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:-Inline", "-cp", self.classes]
        java = self.start_ready(["java", *common, *flags, "Busy"], **options)
        self.addCleanup(Path(f"/tmp/.java_pid{java.pid}").unlink, missing_ok=True)
        return java

    def capture(self, java, *options, milliseconds=300):
        tracer = self.attach(java, options=options, hertz=499)
        let_run(java.pid, milliseconds)
        java.stdin.write(b".")
        java.stdin.flush()
        let_run(java.pid, milliseconds)
        tracer.terminate()
        profile = self.profile_of(tracer)
        self.was_attached = Path(f"/tmp/.java_pid{java.pid}").exists()
        # A signal at the wrong time would have ended it, or made it print its threads.
        self.assertEqual(java.communicate(b".")[0], b"done\n")
        self.assertEqual(java.returncode, 0)
        for name in f"perf-{java.pid}.map", f".attach_pid{java.pid}":
            self.assertFalse(Path("/tmp", name).exists(), name)
        return profile

    def test_names_stay_fresh(self):
        profile = self.capture(self.start_java(self.KEEP_FRAMES), milliseconds=600)
        self.assert_reaches(profile, "JavaMain", "Busy.first_[j]", least=50)
        self.assert_reaches(profile, "JavaMain", "Busy.second_[j]", least=50)
        self.assertLess(profile.count("[unknown]_[j]"), 0.05 * profile.total, profile)
        self.assertNotIn("PreserveFramePointer", profile.log)

    def test_file_left_by_a_killed_tool(self):
        java = self.start_java(self.KEEP_FRAMES)
        trigger = Path(f"/tmp/.attach_pid{java.pid}")
        self.addCleanup(trigger.unlink, missing_ok=True)
        trigger.touch()
        os.utime(trigger, (0, 0))
        self.assert_reaches(self.capture(java), "JavaMain", "Busy.first_[j]")

    def test_from_its_first_instruction(self):
        java = ["java", self.KEEP_FRAMES, "-cp", self.classes, "Busy"]
        profile = self.sample(java, input="..")
        self.assertIn("ready\ndone\n", profile.log)
        self.assertNotIn("thread dump", profile.log)

    def test_missing_flag_is_said_once(self):
        profile = self.capture(self.start_java())
        self.assertEqual(profile.log.count(self.KEEP_FRAMES), 1, profile.log)

    def test_told_not_to_attach(self):
        profile = self.capture(self.start_java(self.KEEP_FRAMES), "--no-jvm-attach")
        self.assert_reaches(profile, "JavaMain", "[unknown]_[j]")
        self.assertFalse(self.was_attached)

    def test_jvm_that_refuses(self):
        environment = dict(os.environ, JAVA_TOOL_OPTIONS="-XX:+DisableAttachMechanism")
        java = self.start_java(self.KEEP_FRAMES, env=environment, stderr=subprocess.DEVNULL)
        self.assertIn("DisableAttachMechanism", self.capture(java).log)

    def test_jvm_that_quit_would_kill(self):
        profile = self.capture(self.start_java(self.KEEP_FRAMES, "-Xrs"))
        self.assert_reaches(profile, "JavaMain", "Busy.first_[j]")

    def test_in_a_container_as_another_user(self):
        script = 'cd "$0"; mount -t tmpfs none /tmp; cp Busy.class /tmp; cd /tmp; exec "$@"'
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL"]
        java = ["java", self.KEEP_FRAMES, "-XX:-Inline", "Busy"]
        shell = ["sh", "-ec", script, self.classes]
        container = self.start_ready([*harness.OWN_PID_NAMESPACE, *shell, *user, *java])
        tracer = self.attach(container, hertz=499)
        let_run(child_of(container), 400)
        tracer.terminate()
        self.assert_reaches(self.profile_of(tracer), "JavaMain", "Busy.first_[j]")
        self.assertEqual(container.communicate(b"..")[0], b"done\n")

    def test_impostor_is_not_signalled(self):
        library = self.copy(harness.workload("stacks_apple.so"), "libjvm.so")
        impostor = self.copy(name="java")
        environment = dict(os.environ, LD_PRELOAD=str(library))
        process = self.start(
            [impostor, "generated", 600_000, "/dev/null"],
            env=environment,
            preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL),
        )
        tracer = self.attach(process)
        let_run(process.pid, 300)
        tracer.terminate()
        self.assert_reaches(self.profile_of(tracer), "generated", "[unknown]_[j]", "hot")
        self.assertIsNone(process.poll())
