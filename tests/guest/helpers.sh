# shellcheck shell=sh
# What every scenario can call. vm.py describes these.

wait_until() {
    until "$@"; do
        sleep 0.05
    done
}

tracer_is_attached() {
    grep -q ': tracing$' "$tracer_log" && return
    [ -e "/proc/$TRACER/exe" ] && return 1
    grep -q ': tracing$' "$tracer_log" && return
    echo "the tracer ended before it was attached" >&2
    exit 1
}

start_tracer() {
    tracer_log=$1.err
    tracer_output=$1.out
    shift
    # Adds --verbose after the tracer's own options.
    verbose=--verbose
    for word; do
        shift
        if [ "$word" = -- ] && [ -n "$verbose" ]; then
            set -- "$@" --verbose
            verbose=
        fi
        set -- "$@" "$word"
    done
    : >"$tracer_log"
    "$@" ${verbose:+"$verbose"} >"$tracer_output" 2>"$tracer_log" &
    TRACER=$!
    wait_until tracer_is_attached
}

stop_tracer() {
    kill -TERM "${1:-$TRACER}"
    wait "${1:-$TRACER}"
}

drop_caches() {
    sync
    echo 3 >/proc/sys/vm/drop_caches
}
