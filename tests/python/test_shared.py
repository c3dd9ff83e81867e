"""Arrays that several processes map."""

import dataclasses
import os
import pickle
from pathlib import Path

import numpy
import pytest
from peers import Peer

import ndfuse as np
from support import DTYPES, LARGE, assert_same, sample


def sent(handle):
    return pickle.loads(pickle.dumps(handle))


def segments():
    """What this process maps, and what has a name in the system's folder."""
    mapped = Path("/proc/self/maps").read_text().count("/ndfuse-")
    return mapped, [name for name in os.listdir("/dev/shm") if name.startswith("ndfuse-")]


@pytest.mark.parametrize("killed", [False, True])
def test_both_sides_write_and_the_owner_dies_first(killed):
    mapped, _ = segments()
    with Peer() as owner:
        handle, unopened = owner.run(f"x = np.arange({LARGE}) + 1; y = x * 2; result = x[::-1].share(), y.share()")
        ours = np.open_shared(handle)
        before = ours + 0
        owner.run("x *= 2")
        ours += 1
        assert (before[0], ours[0]) == (LARGE, 2 * LARGE + 1)
        assert owner.run("result = x[0], y[0]") == (3, 2)
        owner.end(killed)
    ours -= 1
    assert ours.sum() == LARGE * (LARGE + 1) and segments() == (mapped + 1, [])
    with pytest.raises(ValueError, match="stale"):
        np.open_shared(unopened)
    with Peer() as heir:
        heir.run("np.open_shared(handle)[-1] = 77", handle=ours.share())
    assert ours[-1] == 77
    del ours
    assert segments() == (mapped, [])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_and_view(dtype):
    want = sample((4, 6), dtype)
    array = np.array(want)
    for key in [..., (slice(None, None, -2), slice(1, 4)), (2, 3, ...), slice(0)]:
        handle = array[key].share()
        assert_same(np.open_shared(sent(handle)), want[key])
        assert len(pickle.dumps(handle)) < 200
    assert not np.open_shared(np.broadcast_to(array, (2, 4, 6)).share()).flags.writeable


def test_earlier_views_and_pending_readers_follow_the_move():
    array = np.arange(LARGE)
    view, pending = array[1:], array * 2
    opened = np.open_shared(array.share())
    opened[1:] = array[:-1]
    assert view.tolist() == [*range(LARGE - 1)] and pending[-1] == 2 * LARGE - 2
    assert array.share() == array.share()


def test_a_handle_keeps_the_memory_only_where_it_was_made():
    handle = np.ones(3).share()
    copy = sent(handle)
    assert np.open_shared(copy).tolist() == [1, 1, 1]
    del handle
    # This one takes the same descriptor.
    other = np.zeros(3).share()
    with pytest.raises(ValueError, match="stale"):
        np.open_shared(copy)
    assert np.open_shared(other).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"shape": (5,)}, "does not fit"),
        ({"offset": 8}, "does not fit"),
        ({"offset": (1 << 64) - 8}, "does not fit"),
        ({"strides": (-8,)}, "does not fit"),
        ({"dtype": "complex128", "strides": (16,)}, "does not fit"),
        ({"place": None}, "does not fit"),
        ({"gpu": "cpu"}, "does not fit"),
        ({"offset": 1, "shape": (2,)}, "not aligned"),
        ({"strides": (1 << 62,)}, "past all memory"),
        ({"strides": (8, 8)}, "needs 1 strides"),
        ({"shape": (-4,)}, "negative"),
    ],
)
def test_a_forged_handle_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        np.open_shared(dataclasses.replace(np.zeros(4).share(), **change))


def test_a_handle_opens_no_other_file(tmp_path):
    with open(tmp_path / "data", "w+b", buffering=0) as file:
        file.write(bytes(32))
        with pytest.raises(ValueError, match="stale"):
            np.open_shared(dataclasses.replace(np.zeros(4).share(), place=(os.getpid(), file.fileno(), 1)))
    with pytest.raises(TypeError, match="not str"):
        np.open_shared("name")


def test_memory_that_others_use_cannot_move():
    array = np.ones(3)
    outside = numpy.asarray(array)
    for held in (array, np.asarray(numpy.ones(3))):
        with pytest.raises(ValueError, match="share a copy"):
            held.share()
    del outside
    handle, outside = array.share(), numpy.asarray(array)
    np.open_shared(handle)[0] = 4
    assert outside[0] == 4 and array.share() == handle


def test_the_forms_for_type_checkers_do_what_the_methods_do():
    array = np.arange(3.0)
    np.open_shared(np.interop.share(array))[0] = 7
    moved = np.interop.to_device(array, "ndarray")
    assert (moved.device, moved.tolist()) == ("ndarray", [7, 1, 2])
