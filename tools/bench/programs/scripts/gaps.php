<?php
// Spins 30 frames deep for some seconds, and prints the share of them in which it did not run.
function spin($depth, $seconds) {
    if ($depth) return spin($depth - 1, $seconds);
    $lost = 0;
    for ($last = hrtime(true), $end = $last + $seconds * 1e9; ($now = hrtime(true)) < $end; $last = $now)
        if ($now - $last > 2000) $lost += $now - $last;
    return $lost / 1e9 / $seconds;
}

echo spin(30, (float)$argv[1]), "\n";
