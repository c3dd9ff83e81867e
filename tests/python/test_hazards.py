"""Programs that delaying or fusing could get wrong, at lengths on both sides of the vector, tile and task sizes."""

import sys

import numpy
import pytest

import ndfuse
from support import run_python

PROGRAMS = []


def hazard(program):
    PROGRAMS.append(program)
    return program


@hazard
def shifts_of_every_reach(np, make, n):
    a = make(n)
    for reach in (1, 5, n // 9 + 1, n // 2):
        a[reach:] -= 0.5 * a[:-reach]
        a[:-reach] = a[reach:]
    return [a]


@hazard
def stencils_in_place_in_any_order_of_axes(np, make, n):
    side = int(n ** (1 / 3)) + 3
    grids = [make(3 * side, side, side + 1), make(side, side, 3 * side).T, make(3 * side, side, side)[::-1]]
    for g in grids:
        g[1:-1, 1:-1, 1:-1] += g[2:, :-2, 1:-1] - g[:-2, 1:-1, 2:]
        g[:, :, 1:] = g[:, :, :-1] * 2
    return grids


@hazard
def an_array_and_its_mirror(np, make, n):
    a, square = make(n), make(int(n**0.5), int(n**0.5))
    a += 2 * a[::-1]
    square[...] = square.T - square[::-1]
    return a, square


@hazard
def a_swap_through_a_temporary(np, make, n):
    a, b = make(n), make(n)
    held = a.copy()
    a[...] = b
    b[...] = held
    a[::2], b[::2] = b[::2].copy(), a[::2].copy()
    return a, b


@hazard
def a_recipe_outlives_its_input(np, make, n):
    a = make(n)
    doubled = a * 2
    greatest = doubled.max()
    a[n // 2] = 99
    tripled = a * 3
    least = tripled.min()
    a -= 1
    return doubled, greatest, tripled, least


@hazard
def a_row_statistic_feeds_its_neighbour(np, make, n):
    table = make(n // 4 + 17, 4)
    peak = table.max(axis=1, keepdims=True)
    table[1:] -= peak[:-1]
    table -= table.min(axis=1, keepdims=True)[::-1]
    return table, (table - table[:, :1]).argmax(axis=1)


@hazard
def a_dead_array_written_in_parts(np, make, n):
    a, scratch = make(n), np.zeros(2 * n)
    scratch[::2] = a
    scratch[1::2] += a * 3
    total = scratch[:n] + scratch[n:]
    del scratch
    return [total]


@hazard
def parts_of_complex_numbers(np, make, n):
    z = make(n) + np.zeros(n, dtype=complex)
    z.imag[...] = z.real * 2
    before = z + 1
    z.real[1:] -= z.imag[:-1]
    return z, before


@hazard
def ties_and_nan_across_tasks(np, make, n):
    a = np.floor(make(n) / 4)
    first = a.argmax(), a.argmin(), a[::-1].argmax()
    a[-1] = a[2 * n // 3] = np.nan
    return *first, a.argmin(), a.max()


@hazard
def more_arrays_and_operations_than_a_kernel_takes(np, make, n):
    terms = [make(min(n, 5000)) for _ in range(70)]
    scaled = [term * k for k, term in enumerate(terms)]
    total = 0
    for _ in range(3):
        for term in reversed(scaled):
            total = total * 0.5 + term
    return total, scaled[40]


@pytest.mark.parametrize("n", [11, 1023, 2051, 16_385, 250_003])
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_bits_are_numpys(program, n):
    def run(np):
        rng = numpy.random.default_rng(n)
        return program(np, lambda *shape: np.array(rng.uniform(-8, 8, shape)), n)

    fallbacks = ndfuse.stats()["fallbacks"]
    for got, want in zip(run(ndfuse), run(numpy), strict=True):
        numpy.testing.assert_array_equal(numpy.asarray(got), want, strict=True)
    assert ndfuse.stats()["fallbacks"] == fallbacks


def test_results_too_large_for_the_caches():
    def run(np):
        a = np.array(numpy.random.default_rng(0).uniform(-8, 8, (2101, 2003)))
        framed, narrow = np.full((2103, 2006), 7.0), a.reshape(-1)[:4_200_000].reshape(-1, 8)
        framed[1:-1, 2:-1] = a * 2
        rows = np.empty_like(a)
        rows[...] = a[:, :1]
        return framed, rows, a[::-1].copy(), a - a.max(axis=1, keepdims=True), narrow + narrow[0], framed[2:] + 1

    for got, want in zip(run(ndfuse), run(numpy), strict=True):
        numpy.testing.assert_array_equal(numpy.asarray(got), want, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 63), (1, 300_001), (3, 100_003), (7, 70), (701, 603), (50_001, 5), (5, 130, 67)])
def test_products_with_a_vector_in_every_layout(shape, dtype):
    # Small whole numbers add up exactly in any order.
    rng = numpy.random.default_rng(0)
    arrays = [rng.integers(-3, 4, shape).astype(dtype) for shape in (shape, 2 * shape[-1], 2 * shape[-2])]

    def run(np):
        matrix, right, left = map(np.array, arrays)
        for m in (matrix, np.asfortranarray(matrix), matrix[..., ::-1, :], matrix[..., ::-1]):
            yield from (m @ right[: shape[-1]], m @ right[::-2], left[: shape[-2]] @ m, left[::-2] @ m)

    for got, want in zip(run(ndfuse), run(numpy), strict=True):
        numpy.testing.assert_array_equal(numpy.asarray(got), want, strict=True)


def run_apart(script, **settings):
    child = run_python(script, **settings)
    assert child.returncode == 0, child.stderr
    return child.stdout


def test_neither_threads_nor_tier_change_a_sum_or_a_product():
    script = """
import hashlib, numpy, ndfuse as np
a = np.array(numpy.random.default_rng(0).normal(size=(700, 900)))
results = (a * a + a).sum(), (a * 3 - 1).sum(axis=0), np.exp(a - 1).mean(axis=1), a @ a.T, a.astype("f4").std()
results += a @ a[0], a[:, 0] @ a, a.ravel() @ a.ravel()
print(hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest())
"""
    settings = [("1", "off"), ("2", "always"), ("5", "auto")]
    digests = {run_apart(script, NDFUSE_THREADS=threads, NDFUSE_MACHINE_CODE=tier) for threads, tier in settings}
    assert len(digests) == 1


def test_a_forked_child_has_its_own_threads_and_the_pending_work():
    script = """
import os, ndfuse as np
a = np.ones(3_000_000)
assert (a * 2).sum() == 6e6
a += 1
if (child := os.fork()) == 0:
    os._exit(int((a * 2).sum() != 12e6))
print(os.waitpid(child, 0)[1], a.sum())
"""
    assert run_apart(script, NDFUSE_THREADS="3") == "0 6000000.0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space as Linux does")
def test_an_allocation_that_fails_late_names_its_line_and_spares_other_arrays():
    script = """import resource, ndfuse as np
x = np.arange(40_000.0)
pending = x + 1
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
table = x[:, None] * x
try:
    table[0, 0]
except MemoryError as error:
    print(error)
print(pending[5], x[5])
"""
    message, values = run_apart(script).splitlines()
    assert message.startswith("Unable to allocate 11.92 GiB for an array with shape (40000,40000)")
    assert message.endswith("<string>:5)")
    assert values == "6.0 5.0"
