"""Large programs keep their values, and their counts stay in proportion. `benches/growth.py` measures them."""

import functools
import sys

import numpy
import pytest

import ndfuse as np
from support import LARGE, assert_same, run_python


@pytest.fixture
def grown():
    """A function from a counter's name to how much it has grown."""
    with np.use("cpu"):
        np.flush()
        before = np.stats()
        yield lambda name: np.stats()[name] - before[name]


def test_an_expression_of_a_thousand_inputs(grown):
    inputs = [np.arange(LARGE) + k for k in range(1000)]
    np.flush()
    kernels = grown("kernels")
    assert_same(functools.reduce(np.add, inputs), numpy.arange(LARGE) * 1000 + 499_500)
    assert grown("kernels") - kernels < 50


def test_steps_without_a_read_share_kernels_and_memory(grown):
    a = np.zeros(LARGE)
    for _ in range(50_000):
        a += 1
    assert_same(a, numpy.full(LARGE, 50_000.0))
    assert grown("kernels") < 300 and grown("allocations") == 1


def test_a_deep_chain_holds_few_arrays(grown):
    a = np.zeros(LARGE)
    for _ in range(20_000):
        a = a + 1
    assert grown("used_bytes") <= 3 * a.nbytes
    assert_same(a, numpy.full(LARGE, 20_000.0))
    assert grown("kernels") < 200


def test_many_live_arrays(grown):
    x = np.arange(LARGE, dtype="u1")
    arrays = [x + k % 256 for k in range(5000)]
    assert [a[1] for a in arrays[::-1]] == [(1 + k) % 256 for k in range(5000)][::-1]
    del x, arrays
    np.flush()
    assert grown("used_bytes") <= 0


def test_changing_shapes_need_no_new_kernels(grown):
    for size in range(LARGE, LARGE + 2000):
        assert (np.arange(size) * 2 + 1).sum() == size**2
    assert grown("compilations") < 8


@pytest.mark.skipif(sys.platform != "linux", reason="it counts pages as Linux does")
def test_zeros_take_memory_only_where_they_are_used():
    source = """
import resource, ndfuse as np
np.zeros(5000).sum()
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for turn in range(3):
    a = np.zeros(1 << 27)
    a[1000 * turn] = a[-1] = 1
    assert a[:5000].sum() + a[-5000:].sum() == 2
    del a
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
"""
    assert int(run_python(source).stdout) < 64


@pytest.mark.skipif(sys.platform != "linux", reason="it counts pages as Linux does")
@pytest.mark.parametrize(("count", "size"), [(1000, 400_000), (1000, 262_200), (2000, 200_000), (10_000, 20_000)])
def test_many_little_used_zeros_take_little_memory_and_no_spare_address_space(count, size):
    source = f"""
import resource, ndfuse as np
def taken():
    return [int(pages) * resource.getpagesize() for pages in open("/proc/self/statm").read().split()[:2]]
np.ones(1_000_000).sum()
before, arrays = taken(), []
for turn in range({count}):
    arrays.append(np.zeros({size}))
    arrays[-1][turn] = 1
    assert arrays[-1][turn : turn + 2].tolist() == [1, 0]
print(*(now - then for now, then in zip(taken(), before)))
"""
    mapped, resident = map(int, run_python(source).stdout.split())
    assert mapped < 1.05 * 8 * count * size + (100 << 20) and resident < 200 << 20


@pytest.mark.parametrize("size", [20_001, 200_001, 1_000_000])
@pytest.mark.parametrize("dirty", [slice(None), slice(100), slice(-100, None)])
def test_zeros_on_reused_memory_are_zeros(dirty, size, grown):
    for value in (0.0, 0.0, -0.0):
        a = np.full(size, value)
        assert numpy.asarray(a).tobytes() == numpy.full(size, value).tobytes()
        a[dirty] = 7
        np.flush()
        del a
