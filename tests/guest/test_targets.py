"""--unit and --container, on cgroups laid out as systemd's are and on real containers."""

import json

import vm

ID = "c0ffee" + "0123456789" * 5 + "abcdef01"
SERVE = "echo up >/dev/null; exec sleep 600"


def bundle(cgroup):
    return json.dumps(
        {
            "ociVersion": "1.0.0",
            "root": {"path": "/mnt/disk/root"},
            "process": {"args": ["/bin/sh", "-c", SERVE], "cwd": "/", "env": ["PATH=/bin"]},
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            ],
            "linux": {
                "namespaces": [{"type": "pid"}, {"type": "mount"}],
                **({"cgroupsPath": cgroup} if cgroup else {}),
            },
        }
    )


PRELUDE = """
    mkdir -p /mnt/disk/root/bin
    cp /bin/busybox /mnt/disk/root/bin/sh
    ln -sf sh /mnt/disk/root/bin/sleep
    up() { crun run -d --no-pivot -b /bundles/$1 $2 >/dev/null 2>&1; wait_until sleeps $2; }
    sleeps() { grep -q sleep /proc/$(crun list | awk -v n=$1 '$1 == n {print $2}')/comm; }
"""


class Targets(vm.GuestTest):
    commands = ["flow", "iotop-bpf"]
    programs = ["crun"]
    files = {
        "/bundles/plain/config.json": bundle(None),
        "/bundles/docker/config.json": bundle(f"/system.slice/docker-{ID}.scope"),
        f"/var/lib/docker/containers/{ID}/config.v2.json": '{"MountPoints":{"/d":{"Name":"data"}},'
        '"Name":"/shop-db"}',
    }
    scenarios = {
        "unit": f"""
            unit=/sys/fs/cgroup/system.slice/shop.service
            mkdir -p /sys/fs/cgroup/user.slice/a/b/shop.service
            up() {{
                mkdir -p $unit
                sh -c "echo 0 >$unit/cgroup.procs; {SERVE}" & pid=$!
                wait_until grep -q sleep /proc/$pid/comm
            }}
            up
            flow --unit shpo.service 2>near.txt || true
            start_tracer t flow --json -e write --unit shop
            kill $pid; wait $pid || true
            rmdir $unit
            wait_until grep -q "has stopped" t.err
            up
            echo bystander >/dev/null
            wait_until grep -q "runs again" t.err
            stop_tracer
        """,
        "container": PRELUDE
        + f"""
    up plain web
    up docker {ID}
    flow --container shop-bd 2>near.txt || true
    iotop-bpf --json --lifetime -n 1 --container c0ffee01 >by_id.json
    start_tracer t flow --json -e write --container web
    first=$TRACER
    start_tracer d flow --json -e write --container shop-db
    crun delete -f web
    up plain web
    stop_tracer $first
    crun delete -f {ID}
    up docker {ID}
    stop_tracer
    crun delete -f web
    crun delete -f {ID}
""",
    }

    def assert_one_start(self, result, name):
        lines = result.json_lines(name)
        comms = [line["ret"] for line in lines if line["type"] == "exit"]
        self.assertEqual(comms.count(len("up\n")), 1, lines)
        self.assertNotIn(len("bystander\n"), comms)

    def test_a_unit_is_followed_into_its_new_cgroup(self):
        result = self.result("unit")
        self.assert_one_start(result, "t.out")
        self.assertNotIn("missing", result.text("t.err"))
        self.assertIn("near names: shop.service", result.text("near.txt"))

    def test_containers_by_name_and_id(self):
        result = self.result("container")
        self.assert_one_start(result, "t.out")
        self.assert_one_start(result, "d.out")
        rows = result.json_lines("by_id.json")[-1]["rows"]
        self.assertEqual([row["comm"] for row in rows], ["sleep"])
        self.assertIn("near names: shop-db", result.text("near.txt"))
