"""Scripts whose stacks are known. The cases are the same in each language."""

import os
import sys
import time

ROUND = 30000


def heavy():
    for i in range(3 * ROUND):
        i = i * 3 % 7


def light():
    for i in range(ROUND):
        i = i * 3 % 7


def middle():
    heavy()
    light()


def outermost(seconds=0.15):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        middle()


def say(text):
    print(text, flush=True)


def split():
    say("ready")
    sys.stdin.readline()
    outermost(0.5)


def short():
    outermost(0.04)


def descend(depth):
    return descend(depth - 1) if depth > 1 else outermost()


def deep():
    descend(200)


def too_deep():
    sys.setrecursionlimit(5000)
    descend(1500)


def wait_for_input():
    say("ready")
    os.read(0, 1)


def sleeper():
    wait_for_input()


def called_back(left, right):
    outermost()
    return 0


def callback():
    import ctypes

    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(called_back)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), compare)


def report():
    frame, lines = sys._getframe(1), []
    while frame:
        lines.insert(0, str(frame.f_lineno))
        frame = frame.f_back
    say(" ".join(lines))


def long_function(action):
    i = 0
    # FILLER
    report() or action()
    return i


def lines():
    for action in (outermost, wait_for_input):
        long_function(
            action,
        )


class Cart:
    def __init__(self):
        outermost()

    def größe(self):
        outermost()


def methods():
    Cart().größe()


def in_thread():
    outermost()


def threads():
    import threading

    workers = [threading.Thread(target=in_thread) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def in_child():
    outermost()
    os._exit(0)


def forks():
    os.waitpid(os.fork() or in_child(), 0)


def inner_generator():
    yield
    yield outermost()


def outer_generator():
    yield from inner_generator()


def generators():
    for _ in outer_generator():
        pass


def coroutines():
    import asyncio

    async def query():
        await asyncio.sleep(0)
        outermost()

    async def handle():
        await query()

    asyncio.run(handle())


def redefined():
    """Each function is freed before the next is made, at the same address."""
    for number in range(40):
        space = {"middle": middle}
        exec(f"def made_{number}(): middle(); middle()\ndef in_{number}(): made_{number}()", space)
        space[f"in_{number}"]()
        space.clear()


globals()[sys.argv[1]]()
