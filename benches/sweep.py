"""Times every native call, and some fallbacks, over dtypes, layouts and sizes, on NumPy and on ndfuse in turn.

It prints the cases that run under a given share of NumPy's speed, and how many there were in all.
"""

import argparse
import itertools
import math
import re
import statistics
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy

import ndfuse
from ndfuse import _functions, _native

# A function is timed with the first of these that NumPy accepts. `v` is a vector, `m` a square matrix, `t` a table with
# four columns, `i` positions in `v`, `j` positions along `m`, and `k` a mask for `v`.
ARGUMENTS = "v; v, w; m; m, m; v, 2; v, i; [v, w]; k, v; k, v, w; v, 1, 2; v, i, 0; v, i, w; v, k, w; m, 0, 1; n; m, v"
STATEMENTS = """
    m.sum(0); m.sum(1); t.sum(0); t.sum(1); m.max(0); m.max(1); t.max(1); m.argmax(0); m.argmax(1); t.argmax(0)
    t.argmin(1); m.cumsum(0); m.cumsum(1); m.mean(1); m.std(0); m.T.copy(); m + m.T; m * m[0]; t * t[0]; t * t[:, :1]
    v[i]; v[k]; m[j]; m[:, j]; m[j, j]; w[i] = v; w[k] = 0; w[1:] = v[:-1]; v.astype('f4'); v.astype('i4'); v ** 3
    m @ m; m @ m.T; m @ m[0]; m[0] @ m; t.T @ t; np.zeros(n); np.add.at(w, i, v); np.add(v, w, where=k, out=w)
    np.sort(m); np.sort(m, 0); np.linalg.solve(m, m[0]); np.random.rand(n); np.random.randn(n); np.fft.fft2(m)
    np.median(v); np.percentile(v, 90); np.partition(v, n // 2); np.unique(i); np.isin(i, j); np.interp(v, edges, edges)
    np.convolve(v, edges); np.digitize(v, edges); np.cov(t.T); np.corrcoef(t.T); np.histogram2d(v, w)
    np.add.reduceat(v, j); np.maximum.at(w, i, v); np.polyfit(v, w, 2); np.linalg.lstsq(t, t[:, 0])
"""
# Their results grow faster than their operands, or their arguments are shapes.
LEFT_OUT = {"outer", "kron", "diag", "meshgrid", "eye", "identity", "tri", "indices", "polyval", "unstack", "einsum"}
ROUND_SECONDS = 2e-4


def operands(np: Any, size: int, dtype: str, has_gaps: bool) -> dict[str, Any]:
    rng, side = numpy.random.default_rng(0), math.isqrt(size)

    def filled(*shape: int) -> Any:
        values = rng.uniform(0.1, 0.9, (*shape[:-1], shape[-1] * (1 + has_gaps)))
        scaled = {"b": values > 0.5, "i": values * 100, "u": values * 100, "c": values * (1 + 0.5j)}
        return np.array(scaled.get(numpy.dtype(dtype).kind, values).astype(dtype))[..., :: 1 + has_gaps]

    keys = {"i": rng.integers(0, size, size), "j": numpy.sort(rng.integers(0, side, side)), "k": rng.random(size) < 0.5}
    arrays = {"v": filled(size), "w": filled(size), "m": filled(side, side), "t": filled(max(size // 4, 1), 4)}
    edges = np.linspace(0, 1, 16)
    arrays |= {name: np.array(key) for name, key in keys.items()}
    return {"np": np, "flush": ndfuse.flush, "n": size, "edges": edges, **arrays}


def is_accepted(statement: str, names: dict[str, Any]) -> bool:
    try:
        exec(statement, names)
    except Exception:
        return False
    return True


def statements() -> Iterator[str]:
    native = set(_native.functions) - {getattr(numpy, name) for name in _functions._CONVERSIONS.split()}
    seen = set()
    for path in "", "linalg.", "fft.":
        for name, target in sorted(vars(eval(f"numpy.{path}".rstrip("."))).items()):
            if callable(target) and target in native and target not in seen and name not in LEFT_OUT:
                seen.add(target)
                calls = (f"np.{path}{name}({each})" for each in ARGUMENTS.split("; "))
                cases = itertools.product(calls, ("f8", "i8"))
                accepted = (call for call, dtype in cases if is_accepted(call, operands(numpy, 9, dtype, False)))
                yield from itertools.islice(accepted, 1)
    yield from re.split(r"; |\n +", STATEMENTS.strip())


def timer(statement: str, names: dict[str, Any], finish: str) -> Any:
    exec(f"def calls(count):\n for _ in range(count): result = {statement}; {finish}", names)

    def seconds(count: int) -> float:
        start = time.perf_counter()
        names["calls"](count)
        return (time.perf_counter() - start) / count

    return seconds


def measure(statement: str, engines: list[dict[str, Any]], rounds: int) -> tuple[float, float]:
    # A result that may be pending is computed before the next call. Both engines pay for asking.
    finish = "flush()" if engines[0]["n"] >= ndfuse.configure()["eager_below"] else ""
    timers = [timer(statement, names, finish) for names in engines]
    count = math.ceil(ROUND_SECONDS / min(seconds(1) for seconds in timers))
    times = [[seconds(count) for seconds in timers] for _ in range(rounds)]
    theirs, ours = map(min, zip(*times, strict=True))
    return theirs, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the statements in which this expression is found")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 64, 1000, 10_000, 250_000])
    parser.add_argument("--dtypes", nargs="+", default=["f8", "f4", "f2", "c16", "i8", "i4", "u1", "?"])
    parser.add_argument("--dense", action="store_true", help="leave out the arrays that take every other element")
    parser.add_argument("--under", type=float, default=0.9, help="print what runs under this share of NumPy's speed")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ndfuse.configure(compile_loops="off")
    listed, ratios = [statement for statement in statements() if re.search(options.pattern, statement)], []
    print("| Statement | dtype | Elements | Gaps | NumPy, µs | ndfuse, µs | over NumPy |")
    print("|---|---|---:|---|---:|---:|---:|")
    for size, dtype, has_gaps in itertools.product(options.sizes, options.dtypes, [False, True][: 2 - options.dense]):
        engines = [operands(np, size, dtype, has_gaps) for np in (numpy, ndfuse)]
        for statement in listed:
            # A statement may write to these, or take them as its output.
            fresh = [names | {name: names[name].copy() for name in "vwm" if not has_gaps} for names in engines]
            if not is_accepted(statement, fresh[0]):
                continue
            theirs, ours = measure(statement, fresh, options.rounds)
            if theirs / ours < options.under:
                theirs, ours = measure(statement, fresh, 2 * options.rounds)
            ratios.append(theirs / ours)
            if ratios[-1] < options.under:
                cells = f"`{statement}`", dtype, size, "yes" * has_gaps, f"{theirs * 1e6:.2f}", f"{ours * 1e6:.2f}"
                print("|", *(f"{cell} |" for cell in cells), f"{ratios[-1]:.2f}x |", flush=True)
    slow, mean = sum(ratio < options.under for ratio in ratios), statistics.geometric_mean(ratios)
    print(f"\n{slow} of {len(ratios)} cases are under {options.under}x. The geometric mean is {mean:.2f}x.")


if __name__ == "__main__":
    main()
