<?php
// Scripts whose stacks are known. The cases are the same in each language.
const ROUND = 150000, LONG_ROUND = 3 * ROUND;

function heavy() { for ($x = $i = 0; $i < LONG_ROUND; $i++) $x += $i * $i % 7; return $x; }
function light() { for ($x = $i = 0; $i < ROUND; $i++) $x += $i * $i % 7; return $x; }
function middle() { heavy(); light(); }

function now() {
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

function outermost($seconds = 0.15) {
    for ($end = now() + $seconds; now() < $end;) middle();
}

function descend($depth) { $depth > 1 ? descend($depth - 1) : outermost(); }
function wait_for_input() { echo "ready\n"; fread(STDIN, 1); }
function called_back() { outermost(); return 0; }

function report() {
    echo implode(" ", array_reverse(array_column(debug_backtrace(), "line"))), "\n";
}

function long_function($action) {
    $i = 0;
    // FILLER
    report() or $action();
}

class Cart {
    public function größe() { outermost(); }
}

function in_child() { outermost(); exit(0); }
function in_fiber() { outermost(); }
function inner_generator() { yield; yield outermost(); }
function outer_generator() { yield from inner_generator(); }

function split() { echo "ready\n"; fgets(STDIN); outermost(0.5); }
function short() { outermost(0.04); }
function deep() { descend(200); }
function too_deep() { descend(1500); }
function sleeper() { wait_for_input(); }
function methods() { (new Cart())->größe(); }
function forks() { pcntl_waitpid(pcntl_fork() ?: in_child(), $status); }
function generators() { foreach (outer_generator() as $value); }
function fibers() { (new Fiber("in_fiber"))->start(); }
function callback() { $pair = [1, 2]; usort($pair, "called_back"); }

function foreign_callback() {
    $libc = FFI::cdef("void qsort(void *, size_t, size_t, int (*)(void *, void *));");
    $libc->qsort($libc->new("int[2]"), 2, 4, "called_back");
}

function lines() {
    foreach (["outermost", "wait_for_input"] as $action) {
        long_function(
            $action,
        );
    }
}

($argv[1] ?? $_SERVER["CASE"])();
