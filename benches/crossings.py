"""What crossings cost and gain, as ratios of runs that take turns. It fails if a target is missed.

- Python that uses no arrays, under the runner and under `python`: at most 1.1 times on average, and 1.25 at worst.
- The start of a script of 5,000 lines that imports NumPy: at most 50 ms more.
- A stencil on arrays that a library has too, against ndfuse's own: at most 1.2 times.
"""

import argparse
import dataclasses
import heapq
import io
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

MOST_MEAN, MOST_WORST, MOST_START_SECONDS, MOST_HELD = 1.1, 1.25, 0.05, 1.2
WORDS = [f"{'abcdefgh'[k % 8]}word{k * 7919 % 5003}" for k in range(200_000)]


def dictionaries() -> object:
    counts: dict[str, int] = {}
    groups = defaultdict(list)
    for word in WORDS * 3:
        counts[word] = counts.get(word, 0) + 1
        groups[word[0]].append(word)
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[0]


def strings() -> object:
    lines = []
    for number, word in enumerate(WORDS):
        line = f"{number:06d} {word.upper()} {word[::-1]}"
        if line.endswith("a") or "12" in line:
            line = line.replace("WORD", "w").strip()
        lines.append(",".join(line.split()))
    return Counter(re.findall(r"\d\d,", "\n".join(lines))).most_common(1)


@dataclasses.dataclass
class Particle:
    x: float
    v: float

    def step(self, dt: float) -> None:
        self.v -= self.x * dt
        self.x += self.v * dt

    def energy(self) -> float:
        return 0.5 * (self.x * self.x + self.v * self.v)


def objects() -> object:
    particles = [Particle(math.sin(k), 0.0) for k in range(1000)]
    for _ in range(600):
        for particle in particles:
            particle.step(0.01)
    return sum(particle.energy() for particle in particles)


def heap() -> object:
    rng = random.Random(0)
    edges = {node: [(rng.randrange(30_000), rng.random()) for _ in range(4)] for node in range(30_000)}
    distances, queue = {0: 0.0}, [(0.0, 0)]
    while queue:
        distance, node = heapq.heappop(queue)
        if distance > distances[node]:
            continue
        for other, weight in edges[node]:
            if distance + weight < distances.get(other, math.inf):
                distances[other] = distance + weight
                heapq.heappush(queue, (distance + weight, other))
    return len(distances)


def fibonacci(n: int) -> int:
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


def calls() -> object:
    return fibonacci(29)


def arithmetic() -> object:
    total = 0
    for start in range(1, 12_000):
        n = start
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            total += 1
    return total


def lists() -> object:
    a, b = WORDS[5] * 60, WORDS[11] * 60
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                table[i][j] = table[i - 1][j - 1] + 1
            else:
                table[i][j] = max(table[i - 1][j], table[i][j - 1])
    return table[-1][-1]


def generators() -> object:
    def windows(items: list[str]) -> Iterator[tuple[str, ...]]:
        window: deque[str] = deque(maxlen=3)
        for item in items:
            window.append(item)
            yield tuple(window)

    return sum(len(window[0]) for window in windows(WORDS * 3) if window[-1] > "c")


def stencil(u: Any) -> object:
    u[...] = 0
    u[100:200, 100:200] = 1
    for _ in range(100):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return float(u.sum())


def own() -> object:
    return stencil(np.zeros((700, 700)))


def loaded() -> object:
    file = io.BytesIO()
    np.savez(file, u=np.zeros((700, 700), "u1"))
    file.seek(0)
    return stencil(np.load(file)["u"].astype(float))


def column() -> object:
    return stencil(TABLE["u"].array.to_numpy().reshape(700, 700))


def plotted() -> object:
    u = np.zeros((700, 700))
    kept = np.ma.masked_array(u)
    return stencil(u), kept.shape


def field() -> object:
    return stencil(np.zeros((700, 700), [("u", "f8"), ("v", "f8")])["u"])


PLAIN: list[Callable[[], object]] = [dictionaries, strings, objects, heap, calls, arithmetic, lists, generators]
HELD: list[Callable[[], object]] = [own, loaded, column, plotted, field]
TABLE: Any = None


def child(with_arrays: bool) -> None:
    global TABLE
    if with_arrays:
        import pandas

        TABLE = pandas.DataFrame({"u": np.zeros(700 * 700)})
    # An array exists, as it does in a real program.
    np.ones(10_000).sum()
    times = {}
    for case in HELD * 3 if with_arrays else PLAIN:
        start = time.process_time()
        case()
        times[case.__name__] = min(time.process_time() - start, times.get(case.__name__, math.inf))
    print(json.dumps(times))


def best(command: list[str], rounds: int, runners: list[list[str]]) -> list[dict[str, float]]:
    """The least time of each case, under each runner."""
    environment, runs = os.environ | {"NDFUSE_THREADS": "1"}, defaultdict(list)
    for _ in range(rounds):
        for at, runner in enumerate(runners):
            runs[at].append(json.loads(subprocess.check_output([sys.executable, *runner, *command], env=environment)))
    return [{name: min(run[name] for run in times) for name in times[0]} for times in runs.values()]


def start_up(rounds: int) -> tuple[float, float]:
    """The seconds that the runner adds to a long script: at its first run, and at later ones."""
    function = (
        "def f{0}(a, table):\n    b = np.sqrt(a[1:] * {0} + table['x'])\n    if b.max() > 1:\n        b = b / 2\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "long.py")
        script.write_text("import numpy as np\n" + "".join(f"{function}    return b\n".format(k) for k in range(1000)))

        def seconds(*runner: str) -> float:
            start = time.perf_counter()
            subprocess.run([sys.executable, *runner, script], env=os.environ | {"NDFUSE_CACHE_DIR": folder}, check=True)
            return time.perf_counter() - start

        first = seconds("-m", "ndfuse")
        plain, later = map(min, zip(*((seconds(), seconds("-m", "ndfuse")) for _ in range(3 * rounds)), strict=True))
        return first - plain, later - plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--child", choices=["plain", "held"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return child(options.child == "held")

    plain, ours = best([__file__, "--child", "plain"], options.rounds, [[], ["-m", "ndfuse"]])
    ratios = {name: ours[name] / plain[name] for name in plain}
    (held,) = best([__file__, "--child", "held"], options.rounds // 2 + 1, [["-m", "ndfuse"]])
    first, later = start_up(options.rounds)
    rows = [
        *((name, ratio, MOST_WORST) for name, ratio in ratios.items()),
        ("geometric mean", statistics.geometric_mean(ratios.values()), MOST_MEAN),
        *((f"array: {name}", held[name] / held["own"], MOST_HELD) for name in list(held)[1:]),
        ("first start, s", first, MOST_START_SECONDS),
        ("later starts, s", later, MOST_START_SECONDS),
    ]
    for name, figure, most in rows:
        print(f"{name:18} {figure:6.3f}" + (f"   above {most}" if figure > most else ""))
    sys.exit(any(figure > most for _, figure, most in rows))


if __name__ == "__main__":
    main()
