"""OpenCL buffers to and from pyopencl, and bare pointers."""

import ctypes
import io
import os
import threading
import weakref
from pathlib import Path

import numpy
import pyopencl as cl
import pyopencl.array as cla
import pytest
from dlpack_support import Consumable, tensor_in

import ndfuse as np
from ndfuse import interop
from support import LARGE, run_interpreter, run_python

DEVICE = "opencl0:0"


@pytest.fixture
def queue():
    return interop.opencl_queue(DEVICE)


def on_device(values, device=DEVICE):
    """This needs no kernel."""
    values = numpy.asarray(values)
    array = np.empty(values.shape, values.dtype, device=device)
    numpy.asarray(array)[...] = values
    return array


def test_the_example():
    child = run_interpreter([Path(__file__).parents[2] / "examples/sharing/hollow_cube.py"])
    assert child.stdout == f"cells in the walls: {128**3 - 96**3}\ntheir mean height: 63.5\n", child.stderr


def test_kernels_work_on_their_buffer_with_no_transfer(queue):
    theirs = cla.to_device(queue, numpy.arange(LARGE + 1.0))
    with np.use(DEVICE):
        ours, before = interop.from_pyopencl(theirs[1:]), np.stats()
        ours *= 2
        after = np.stats()
    assert (after["transfers"], after["allocations"]) == (before["transfers"], before["allocations"])
    assert theirs.get().tolist() == [*range(0, 2 * LARGE + 1, 2)]
    del ours
    with np.use(DEVICE):
        assert np.stats()["used_bytes"] == before["used_bytes"]


