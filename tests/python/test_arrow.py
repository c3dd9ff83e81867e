"""Arrow's C data interface in and out, with pyarrow."""

import weakref

import numpy
import pyarrow as pa
import pytest

import ndfuse as np
from ndfuse.interop import from_arrow
from support import DTYPES, LARGE, assert_same, is_ours, sample

NUMBERS = [dtype for dtype in DTYPES if dtype[0] in "uif"]


def address(array):
    return numpy.asarray(array).ctypes.data


@pytest.mark.parametrize("dtype", NUMBERS)
def test_numbers_go_both_ways_with_no_copy(dtype):
    want = sample(20, dtype)
    ours, theirs = np.array(want)[3:], pa.array(want)[3:]
    out, back = pa.array(ours), from_arrow(theirs, copy=False)
    out.validate(full=True)
    assert out.equals(theirs) and out.buffers()[1].address == address(ours)
    assert is_ours(back) and (back.dtype, back.tolist()) == (want.dtype, want[3:].tolist())
    assert address(back) == theirs.buffers()[1].address + 3 * want.itemsize


def test_writes_are_seen_in_program_order():
    ours = np.zeros(LARGE)
    column = pa.array(ours)
    again = from_arrow(column)
    before = again + 1
    ours += 2
    assert (column[0].as_py(), again[0], before[0]) == (2, 2, 1)


def test_arrows_memory_cannot_be_written_but_a_copy_can():
    column = pa.array([1, 2])
    with pytest.raises(ValueError, match="read-only"):
        from_arrow(column)[0] = 5
    with pytest.raises(ValueError, match="WRITEABLE"):
        from_arrow(column).flags.writeable = True
    copy = from_arrow(column, copy=True)
    copy[0] = 5
    assert (copy.tolist(), column.to_pylist()) == ([5, 2], [1, 2])


def test_memory_lasts_while_either_side_holds_it():
    before = pa.total_allocated_bytes()
    view = from_arrow(pa.array(range(LARGE)))[-2:]
    assert pa.total_allocated_bytes() >= before + 8 * LARGE and view.tolist() == [LARGE - 2, LARGE - 1]
    del view
    assert pa.total_allocated_bytes() == before

    source = numpy.arange(6).reshape(3, 2).copy()
    alive, values, unused = (
        weakref.ref(source),
        pa.array(np.asarray(source)).values,
        np.asarray(source).__arrow_c_array__(),
    )
    del source, unused
    assert alive() is not None and values.to_pylist() == [*range(6)]
    del values
    np.flush()
    assert alive() is None


@pytest.mark.parametrize("start", [0, 3, 8, 19])
def test_bools_are_packed_and_unpacked(start):
    want = sample(21, "?")
    assert pa.array(np.array(want)[start:]).equals(pa.array(want[start:]))
    assert_same(from_arrow(pa.array(want)[start:]), want[start:])
    with pytest.raises(ValueError, match="packs bools"):
        from_arrow(pa.array(want), copy=False)


@pytest.mark.parametrize("shape", [(5, 3), (4, 2, 3), (0, 2), (3, 0)])
def test_axes_are_lists_of_fixed_size(shape):
    want = sample(shape, "i4")
    column = pa.array(np.array(want))
    column.validate(full=True)
    assert column.to_pylist() == want.tolist()
    numpy.testing.assert_array_equal(numpy.asarray(from_arrow(column[1:], copy=False)), want[1:], strict=True)


def test_a_strided_array_goes_out_as_a_copy_and_a_type_can_be_asked_for():
    assert pa.array(np.arange(6)[::-2]).to_pylist() == [5, 3, 1]
    assert pa.array(np.arange(3), type=pa.float32()).equals(pa.array([0, 1, 2], pa.float32()))
    assert pa.table({"a": np.arange(2)}).to_pydict() == {"a": [0, 1]}
    with pytest.raises(ValueError, match="mask"):
        pa.array(np.arange(2), mask=numpy.array([True, False]))


def test_nulls_are_refused_unless_they_lie_outside_the_slice():
    lists = pa.list_(pa.int64(), 2)
    for column in [pa.array([None, 1, 2]), pa.array([None, [1, 2]], lists), pa.array([[None, 0], [1, 2]], lists)]:
        for whole in (column, pa.chunked_array([column[1:], column])):
            with pytest.raises(ValueError, match=r"1 of this Arrow array's . items are nulls"):
                from_arrow(whole)
        assert from_arrow(column[1:]).ravel().tolist() == [1, 2]


def test_one_chunk_is_shared_and_several_are_joined():
    chunk = pa.array([1.0, 2.0])
    assert address(from_arrow(pa.chunked_array([chunk[:0], chunk]), copy=False)) == chunk.buffers()[1].address
    assert_same(from_arrow(pa.chunked_array([chunk, chunk[1:]])), numpy.array([1.0, 2.0, 2.0]))
    none = from_arrow(pa.chunked_array([], pa.int8()))
    assert (none.shape, none.dtype) == ((0,), "i1")
    with pytest.raises(ValueError, match="2 chunks"):
        from_arrow(pa.chunked_array([chunk, chunk]), copy=False)


def test_a_buffer_that_is_not_aligned_is_copied():
    buffer = pa.py_buffer(b"\0" + numpy.arange(3).tobytes()).slice(1)
    column = pa.Array.from_buffers(pa.int64(), 2, [None, buffer], offset=1)
    assert from_arrow(column).tolist() == [1, 2]
    with pytest.raises(ValueError, match="not aligned"):
        from_arrow(column, copy=False)


@pytest.mark.parametrize(
    "column, cause",
    [
        (pa.array(["a"]), "format 'u'"),
        (pa.array([[1]]), r"format '\+l'"),
        (pa.array([1], pa.timestamp("s")), "format 'tss:'"),
        (pa.array([7]).dictionary_encode(), "decoded first"),
        (pa.table({"a": [1]}), "take one column"),
        ([1], "list has neither"),
    ],
)
def test_what_has_no_dtype_is_refused(column, cause):
    with pytest.raises(TypeError, match=cause):
        from_arrow(column)


def test_what_arrow_lacks_is_refused():
    for array, cause in [(np.ones(2, "c8"), "complex64"), (np.ones(()), "shape")]:
        with pytest.raises(TypeError, match=cause):
            array.__arrow_c_array__()


def test_capsules_are_consumed_once():
    capsules = pa.array([1]).__arrow_c_array__()
    repeater = type("Repeater", (), {"__arrow_c_array__": lambda _: capsules})()
    assert from_arrow(repeater).tolist() == [1]
    with pytest.raises(ValueError, match="consumed"):
        from_arrow(repeater)
