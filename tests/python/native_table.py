"""Prints docs/native.md, by calling each function that ndfuse implements on each device and watching the counters.

It must run in a new process, with NDFUSE_EAGER_BELOW=0, so that nothing is run on the host for being small.
"""

import re
import warnings
from collections import defaultdict

import numpy

import ndfuse
from ndfuse import _functions, _native, _random

DEVICES = ["cpu", "ndarray", "opencl0:0"]
HEADER = """\
# What is native

<!-- Written by `NDFUSE_EAGER_BELOW=0 python tests/python/native_table.py > docs/native.md`. -->

A native call is recorded, so it fuses with its neighbours or at least stays on the device. That holds for bool, the
eight integers, float16, float32, float64, complex64 and complex128. Unusual arguments, and whatever is not listed here,
[fall back to NumPy](compatibility.md#the-fallback).

*NumPy's* means that NumPy's own routine is called with no copy, because it is the faster on the host or, for
[random numbers](random.md), so that a run can be replayed. `stats()` counts those under `library_calls`. *Not complex*
means that complex operands go to the host, and *no* that the call falls back.
The last column is measured on OpenCL, whose kernels CUDA shares. `cpu` has
[faster forms](python.md#native-calls-and-fallbacks) of some further calls for large arrays.

| Kind | Calls | `cpu` | `ndarray` | OpenCL, CUDA |
|---|---|---|---|---|"""

# Each function is called with the first of these that NumPy accepts and ndfuse keeps.
ARGUMENTS = """
    v | m | v, v | m, m | m, v | v, m | i | i, i | v, i | v, 2 | m, 0 | m, 0, 1 | [m, m] | 3 | 3, 4 | v, 1, 2 | m, (-1,)
    v, (2, n) | v, 'f4' | v, i, 0 | v, i, v | v, i, v, 0 | k, v | k, v, v | v, k, v | [k], [v] | 0, 1, 5 | (3,)
    v[:3], v[:3] | 'ij,jk', m, m | m[None], 1 | lambda x: x, (3,) | [v, v] | m, 2 | v, (2,), (8,) | m, m, 2 | v, 0.5
"""
STATEMENTS = {
    "indexing": ["m[1:, ::2]", "m[1:] = 0", "m[i]", "m[i, i]", "m[i, 1:] = 0", "v[k]", "v[k] = 0", "v[k] *= v[k]"],
    "ufunc protocol": [
        *("np.add.reduce(m)", "np.add.accumulate(m)", "np.add.outer(v, v)", "np.add.at(v, i, 1)"),
        *("np.add(v, 1, out=v, where=k)", "np.add(v, 1, dtype='i8', casting='unsafe')"),
    ],
    "grids": ["np.mgrid[:3, :4]", "np.ogrid[:3, :4]"],
}
ARRAY_METHODS = """
    all any argmax argmin argsort astype clip compress conj copy cumprod cumsum diagonal dot fill flatten max mean min
    nonzero prod put ravel repeat reshape round searchsorted sort squeeze std sum swapaxes take trace transpose var
"""


def operands(np, n, dtype):
    v = numpy.linspace(1, 2, n * n).astype(dtype)
    arrays = {"v": v, "m": numpy.diag(v[:n]), "i": numpy.arange(n * n) % n, "k": numpy.arange(n * n) % 2 == 0}
    if n < 10:
        arrays |= {name: arrays[name][:n] for name in "vik"}
    return {"np": np, "n": n, **{name: np.array(array) for name, array in arrays.items()}}


def counted(statement, n=6, dtype="f8"):
    """Return how a statement ran, or None if NumPy refuses it."""
    try:
        exec(statement, operands(numpy, n, dtype))
    except Exception:
        return None
    names = operands(ndfuse, n, dtype)
    before = ndfuse.stats()
    exec(f"result = {statement}" if statement.startswith("np.") else statement, names)
    # `median(3)` neither takes an array nor makes one, and so shows nothing.
    if not re.search(r"\b[vmik]\b", statement) and isinstance(names["result"], numpy.generic):
        return None
    rose = {key for key, count in ndfuse.stats().items() if count != before[key]}
    return "no" if "fallbacks" in rose else "NumPy's" if "library_calls" in rose else "yes"


def cell(statements, is_ufunc):
    for statement in statements:
        how = counted(statement)
        if how == "NumPy's" and any(counted(each, 300) == "yes" for each in statements[:3]):
            return "yes; NumPy's if small"
        if how == "yes" and is_ufunc and counted(statement, dtype="c16") == "no":
            return "yes; not complex"
        if how in ("yes", "NumPy's"):
            return how
    return "no"


def calls():
    """Yield the kind, the name, and some statements that may call it."""
    arguments = [each.strip() for line in ARGUMENTS.strip().splitlines() for each in line.split("|")]
    implemented = set(_native.functions) - {getattr(numpy, name) for name in _functions._CONVERSIONS.split()}
    for path in ("", "linalg.", "fft.", "lib.stride_tricks."):
        for name, target in sorted(vars(eval(f"numpy.{path}".rstrip("."))).items()):
            if callable(target) and not name.startswith("_") and target in implemented:
                kind = path.rstrip(".") or ("ufuncs" if isinstance(target, numpy.ufunc) else "functions")
                yield kind, name, [f"np.{path}{name}({each})" for each in arguments]
    for name in ARRAY_METHODS.split():
        yield "array methods", name, [f"np.ndarray.{name}({each})" for each in arguments]
    for kind, statements in STATEMENTS.items():
        yield from ((kind, statement.removeprefix("np."), [statement]) for statement in statements)
    for name in sorted({name.rpartition(".")[2] for name in _random.NATIVE}):
        sizes = [*(f"{each}size=5000" for each in ("", "2, ", "2, 3, ", "2, 0.5, ")), "5000"]
        owners = ["default_rng().", ""]
        yield "random, unless seeded", name, [f"np.random.{o}{name}({each})" for o in owners for each in sizes]


def main():
    warnings.simplefilter("ignore")
    rows = defaultdict(lambda: defaultdict(list))
    for kind, name, statements in list(calls()):
        cells = []
        for device in DEVICES:
            with ndfuse.use(device):
                cells.append(cell(statements, kind == "ufuncs"))
        if set(cells) != {"no"}:
            rows[kind][" | ".join(cells)].append(f"`{name}`")
    print(HEADER)
    for kind, by_cells in rows.items():
        for cells, names in sorted(by_cells.items(), key=lambda row: -len(row[1])):
            print(f"| {kind} | {', '.join(names)} | {cells} |")


if __name__ == "__main__":
    main()
