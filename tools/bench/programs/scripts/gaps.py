"""Spins 30 frames deep for some seconds, and prints the share of them in which it did not run."""

import sys
import time


def spin(depth: int, seconds: float) -> float:
    if depth:
        return spin(depth - 1, seconds)
    last, lost = time.monotonic(), 0.0
    end = last + seconds
    while (now := time.monotonic()) < end:
        if now - last > 2e-6:
            lost += now - last
        last = now
    return lost / seconds


print(spin(30, float(sys.argv[1])))
