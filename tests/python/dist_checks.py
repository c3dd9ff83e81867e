"""What every rank runs for test_dist.py: each `check_` function, on each device that the command line names."""

import ctypes
import runpy
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy
import pyarrow
import pytest

import ndfuse
from ndfuse import dist
from support import DTYPES, LARGE, assert_same, sample

rank, size = dist.rank, dist.size
NEXT, PREVIOUS = (rank + 1) % size, (rank - 1) % size
ANY_CONTIGUOUS = 0x98


def unevenly(whole):
    """The first rank has a third of the rows, the last has the rest, and any others have none."""
    bounds = [0, *[len(whole) // 3] * (size - 1), len(whole)]
    return dist.Array(whole[bounds[rank] : bounds[rank + 1]])


def kernels():
    return ndfuse.stats()["kernels"]


def check_allreduce_is_numpys():
    for dtype in DTYPES:
        stack = sample((size, 3, 40), dtype)
        if stack.dtype.kind in "iu":
            stack[:, 0], stack[0, 1] = numpy.iinfo(dtype).max, numpy.iinfo(dtype).max
        elif stack.dtype.kind == "f":
            stack[0, 0, 0] = stack[-1, 0, 1] = numpy.nan
        for op in "sum", "prod", "min", "max":
            want = getattr(stack, op)(axis=0).T.copy()
            assert_same(dist.allreduce(ndfuse.array(stack[rank]).T, op), want, ulps=8 * (op in ("sum", "prod")))
    assert_same(dist.allreduce(rank + 1), numpy.int64(size * (size + 1) // 2))
    assert_same(dist.allreduce(numpy.zeros((0, 2)), "max"), numpy.zeros((0, 2)))


def check_bcast_and_replicated():
    whole = sample((3, LARGE), "c8")
    assert_same(dist.bcast(ndfuse.array(whole).T if rank == size - 1 else None, root=size - 1), whole.T.copy())
    assert_same(dist.bcast(rank + 0.5), numpy.float64(0.5))
    copies = dist.Replicated([rank, 10])
    view = copies.local[:1]
    copies.local += rank
    copies.allreduce()
    assert copies.local.tolist() == [sum(range(size)), 10 * size + sum(range(size))]
    copies.local = rank
    copies.bcast(root=size - 1)
    assert view.tolist() == [size - 1]


def check_blocks_divide_and_join():
    for shape in (0,), (2,), (7,), (5, 0), (LARGE + 1, 3):
        whole = sample(shape, "i2")
        even = dist.scatter(whole if rank == size - 1 else None, root=size - 1)
        assert_same(even.local, numpy.array_split(whole, size)[rank].copy())
        assert dist.zeros(shape).bounds == even.bounds
        for array in even, unevenly(whole):
            assert (array.shape, array.dtype) == (shape, whole.dtype)
            assert numpy.array_equal(array.local, whole[array.rows])
            assert_same(array.gather(), whole)
            assert_same(array.gather(root=0), whole if rank == 0 else None)
    assert_same(dist.full((4, 2), [1, 2], "f4").gather(), numpy.full((4, 2), [1, 2], "f4"))


def check_apply_takes_blocks():
    whole = sample((7, 3))
    array = unevenly(whole)
    sums = array.apply(ndfuse.sum, axis=1)
    result = array.apply(lambda block, by, plus: block * by[:, None] + plus, sums, plus=array)
    assert_same(result.gather(), whole * whole.sum(axis=1)[:, None] + whole, ulps=16)


def check_local_fuses_before_and_after_messages():
    array = dist.scatter(numpy.ones(LARGE * size))
    for _ in range(2):
        ndfuse.flush()
        before = kernels()
        result = array.apply(lambda x: x * 2 + 1).apply(lambda y, x: y * y - x, array)
        assert (result.local[0], kernels() - before) == (8, 1)
        array.gather()
        with array.window() as window:
            window.set(rank, 1)


def indices(shape):
    rng = numpy.random.default_rng(1)
    rows = rng.integers(-shape[0], shape[0], (2, 20))
    keys = [0, -1, ..., (), slice(2, -1), slice(50, None, -3), slice(5, 2), [], rows, ndfuse.array(rows[0])]
    if len(shape) == 2:
        columns = rng.integers(-shape[1], shape[1], 20)
        keys += [(3, -2), (..., 1), (slice(1, 9), slice(1, 3)), (rows, columns), (rows, slice(None, None, 2))]
        keys += [(slice(None, None, -1), columns), (2, columns), (rows, slice(1, None)), (rows, 0)]
    return keys


def check_get_and_set_index_as_numpy_does():
    for shape, dtype in ((11,), "f8"), ((10, 4), "i4"), ((10, 4), "c16"), ((11,), "?"), ((300_000,), "f8"):
        whole = sample(shape, dtype)
        array = unevenly(whole)
        with array.window() as window:
            for number, key in enumerate(indices(shape)):
                assert_same(window.get(key), whole[key].copy())
                values = sample(numpy.shape(whole[key]), dtype, number)
                dist.barrier()
                if rank == number % size:
                    old = window.set(key, values, fetch=isinstance(key, slice))
                    assert old is None or numpy.array_equal(old, whole[key])
                whole[key] = values
                dist.barrier()
        assert_same(array.gather(), whole)


def check_atomics_lose_nothing():
    for dtype in "i4", "i8", "u4", "u8", "f4", "f8":
        rng = numpy.random.default_rng(2)
        where, values = rng.integers(0, 50, (size, 500)), rng.integers(0, 1000, (size, 500)).astype(dtype)
        for name, ufunc in ("add", numpy.add), ("min", numpy.minimum), ("max", numpy.maximum):
            whole = numpy.full(50, 500, dtype)
            if name != "add" and whole.dtype.kind == "u":
                continue
            if name != "add" and whole.dtype.kind == "i":
                values[:, :2] = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
            array = unevenly(whole)
            with array.window() as window:
                getattr(window, name)(where[rank], values[rank])
            ufunc.at(whole, where, values)
            assert_same(array.gather(), whole)


def check_fetching_hands_out_each_ticket_once():
    counters = dist.zeros(2, int)
    with counters.window() as window:
        tickets = window.add([1, 0] * 20, 1, fetch=True).reshape(20, 2)
    assert (numpy.diff(tickets, axis=0) > 0).all()
    assert numpy.sort(dist.Array(tickets).gather(), axis=0).T.tolist() == [list(range(20 * size))] * 2


def check_compare_and_swap_has_one_winner():
    for dtype in "i4", "u8":
        owners = dist.zeros(30, dtype)
        with owners.window() as window:
            won = window.compare_and_swap([*range(30), 0], 0, rank + 1) == 0
        assert not won[30] and dist.allreduce(won[:30]).tolist() == [1] * 30
        assert_same(owners.gather() == rank + 1, numpy.array(won[:30]))


def check_access_needs_no_call_by_the_owner():
    """The others stay out of MPI until the last rank has written. MPICH does not allow that."""
    from mpi4py import MPI

    if MPI.get_vendor()[0] != "Open MPI":
        return
    array = dist.zeros(size, int)
    with tempfile.TemporaryDirectory() as folder, array.window() as window:
        done = Path(MPI.COMM_WORLD.bcast(folder), "done")
        if rank == size - 1:
            window.add(..., 5)
            done.touch()
        while not done.exists():
            time.sleep(0.001)
        assert window.get(rank) == 5


def check_a_window_keeps_the_order_of_recorded_work():
    array = dist.Array(ndfuse.ones((2, LARGE)).T)
    array.local += 1
    earlier, view = array.local * 10, array.local[::2]
    with array.window() as window:
        window.add(slice(NEXT * LARGE, (NEXT + 1) * LARGE), 1)
    assert (earlier == 20).all() and (view == 3).all()


def check_a_window_keeps_writes_through_other_views():
    for dtype in ("f8", "i4", "c16", "?"):
        whole = ndfuse.zeros((2, 4), dtype)
        array = dist.Array(whole.T)
        with array.window() as window:
            window.set((4 * NEXT, 0), 1)
            whole[1, 2:] = 1
        assert_same(whole, numpy.array([[1, 0, 0, 0], [0, 0, 1, 1]], dtype))


def check_an_element_changed_both_ways_is_an_error_that_loses_neither():
    array = dist.full(3 * size, numpy.nan)
    view = array.local[:]
    with (
        pytest.raises(RuntimeError, match="1 of the array's elements changed both") as raised,
        array.window() as window,
    ):
        window.set([3 * NEXT, 3 * NEXT + 1], 5)
        if rank == 0:
            view[0] = 7
    assert_same(array.local, numpy.array([5 if rank else 7, 5, numpy.nan]))
    assert_same(raised.value.block, numpy.array([5, 5, numpy.nan]))


def check_bad_calls_raise_on_every_rank():
    array = dist.zeros((6, 2))
    local = array.local
    with array.window() as window, dist.zeros(3, "u1").window() as narrow, dist.zeros(3, int).window() as whole:
        for kind, words, call in [
            (IndexError, "index 6 is out of bounds for axis 0", lambda: window.set([0, 6], 1)),
            (IndexError, "index -3 is out of bounds for axis 1", lambda: window.get((0, -3))),
            (IndexError, "too many indices", lambda: window.get((0, 0, 0))),
            (IndexError, "arrays of integers", lambda: window.get([True] * 6)),
            (IndexError, "cannot be broadcast", lambda: window.get(([0, 1, 2], [0, 1]))),
            (ValueError, "broadcast", lambda: window.add(0, [1, 2, 3])),
            (ValueError, "NaN", lambda: window.min(0, numpy.nan)),
            (TypeError, "needs integers of 32 or 64 bits, not float64", lambda: window.compare_and_swap(0, 0, 1)),
            (TypeError, "not uint8", lambda: narrow.add(0, 1)),
            (TypeError, "compare as signed", lambda: narrow.min(0, 1)),
            (TypeError, "Cannot cast", lambda: whole.add(0, 0.5)),
            (RuntimeError, "in a window", lambda: array.local),
            (ValueError, "read-only", lambda: local.fill(1)),
        ]:
            with pytest.raises(kind, match=words):
                call()
    for kind, words, call in [
        (ValueError, "closed", lambda: window.get(0)),
        (ValueError, "no rank 9", lambda: dist.bcast(1, root=9)),
        (ValueError, "op must be", lambda: dist.allreduce(1, "mean")),
        (TypeError, "bool and numbers", lambda: dist.allreduce(["a"])),
        (ValueError, "1 or 2 axes", lambda: dist.zeros((2, 2, 2))),
        (ValueError, "negative", lambda: dist.zeros(-1)),
        (ValueError, "made 1 rows", lambda: array.apply(lambda block: block[:1])),
        (ValueError, "divided differently", lambda: array.apply(ndfuse.add, dist.zeros((7, 2)))),
        (TypeError, "gather", lambda: numpy.asarray(array)),
    ]:
        with pytest.raises(kind, match=words):
            call()
    with pytest.raises(KeyError), array.window() as window:
        window.add((0, 0), 1)
        raise KeyError
    assert array.gather().sum() == size and array.local.flags.writeable


def check_ranks_that_disagree_are_told():
    for words, call in [
        (r"allreduce\(float64\[1\], 'sum'\), but rank 1 .*\[2\]", lambda: dist.allreduce(numpy.ones(rank + 1))),
        (r"rank 0 is at barrier\(\), but rank 1 is at bcast", dist.bcast if rank else dist.barrier),
        (r"rank 0 has float64\[2, 1\], rank 1 float64\[2, 2\]", lambda: dist.Array(numpy.ones((2, rank + 1)))),
    ][: 3 * (size > 1)]:
        with pytest.raises(ValueError, match=words):
            call()


def check_mpi4py_sends_and_receives_our_arrays():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    assert (world.rank, world.size, dist.node_rank) == (rank, size, rank)
    sent, received = ndfuse.ones(LARGE) * rank, ndfuse.ones(2 * LARGE) * 7
    earlier = received + 1
    request = world.Irecv(received[LARGE:], PREVIOUS)
    world.Send(sent, NEXT)
    request.Wait()
    request = world.Isend(sent, PREVIOUS)
    world.Recv(received[:LARGE], NEXT)
    request.Wait()
    assert_same(received * 2, numpy.repeat([2.0 * NEXT, 2.0 * PREVIOUS], LARGE))
    assert_same(earlier, numpy.full(2 * LARGE, 8.0))
    world.Allreduce(MPI.IN_PLACE, sent)
    before = kernels()
    sent += 1
    assert kernels() == before, "the array is still exposed"
    assert_same(sent, numpy.full(LARGE, sum(range(size)) + 1.0))


def check_arrow_shares_the_blocks():
    array = unevenly(numpy.arange(9.0)).apply(lambda block: block + 1)
    column = pyarrow.array(array)
    assert column.to_pylist() == [row + 1 for row in array.rows]
    again = dist.from_arrow(column)
    assert again.gather().tolist() == list(range(1, 10))
    if array.rows:
        addresses = [numpy.asarray(one.local).ctypes.data for one in (array, again)]
        assert addresses == [column.buffers()[1].address] * 2
    with again.window() as window:
        assert window.get(8) == 9
        with pytest.raises(ValueError, match="read-only"):
            window.set(0, 0)


def check_the_examples():
    # scikit-learn is slow to import.
    for example in sorted(Path(__file__).resolve().parents[2].glob("examples/dist/*.py")) if size == 3 else []:
        sys.argv[1:] = ["--small"]
        runpy.run_path(str(example), run_name="__main__")


def without_crossings(function):
    """A GPU's array reaches a library as it is, and this has one of `cpu` do the same."""
    return types.FunctionType(function.__code__, function.__globals__)


@without_crossings
def check_mpi4py_can_be_steered_to_dlpack():
    """As it is on CUDA where MPI takes device memory. This lasts, so it comes last."""
    from mpi4py import MPI

    ndfuse._native.send_directly_from("cpu")
    array, received = ndfuse.ones(LARGE) * rank, ndfuse.empty(LARGE)
    with pytest.raises(BufferError, match="by DLPack"):
        ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(array), ctypes.create_string_buffer(256), ANY_CONTIGUOUS)
    MPI.COMM_WORLD.Sendrecv(array, NEXT, recvbuf=received, source=PREVIOUS)
    assert (received == PREVIOUS).all() and memoryview(array)[0] == rank


# Each kernel is slow to build on a GPU.
ON_GPUS = (
    check_local_fuses_before_and_after_messages,
    check_a_window_keeps_the_order_of_recorded_work,
    check_mpi4py_sends_and_receives_our_arrays,
)

if __name__ == "__main__":
    for device in sys.argv[1:]:
        with ndfuse.use(device):
            everything = [check for name, check in globals().items() if name.startswith("check_")]
            for check in everything if device == "cpu" else ON_GPUS:
                check()
    print(f"rank {rank} of {size} passed")
