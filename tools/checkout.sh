# shellcheck shell=bash
# What tools/run and tools/test share. They set $root to the checkout.
: "${root:?}"

# Under sudo, builds as the checkout's owner, so that a plain make still works afterwards.
build() {
    local as_owner=()
    if [ "$(id -u)" = 0 ] && [ "$(stat -c %u "$root")" = "${SUDO_UID:-}" ]; then
        as_owner=(/usr/sbin/runuser -u "${SUDO_USER:?}" --)
    fi
    (cd "$root" && "${as_owner[@]}" make -s -j"$(nproc)" "$@") </dev/null >&2
}
