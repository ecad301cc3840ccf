#!/bin/sh
# The guest's first process: runs each of /scenarios/*, and sends what it left to the host.
export PATH=/build/bin:/build/workloads:/usr/bin:/usr/sbin:/busybox
export HOME=/root LANG=C.UTF-8 DM_DISABLE_UDEV=1

prepare() {
    mount -t proc proc /proc &&
        mount -t sysfs sysfs /sys &&
        mount -t devtmpfs devtmpfs /dev &&
        mount -t cgroup2 cgroup2 /sys/fs/cgroup &&
        mkdir /dev/pts /dev/shm &&
        mount -t devpts devpts /dev/pts &&
        ln -s /proc/self/fd /dev/fd &&
        ln -s fd/0 /dev/stdin && ln -s fd/1 /dev/stdout && ln -s fd/2 /dev/stderr &&
        ip link set lo up || return
    for module in /modules/*.ko; do
        [ ! -e "$module" ] || insmod "$module" || return
    done
    mount -t ext4 -o noatime /dev/vda /mnt/disk || return
    if [ -b /dev/vdb ]; then
        mount -t ext4 -o noatime /dev/vdb /mnt/slow || return
    fi
    until port=$(echo /dev/vport*p1) && [ -c "$port" ]; do
        sleep 0.01
    done
}

# A cgroup of its own lets us end whatever a scenario leaves running.
run_scenario() {
    cgroup=/sys/fs/cgroup/scenario-$1
    result=/results/$1
    mkdir -p "$cgroup" "$result/files"
    (
        echo 0 >"$cgroup/cgroup.procs"
        (sleep "$scenario_timeout" && : >"$result/timed-out" && echo 1 >"$cgroup/cgroup.kill") &
    )
    (
        echo 0 >"$cgroup/cgroup.procs"
        cd "$result/files" && exec sh -e "/scenarios/$1"
    ) </dev/null >"$result/stdout" 2>"$result/stderr"
    echo $? >"$result/status"
    echo 1 >"$cgroup/cgroup.kill"
    dmesg -c >"$result/dmesg"
    tar -c -C /results "$1" >"$port"
    rm -rf "$result"
}

if prepare; then
    read -r scenario_timeout </etc/scenario-timeout
    dmesg -c >/dev/null
    for script in /scenarios/*; do
        echo "scenario ${script##*/}"
        run_scenario "${script##*/}"
    done
fi
reboot -f
