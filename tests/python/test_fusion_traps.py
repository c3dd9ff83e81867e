"""The kinds of program that have given wrong answers in other libraries that fuse or defer array operations."""

import gc
import weakref

import numpy
import pytest

import ndfuse
from support import agree, fails, sample, works

# The output is also an input, as in reports against CuPy, numexpr and tinygrad.
ALIASES = [
    "a += a.T; a",
    "a[...] = a.T * 2 + a; a",
    "t = a.T + 1; a[...] = b; a += t; a",
    "a[...] = a[::-1, ::-1] + 1; a",
    "a[::-1] += 2 * a[::-1]; a",
    "a[1:] = a[:-1] * 2; a[:-1] = a[1:] + 1; a",
    "a -= a[3]; a",
    "a -= a[:, 3:4]; a",
    "a *= a[2, 2, ...]; a",
    "a += a.max(axis=0); a",
    "a -= a.sum(axis=1, keepdims=True); a",
    "a[0] = a.sum(axis=0); a[:, 0] = a.sum(axis=1); a",
    "np.sum(a, axis=0, out=a[1]); a",
    "np.max(a, axis=0, out=a[:, 1]); a",
    "np.cumsum(a[::-1], axis=0, out=a); a",
    "np.matmul(a, a, out=a); a",
    "a @= a.T; a",
    "np.subtract(a * 100 + a, b, out=b); b",
    "np.add(a[:-1], a[1:], out=a[1:], where=a[:-1] > 0); a",
    "np.clip(a, a.T - 1, a.T + 1, out=a); a",
    "np.divmod(a, 3, out=(a.T, b)); a",
    "np.divmod(a, abs(b) + 1, out=(b, a)); a",
    "np.concatenate([a[5:], a[:5]], out=a); a",
    "np.take(a, np.arange(len(a))[::-1], axis=0, out=a); a",
    "a[...] = np.roll(a, 1, axis=1); a",
    "a[np.arange(len(a))[::-1]] = a + 0; a",
    "np.add.at(a, np.arange(len(a)) // 2, a); a",
    "m = a > 0; m ^= m[::-1]; m",
    "i = np.argsort(a[0], kind='stable'); i[...] = i[i]; i",
    "np.fill_diagonal(a, a[0] * 2); a",
    "z = a + 1j * b; z.real, z.imag = z.imag + 0, z.real + 0; z",
    "z = a + 1j * b; z *= z.real; z + 0",
    "i = a.astype('i8'); i.view('i4')[:, 1::2] = i; i + 1",
    "i = a.astype('i2'); np.add(i.view('i1')[:, : len(a)], 1, out=i); i",
    "f = a.reshape(-1); f[1:] += f[:-1]; a",
    "w = np.lib.stride_tricks.sliding_window_view(a, 3, axis=1); a[:, 1:-1] = w.sum(axis=-1); a",
]
# A deferred value must come from its inputs as they were, as in reports against tinygrad.
ORDERS = [
    "old = a * 2; a += 1; new = a * 3; new, old",
    "old = a * 2; a += 1; new = a * 3; old, new",
    "x, y = a + b, a - b; a[...] = y; b[...] = x; b, a",
    "t = a.copy(); a[...] = b; b[...] = t; a, b",
    "a[0], a[1] = a[1], a[0]; a",
    "s = a.sum(axis=0); a[...] = 0; a + s",
    "z = np.zeros_like(a); y = np.zeros_like(a); z[1] = 1; y + 0, z",
    "x, y = a + 1, a + 1; x *= 2; y, x",
    "x = np.ones_like(a); y = x * 2; x[::2] = 5; y + x",
    "x = a * 1; x += 1; a, x",
    "x = +a; y = a.astype(a.dtype); a[...] = 7; x, y",
    "v = (a + 1)[2:]; v[0] = 9; v.base",
    "x = a[a > 0]; a[...] = -a; x",
    "i = np.arange(len(a)); x = a[i]; i[...] = 0; x",
    "k = np.array(2.0); x = a * k; k[...] = 3; x, a * k",
    "k = numpy.arange(len(a)); x = a * k; k[...] = 3; x",
]
# Kernels that differ only in wiring, constants or strides, as in reports against ArrayFire and MLX.
KEYS = [
    "f = lambda pick: (lambda d, e: d * e - (d, e)[pick])(a + b, a - 2); numpy.array(f(0)).tolist(), f(1)",
    "f = lambda x, y: numpy.array(x * 2 - y).tolist(); f(a, a), f(a, b), f(b, b), f(a, a.T), f(a, a[0]), f(a, a[:1].T)",
    "f = lambda x, y: numpy.array((a + x) * (a - y)).tolist(); f(1, 1), f(1, 2), f(2, 2), f(True, 1.0)",
    "f = lambda zero: numpy.signbit(numpy.array(abs(a) * zero + zero)).tolist(); f(0.0), f(-0.0), f(0)",
    "[numpy.array((abs(a) + 1) ** power * 64).round().tolist() for power in (2, 3, -1, 1, 0)]",
    "[numpy.array((a * 2).sum(axis=axis)).tolist() for axis in (0, 1, None, 0)]",
    "[(np.add(a[i : i + 4], 1, out=a[4:8]), float(a.sum()))[1] for i in (4, 0, 3, 5, 8, 4)]",
    "[(np.copyto(x[1:], y[:-1] * 2), float(x.sum()))[1] for x, y in ((a, b), (a, a), (b, a), (b, b))]",
    "[0.1 * np.zeros_like(a), 0.1 * np.zeros_like(a), np.full_like(a, np.inf) - a]",
]
# A view of a value that has not been computed, as in reports against ArrayFire, MLX and numexpr.
VIEWS = [
    "c = np.arange(len(a)) - 2.0; x, y = np.tile(c, (len(a), 1)), np.tile(c[:, None], (1, len(a))); x * x + y * y",
    "x, y = np.meshgrid(a[0] + 1, a[0] + 1); x * x - y",
    "t = a + 1; t.reshape(-1)[::-1] * t.T.reshape(-1)",
    "t = a * 2; t[::-1] * 3 + t.T",
    "t = np.arange(a.size).reshape(a.shape); t.T[1:] - t[:-1]",
    "t = a[None] + 1; t[0] * b, t[:, None] * b",
    "np.broadcast_to(a[0, :1] + 1, a.shape).sum(), (np.broadcast_to(a[0] * 2, a.shape) + 0).sum(axis=0)",
    "np.where(a[::-1] > 1, a[::-1], 0.0), (a[::-1] * 2).sum()",
    "z = np.zeros_like(a); z[::-1] += 2 * a[::-1]; z",
    "a.reshape(len(a), -1, 2)[::-1, :, 0] - 0.25",
    "abs(a).astype('u2').astype('i4').astype('f4') @ b.astype('i1').astype('i4').astype('f4')",
    "(a * 40).astype('i4').astype('u1').astype('f4'), (a / 3).astype('f2').astype('f8')",
    "(a * 40).astype('i2').astype('i1').sum()",
    "(a[:0] + 1).sum(axis=0) + a[0], (a[:1] + b[:1]).max(axis=0) * a",
]


