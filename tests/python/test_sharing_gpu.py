"""Sharing with CuPy, PyTorch and JAX on a real GPU."""

import gc

import numpy
import pytest
from peers import Peer

import ndfuse as np
from ndfuse import interop

pytestmark = pytest.mark.skipif("cuda0" not in np.devices(), reason="there is no GPU")
SIZE = 1 << 20


@pytest.fixture(autouse=True)
def on_gpu():
    with np.use("cuda0"):
        yield


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("road", ["asarray", "from_dlpack"])
def test_cupy_both_ways(cupy, road):
    ours, theirs = np.arange(SIZE) * 2, cupy.arange(SIZE)
    out, back = getattr(cupy, road)(ours), getattr(np, road)(theirs)
    for mine, other, first in [(ours, out, 2), (back, theirs, 1)]:
        before = mine + 0
        other += 1
        mine *= 3
        assert (before[1], mine[1], other[1].item()) == (first, 3 * (first + 1), 3 * (first + 1))
    del ours, theirs, mine, other
    gc.collect()
    np.zeros(SIZE, int), cupy.zeros(SIZE, int)
    assert (out[1].item(), back[1]) == (9, 6) and back.device == "cuda0"


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("start", [1, 3])
def test_a_pointer_off_the_boundary(cupy, dtype, start):
    theirs = cupy.ones(10_007, dtype)
    ours = np.asarray(theirs[start:-2])
    ours += ours
    assert theirs.get().tolist() == [1] * start + [2] * (10_005 - start) + [1, 1]


def test_two_wrappings_overlap(cupy):
    theirs = cupy.arange(SIZE)
    np.asarray(theirs[1:])[...] = np.asarray(theirs[:-1])
    assert (theirs[1:] == cupy.arange(SIZE - 1)).all()


def test_pitched_rows(cupy):
    theirs = cupy.zeros((100, 128), "f4")
    rows = interop.from_pointer(theirs.data.ptr, (100, 99), "f4", strides=(512, 4), owner=theirs)
    rows += 1
    assert theirs.sum(0).tolist() == [100] * 99 + [0] * 29
    assert interop.to_pointer(rows[1]).pointer == theirs.data.ptr + 512
    with pytest.raises(ValueError, match="no memory at"):
        interop.from_pointer(numpy.ones(1).ctypes.data, 1, "f8", owner=None)


def test_managed_memory(cupy):
    theirs = cupy.ndarray(SIZE, "f4", cupy.cuda.malloc_managed(4 * SIZE))
    theirs[:] = 1
    assert np.asarray(theirs).sum() == np.from_dlpack(theirs).sum() == SIZE


@pytest.mark.parametrize("lets_go", [False, True])
def test_work_in_a_side_stream_is_waited_for(torch, lets_go):
    ours = np.zeros(SIZE, "f4")
    ours.sum()
    with torch.cuda.stream(torch.cuda.Stream()):
        theirs = torch.from_dlpack(ours)
        torch.cuda._sleep(200_000_000)
        theirs += 1
    assert theirs.is_cuda
    if lets_go:
        del theirs
    assert ours.sum() == SIZE


def test_torch_both_ways(torch):
    theirs = torch.arange(12.0, device="cuda").reshape(3, 4).T
    for road in (np.from_dlpack, np.asarray):
        road(theirs)[1] += 1
    assert theirs[1].tolist() == [3, 7, 11]
    ours = np.ones(SIZE)
    torch.as_tensor(ours, device="cuda").mul_(4)
    assert ours[-1] == numpy.asarray(ours)[0] == numpy.from_dlpack(ours, device="cpu")[0] == 4
    assert np.from_dlpack(theirs, device="cpu").tolist() == theirs.tolist()


def test_jax_both_ways(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    assert np.from_dlpack(jnp.ones(SIZE) * 2).sum() == jnp.from_dlpack(np.ones(SIZE, "f4") * 2).sum() == 2 * SIZE


def test_numpy_writes_through_to_shared_memory(cupy):
    theirs = cupy.array([3, 1, 2])
    np.asarray(theirs).partition(numpy.array([1]))
    assert theirs.tolist() == [1, 2, 3]


@pytest.mark.parametrize("size", [5, SIZE])
def test_another_process_keeps_what_we_drop(size):
    _neighbour = np.ones(size).share()
    ours = np.arange(size) + 1
    with Peer() as borrower:
        borrower.run("x = np.open_shared(handle); x *= 2", handle=ours[1:].share())
        assert (ours[0], ours[-1]) == (1, 2 * size)
        del ours
        _successor = np.zeros(size, int).share()
        assert borrower.run("result = x.device, x[-1]") == ("cuda0", 2 * size)


def test_cupys_memory_in_another_process(cupy):
    _neighbour, theirs = cupy.ones(100), cupy.zeros(100)
    with Peer() as borrower:
        borrower.run("np.open_shared(handle)[3] = 5", handle=(handle := np.asarray(theirs).share()))
    assert theirs[3] == 5 and handle.shape == (100,)


@pytest.mark.parametrize("killed", [False, True])
def test_a_handle_of_an_owner_that_has_ended_is_refused(killed):
    with Peer() as owner:
        handle = owner.run("x = np.ones(9, device='cuda0'); result = x.share()")
        assert np.open_shared(handle).sum() == 9
        owner.end(killed)
    with pytest.raises(ValueError, match="stale"):
        np.open_shared(handle)