def test_adding_to_narrow_elements_stays_inside_their_buffer(tmp_path):
    """The simulator logs each access outside a buffer, even one that changes nothing."""
    source = """
import numpy, pyopencl.array, ndfuse as np, ndfuse.interop
for dtype in ("u1", "i2", "f2"):
    theirs = pyopencl.array.to_device(np.interop.opencl_queue(), numpy.zeros(5, dtype))
    np.add.at(np.interop.from_pyopencl(theirs), np.array([4, 4, 0]), np.array([1, 2, 5], dtype))
    assert theirs.get().tolist() == [5, 0, 0, 0, 3] and np.stats()["fallbacks"] == 0
"""
    simulator = os.environ.get("NDFUSE_TEST_OCLGRIND", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    (tmp_path / "oclgrind.icd").write_text(simulator)
    oclgrind = {"OCL_ICD_VENDORS": str(tmp_path), "OCLGRIND_LOG": str(tmp_path / "log")}
    oclgrind["OCLGRIND_BUILD_OPTIONS"] = "-cl-opt-disable"
    child = run_python(source, NDFUSE_DEVICE=DEVICE, NDFUSE_EAGER_BELOW="0", NDFUSE_CACHE_DIR=str(tmp_path), **oclgrind)
    assert (child.returncode, (tmp_path / "log").read_text()) == (0, ""), child.stderr


def test_our_buffer_outlives_our_array_and_stays_out_of_the_pool(queue):
    part = interop.to_pyopencl(on_device(numpy.arange(6.0))[2:])[1:]
    other = interop.to_pyopencl(on_device(numpy.zeros(6)))
    assert part.get().tolist() == [3, 4, 5] and other.base_data != part.base_data


def test_two_names_for_one_buffer_overlap_as_views_do(queue):
    ours = on_device(numpy.arange(LARGE + 1.0))
    theirs = interop.to_pyopencl(ours)
    shifted = interop.from_pyopencl(theirs[1:])
    with np.use(DEVICE):
        before = np.stats()["kernels"]
        shifted[...] = ours[:-1]
        assert np.stats()["kernels"] == before + 2
    assert theirs.get().tolist() == [0, *range(LARGE)]


@pytest.mark.parametrize("direction", ["to", "from", "ended"])
def test_work_in_another_queue_is_waited_for(queue, direction):
    other = cl.CommandQueue(queue.context)
    if direction == "from":
        theirs = cla.to_device(other, numpy.zeros(2))
        ours = interop.from_pyopencl(theirs)
    else:
        ours = on_device([0.0, 0.0])
        theirs = interop.to_pyopencl(ours, queue=other)
    gate = cl.UserEvent(queue.context)
    cl.enqueue_fill_buffer(other, theirs.data, numpy.float64(7), 0, 16, wait_for=[gate])
    threading.Timer(0.05, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    if direction == "ended":
        del theirs
    assert ours[1] == 7


def test_numpy_writes_only_what_it_changes_to_a_shared_buffer(queue):
    ours = on_device([3.0, 1.0, 2.0, 0.0])
    theirs = interop.to_pyopencl(ours)
    ours[:3].partition(numpy.array([1]))
    assert theirs.get().tolist() == [1, 2, 3, 0]
    outside = numpy.asarray(ours)
    assert numpy.shares_memory(outside, numpy.asarray(ours[1:]))
    outside[[0, 3]] = 8
    theirs[1:2].set(numpy.array([9.0]))
    del outside
    assert theirs.get().tolist() == ours.tolist() == numpy.from_dlpack(ours, device="cpu").tolist() == [8, 9, 3, 8]


def test_an_address_outlives_its_buffer_on_either_side_of_a_loan(queue):
    ours = on_device(numpy.ones(1 << 19))
    theirs = interop.to_pyopencl(ours)
    copy = numpy.frombuffer(ours)
    io.BytesIO(bytes(8)).readinto(ours)
    assert theirs[:2].get().tolist() == copy[:2].tolist() == [0, 1]
    del theirs
    kept = numpy.frombuffer(ours)
    ours[1] = 5
    kept[2] = 6
    assert ours[:3].tolist() == kept[:3].tolist() == [0, 5, 6]
    with pytest.raises(ValueError, match="shared on the host"):
        interop.to_pyopencl(ours)


def test_dlpack_gives_the_buffer_unless_the_host_is_asked_for(queue):
    ours = on_device(numpy.arange(6.0))
    assert ours.__dlpack_device__() == (4, 0) and not hasattr(ours, "__cuda_array_interface__")
    assert numpy.from_dlpack(ours, device="cpu").tolist() == [*range(6)]
    capsule = ours[2:].__dlpack__(max_version=(1, 0))
    tensor = tensor_in(capsule)
    assert (tensor.data, tensor.offset, list(tensor.device)) == (interop.to_pointer(ours).pointer, 16, [4, 0])
    again = np.from_dlpack(Consumable(ours[::-2]))
    again[0] = 50
    assert (again.device, again.tolist(), ours[5]) == (DEVICE, [50, 3, 1], 50)
    with pytest.raises(BufferError, match="only as a copy"):
        ours.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="cannot resize"):
        ours.resize(9)


def test_memory_that_is_shared_on_the_host_stays_there():
    ours = on_device([1.0])
    outside = numpy.asarray(ours)
    assert ours.__dlpack_device__() == (1, 0)
    with pytest.raises(ValueError, match="shared on the host"):
        interop.to_pyopencl(ours)
    del outside
    np.open_shared(ours.share())[0] = 2
    assert ours[0] == 2


def test_buffers_and_their_flags(queue):
    flags = cl.mem_flags
    buffer = cl.Buffer(queue.context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=b"abc")
    ours = interop.from_pyopencl(buffer)
    buffer.release()
    assert (ours.tobytes(), ours.flags.writeable) == (b"abc", False)
    assert interop.from_pyopencl(cla.empty(queue, (0, 2), "f4")).shape == (0, 2)
    assert not interop.from_pyopencl(cl.Buffer(queue.context, flags.HOST_READ_ONLY, 4)).flags.writeable
    odd = numpy.zeros(64, "u1")[1:]
    for refused, cause in [
        (cl.Buffer(queue.context, flags.WRITE_ONLY, 4), "kernels can read"),
        (cl.Buffer(queue.context, flags.HOST_NO_ACCESS, 4), "the host can read"),
        (cl.Buffer(queue.context, flags.HOST_WRITE_ONLY, 4), "the host can read"),
        (cl.Buffer(queue.context, flags.USE_HOST_PTR, hostbuf=odd), "not aligned"),
    ]:
        with pytest.raises(ValueError, match=cause):
            interop.from_pyopencl(refused)


def test_another_context_is_refused(queue):
    context = cl.Context([queue.device])
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 8)
    for attempt in [
        lambda: interop.from_pyopencl(buffer),
        lambda: interop.from_pointer(buffer.int_ptr, 1, "f8", owner=buffer, device=DEVICE),
        lambda: interop.to_pyopencl(on_device([1]), queue=cl.CommandQueue(context)),
    ]:
        with pytest.raises(ValueError, match="another context"):
            attempt()
    with pytest.raises(ValueError, match="not an OpenCL device"):
        interop.to_pyopencl(np.ones(1, device="cpu"))


@pytest.mark.parametrize("device", ["cpu", DEVICE])
def test_a_pitched_pointer_keeps_its_owner_and_its_gaps(device):
    whole = on_device(numpy.arange(15, dtype="f4"), device)
    owner = interop.to_pointer(whole[1:])
    alive, place = weakref.ref(owner), {"offset": owner.offset, "device": owner.device}
    rows = interop.from_pointer(owner.pointer, (3, 2), "f4", strides=(20, 4), owner=owner, **place)
    del owner
    rows[...] = numpy.zeros((3, 2), "f4")
    assert whole.tolist() == [0, 0, 0, 3, 4, 5, 0, 0, 8, 9, 10, 0, 0, 13, 14] and alive() is not None
    del rows
    assert alive() is None


def test_a_host_pointer_is_an_address():
    pointer = interop.to_pointer(np.arange(4.0, device="cpu")[::-1] * 2)
    assert ctypes.c_double.from_address(pointer.pointer).value == 6
    for change, error in [({"pointer": -1}, ValueError), ({"dtype": object}, TypeError), ({"shape": -1}, ValueError)]:
        with pytest.raises(error):
            interop.from_pointer(**{"pointer": pointer.pointer, "shape": 1, "dtype": "f8", "owner": None, **change})
