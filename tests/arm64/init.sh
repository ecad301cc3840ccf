#!/bin/busybox sh
# shellcheck shell=sh
# The arm64 guest's first process: mounts Debian and the checkout, and runs /tests.sh there.
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
set -e
mount -t devtmpfs devtmpfs /dev
for module in /modules/*.ko; do
    insmod "$module"
done
read -r checkout </checkout
mount -t ext4 -o noatime /dev/vda /root
mkdir -p /root/dev /root/proc /root/sys "/root$checkout"
chmod 1777 /root/tmp
mount -t ext4 -o noatime /dev/vdb "/root$checkout"
mount -t proc proc /root/proc
mount -t sysfs sysfs /root/sys
mount -t cgroup2 cgroup2 /root/sys/fs/cgroup
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount --move /dev /root/dev
ip link set lo up
cp /tests.sh /root/
exec switch_root /root /bin/sh /tests.sh
