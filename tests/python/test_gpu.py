"""What every GPU must do beyond the conformance suite, which sees neither foreign memory nor the pool."""

import numpy
import pytest
from dlpack_support import tensor_in

import ndfuse as np
from ndfuse import interop, pool
from support import LARGE, assert_same, fallbacks, sample


@pytest.fixture(autouse=True, params=["opencl0:0", *(name for name in np.devices() if name == "cuda0")])
def device(request):
    with np.use(request.param):
        yield request.param


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_hypot_over_the_whole_range(dtype):
    limits = numpy.finfo(dtype)
    powers = numpy.arange(limits.minexp - limits.nmant, limits.maxexp, limits.maxexp // 32)
    edges = [0, limits.smallest_subnormal, limits.tiny, -limits.max, numpy.inf, numpy.nan]
    sides = numpy.array([*edges, *numpy.ldexp(1.3, powers)], dtype)
    with numpy.errstate(all="ignore"), fallbacks(0):
        ours, want = np.array(sides), numpy.hypot(sides[:, None], sides)
        got = numpy.asarray(np.hypot(ours[:, None], ours))
    assert got.size > LARGE and got[3, 1] == limits.max
    numpy.testing.assert_allclose(got, want, rtol=2 * limits.eps, atol=limits.smallest_subnormal)


@pytest.mark.parametrize(("dtype", "step"), [("u1", 1), ("i2", -2), ("f2", 1)])
def test_adding_to_narrow_elements_of_foreign_memory(dtype, step, device):
    whole, want = np.zeros(LARGE + 9, dtype), numpy.zeros(LARGE + 9, dtype)
    lent, indices = interop.to_pointer(whole[1:-2][::step]), numpy.arange(2 * LARGE) % 7 - 3
    place = {"strides": lent.strides, "offset": lent.offset, "device": device}
    foreign = interop.from_pointer(lent.pointer, lent.shape, dtype, owner=lent, **place)
    with fallbacks(0):
        np.add.at(foreign, np.array(indices), np.ones(len(indices), dtype))
    numpy.add.at(want[1:-2][::step], indices, 1)
    assert_same(whole, want)


def test_a_capsule_is_on_the_device_that_was_announced():
    ours = np.arange(LARGE) * 2
    announced, capsule = ours.__dlpack_device__(), ours.__dlpack__(max_version=(1, 0))
    assert tuple(tensor_in(capsule).device) == announced != (1, 0)
    assert numpy.from_dlpack(ours, device="cpu")[-1] == 2 * (LARGE - 1)


def test_batches_that_repeat_get_their_own_scalars_and_windows():
    """On CUDA they are one graph, whose parameters are set while its earlier runs may still be queued."""
    ours, theirs = np.array(sample(LARGE, "i8")), sample(LARGE, "i8")
    for x in ours, theirs:
        for batch in range(8):
            for step in range(4):
                window = x[50 * batch + step :]
                window[...] = window * 3 + (batch + step)
            x[-1].item()
    assert_same(ours, theirs)


def test_scratch_memory_is_idle_in_the_pool_after_use():
    values = sample(4 * LARGE)
    ours = np.array(values) * 1
    np.flush()
    pool.free_all_blocks()
    ordered = np.sort(ours)
    np.flush()
    assert pool.total_bytes() >= pool.used_bytes() + values.nbytes
    pool.free_all_blocks()
    assert pool.total_bytes() == pool.used_bytes()
    assert_same(ordered, numpy.sort(values))