def whole_numbers(side):
    return {name: sample((side, side), "i8", seed).astype("f8") for seed, name in enumerate("ab")}


# With the default threshold, the first runs at once and the second is fused.
@pytest.mark.parametrize("side", [12, 72])
@pytest.mark.parametrize("sources", [ALIASES, ORDERS, KEYS, VIEWS], ids=["aliases", "orders", "keys", "views"])
def test_agrees_with_numpy(sources, side):
    for source in sources:
        works(source, native=None, **whole_numbers(side))


@pytest.mark.parametrize("side", [12, 72])
def test_a_mask_is_read_before_the_array_that_it_overlaps_is_written(side):
    # NumPy's own answer depends on the order of its loop.
    before = sample((side, side)) > 0
    m = ndfuse.array(before)
    m[m.T] = False
    assert m.tolist() == (before & ~before.T).tolist()


@pytest.mark.parametrize("length", [12, 5000])
def test_a_vector_is_read_before_it_is_spread_over_itself(length):
    # NumPy overwrites some elements before it has read them.
    a = ndfuse.arange(2 * length)
    a[::2] = a[:length]
    assert a[::2].tolist() == list(range(length))


def test_a_broadcast_view_cannot_be_updated():
    fails("v = np.broadcast_to(a[0, :1], (1, 9000)); v += 1; v", ValueError, **whole_numbers(2))


def test_a_loop_that_never_reads_outgrows_no_kernel():
    source = "x, y = a * 0, b * 0; [(x.__iadd__(a[k % 72] + b.sum(axis=1)), y.__iadd__(x)) for k in range(600)]; y"
    assert not isinstance(agree(source, **whole_numbers(72)), Exception)


def test_no_cache_keeps_an_output_alive():
    memory = numpy.zeros(9000)
    alive, out, x = weakref.ref(memory), ndfuse.asarray(memory), ndfuse.arange(9000.0)
    for turn in range(3):
        ndfuse.add(x * 2, turn, out=out)
    assert memory[-1] == 18000
    del memory, out
    gc.collect()
    assert alive() is None
