"""DLPack in and out on the host, with NumPy and with tensors that are built by hand."""

import ctypes
import threading
import weakref

import numpy
import pytest
from dlpack_support import Producer, tensor_in

import ndfuse as np
from support import DTYPES, LARGE, is_ours, sample


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("key", [..., (slice(None, None, -1), slice(1, None, 2)), (1, 2, ...), slice(0)])
def test_every_type_and_view_goes_both_ways(dtype, key):
    want = sample((3, 5), dtype)
    ours = np.array(want)
    for carry in (lambda array: array, Legacy):
        out, back = numpy.from_dlpack(carry(ours[key])), np.from_dlpack(carry(want[key]))
        assert is_ours(back)
        for got, source in [(out, ours), (back, want)]:
            numpy.testing.assert_array_equal(numpy.asarray(got), want[key], strict=True)
            assert numpy.shares_memory(numpy.asarray(got), numpy.asarray(source)) == bool(got.size)


def test_writes_are_seen_in_program_order():
    theirs = numpy.zeros(LARGE)
    ours = np.from_dlpack(theirs)
    before = ours + 1
    theirs += 5
    ours *= 2
    assert (before[0], ours[0], theirs[0]) == (1, 10, 10)


def test_two_imports_of_one_buffer_overlap_as_views_do():
    theirs = numpy.arange(LARGE)
    np.from_dlpack(theirs[1:])[...] = np.from_dlpack(theirs[:-1])
    assert theirs.tolist() == [0, *range(LARGE - 1)]


def test_the_versioned_capsule_has_flags():
    array = np.ones(3)
    frozen = np.broadcast_to(array, (2, 3))
    capsules = [
        source.__dlpack__(max_version=(1, 3), copy=copy) for source in (array, frozen) for copy in (False, True)
    ]
    assert [tensor_in(capsule).flags for capsule in capsules] == [0, 2, 1, 2]
    assert list(tensor_in(capsules[0]).version) == [1, 0]
    assert tensor_in(capsules[0]).data == tensor_in(capsules[2]).data != tensor_in(capsules[1]).data
    assert '"dltensor"' in repr(array.__dlpack__(max_version=(0, 8)))
    with pytest.raises(BufferError, match="read-only"):
        frozen.__dlpack__()


@pytest.mark.parametrize(
    "options, error",
    [
        ({"dl_device": (2, 0)}, BufferError),
        ({"dl_device": "cpu"}, TypeError),
        ({"max_version": 1}, TypeError),
        ({"stream": 1}, ValueError),
        ({"steam": None}, TypeError),
    ],
)
def test_a_request_that_cannot_be_met(options, error):
    with pytest.raises(error):
        np.ones(3).__dlpack__(**options)


def test_the_deleter_runs_once_after_the_last_view():
    values = numpy.arange(6.0)
    producer = Producer(values.ctypes.data, (2, 2), offset=16, flags=1)
    array = np.from_dlpack(producer)
    row = array[1]
    assert not array.flags.writeable
    del array
    assert (producer.deletions, row.tolist()) == (0, [4, 5])
    del row
    assert producer.deletions == 1


def test_a_copy_is_writable_and_lets_go_of_the_producer():
    values = numpy.ones(LARGE)
    producer = Producer(values.ctypes.data, (LARGE,), flags=1)
    copy = np.from_dlpack(producer, copy=True)
    values += 1
    copy += 5
    assert (producer.deletions, copy[0], values[0]) == (1, 6, 2)


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"version": (2, 0)}, "DLPack 2.0"),
        ({"code": 4, "bits": 16}, "type code 4"),
        ({"lanes": 4}, "4 lanes"),
        ({"device": (8, 0)}, "type 8"),
        ({"shape": (-1,)}, "negative"),
        ({"shape": (1 << 40, 1 << 40)}, "too big"),
        ({"strides": (1 << 62,)}, "past all memory"),
        ({"offset": 3}, "not aligned"),
        ({"data": 0}, "null"),
    ],
)
def test_a_bad_tensor_is_refused_and_deleted(fault, cause):
    values = numpy.zeros(4)
    producer = Producer(**{"data": values.ctypes.data, "shape": (2,), **fault})
    with pytest.raises(BufferError, match=cause):
        np.from_dlpack(producer)
    assert producer.deletions == 1


def test_our_memory_lasts_until_the_consumer_deletes_it_on_any_thread():
    source = numpy.arange(4.0)
    alive = weakref.ref(source)
    unused, capsule = (np.asarray(source).__dlpack__(max_version=(1, 0)) for _ in range(2))
    del source, unused
    tensor = tensor_in(capsule)
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), b"used_dltensor_versioned")
    del capsule
    assert alive() is not None and ctypes.c_double.from_address(tensor.data + 24).value == 3
    # ctypes gives up the GIL for the call.
    thread = threading.Thread(target=tensor.deleter, args=[ctypes.addressof(tensor)])
    thread.start()
    thread.join()
    np.flush()
    assert alive() is None


def test_no_move_without_a_copy():
    with pytest.raises(ValueError, match="without a copy"):
        np.from_dlpack(np.ones(3, device="cpu"), device="ndarray", copy=False)
