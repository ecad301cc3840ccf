"""memory_leaks.py SIZE wait: leak() keeps 50 MB in objects of SIZE, while churn() makes 1 GB."""

import sys

SIZE = int(sys.argv[1])
HEADER = sys.getsizeof(b"")
# Never the same size, or the two would be sampled as one class, and blur each other under load.
CHURNED = 4 * SIZE if SIZE > 4000 else 20 * SIZE


def leak(kept, index):
    kept[index] = b"x" * (SIZE - HEADER)


def churn():
    for _ in range(20 * SIZE // CHURNED):
        b"x" * (CHURNED - HEADER)


def wait(line):
    print(line, flush=True)
    sys.stdin.readline()


def main():
    kept = [None] * (50_000_000 // SIZE)
    wait("ready")
    for index in range(len(kept)):
        churn()
        leak(kept, index)
    wait("done")


main()
