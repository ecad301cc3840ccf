#!/bin/sh
# install_try.sh USE CAPABILITIES: succeeds if that use gives its full result to a user who has only
# those capabilities ("bpf,perfmon"). The target is another user's, its files are private to them,
# and its binaries have a mount namespace of their own, as in a container.
# It runs here and in guests, with the commands and install_target on PATH. An emulated CPU needs
# a lower HERTZ.
set -eu
use=$1
hertz=${HERTZ:-999}
capabilities=-all$(echo "${2:+,$2}" | sed 's/,/,+/g')
folder=$(mktemp -d)
cd "$folder"
chmod 755 .
mkdir -m 700 private
cp "$(command -v install_target)" private
cp "$(grep -o -m1 '/.*/libc\.so.*' /proc/$$/maps)" private
chown -R 65533:65533 private
mkfifo go
: >said
: >err
mkdir inside
setpriv=$(command -v setpriv) # by its path, or a guest takes the one in busybox
unshare --mount /bin/sh -c 'mount --bind private inside && exec "$@"' sh \
    env LD_LIBRARY_PATH="$folder/inside" "$setpriv" \
    --reuid 65533 --regid 65533 --clear-groups \
    "$folder/inside/install_target" "$folder/private/data" $((25000 / hertz)) <go >said &
target=$!
trap 'exec 3>&-; wait; cat err >&2; rm -r "$folder"' EXIT
exec 3>go
until grep -q ready said; do
    [ -e "/proc/$target/exe" ] || exit 2
    sleep 0.01
done

# The copy is for a checkout that the user cannot enter.
start() {
    cp "$(command -v "$1")" .
    tool=$1
    shift
    setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$capabilities" \
        --ambient-caps "$capabilities" "./$tool" --verbose "$@" >out 2>err 3>&- &
    tracer=$!
}

trace() {
    start "$@" -p "$target"
    until grep -q ': tracing$' err || ! [ -e "/proc/$tracer/exe" ]; do sleep 0.01; done
    echo >&3
    until grep -q 'done' said; do sleep 0.01; done
    kill "$tracer"
    wait "$tracer"
}

case $use in
iotop-bpf)
    trace iotop-bpf --json
    tail -n 1 out | grep '"write_bytes": *12350' | grep -q 'install_target /'
    ;;
"iotop-bpf --by file")
    trace iotop-bpf --json --by file
    grep -q "$folder/private/data" out
    ;;
"iotop-bpf --by cgroup")
    trace iotop-bpf --json --by cgroup
    grep -qF "\"cgroup\":\"$(sed -n 's/^0:://p' /proc/self/cgroup)\"" out
    ;;
"iotop-bpf --lifetime")
    start iotop-bpf --json -n 1 --lifetime -p "$target"
    wait "$tracer"
    grep -q '"write_bytes": *6[,}]' out
    ;;
flow)
    trace flow -e write
    grep -q "<$folder/private/data>.*12345" out
    ;;
"flow -f")
    trace flow -e none -f install_busy -f libc.so.6:close
    grep -q install_busy out
    grep -q close out
    ;;
stacksample | "stacksample, deleted library")
    [ "$use" = stacksample ] || rm private/libc.so.6
    trace stacksample -F "$hertz"
    grep -q ';__libc_start_main[^ ]*;main;install_busy;.*;vfs_read_\[k\]' out
    ;;
"linetime -p")
    trace linetime
    grep -q ' done$' out
    ;;
"flow --run-as")
    start flow -e getuid --run-as root -- id -u
    wait "$tracer"
    grep -qx 0 out
    ;;
*)
    echo "there is no use '$use'" >&2
    exit 2
    ;;
esac
