"""Measures how long Ctrl-C waits in long work on one thread, in CPU time, and fails if that is above a second."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import ndfuse as np

MOST_SECONDS = 1.0
# The signal comes this far into the work.
DELAYS = (0.05, 0.2, 0.45)


def wait_for_answer(work: Callable[[], object], delay: float) -> float:
    pressed = time.process_time() + delay

    def press() -> None:
        while time.process_time() < pressed:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press).start()
    try:
        while True:
            work()
    except KeyboardInterrupt:
        return time.process_time() - pressed


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    np.configure(threads=1)
    x, square, integers = np.arange(300_000.0), np.ones((8000, 8000)), np.ones((4000, 4000), int)

    def in_place() -> None:
        a = np.cumsum(np.ones(20_000_000))
        for _ in range(1000):
            np.sin(a, out=a)
        a[0]

    def stencil() -> None:
        a = np.ones((3000, 3000))
        while True:
            a[1:-1] = (a[:-2] + a[2:]) / 2

    works: dict[str, Callable[[], object]] = {
        "a broadcast sum of 9e10 sines": lambda: np.sin(x[:, None] - x).sum(),
        "a float64 product of side 8,000": lambda: (square @ square)[0, 0],
        "an int64 product of side 4,000": lambda: (integers @ integers)[0, 0],
        "1,000 sines in place on 2e7 elements": in_place,
        "an endless stencil of side 3,000": stencil,
    }
    np.flush()
    longest = 0.0
    for name, work in works.items():
        seconds = max(wait_for_answer(work, delay) for delay in DELAYS)
        print(f"{name:40} {seconds:6.3f} s", flush=True)
        longest = max(longest, seconds)
    sys.exit(longest > MOST_SECONDS)


if __name__ == "__main__":
    main()
