"""Sharing on CUDA, in processes with a fake driver. `make test-python` builds the interpreter that it needs."""

import dataclasses
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from peers import Peer

import ndfuse
from support import run_interpreter

HERE = Path(__file__).parent
PRELUDE = """
import ctypes, time, types, numpy, pytest
from dlpack_support import Consumable, Producer, tensor_in
from ndfuse import interop

driver = ctypes.CDLL("libcuda.so.1")
driver.fake_allocate.restype = ctypes.c_size_t
np.use("cuda1")

def doubles(address, count):
    return (ctypes.c_double * count).from_address(address)

def allocate(*values):
    address = driver.fake_allocate(8 * len(values))
    doubles(address, len(values))[:] = values
    return address

def write_later(address, value):
    driver.fake_write_later(ctypes.c_size_t(address), ctypes.c_double(value))

def foreign(address, shape, **rest):
    interface = {"data": (address, False), "shape": shape, "typestr": "<f8", "version": 3, **rest}
    return types.SimpleNamespace(__cuda_array_interface__=interface)
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    sources = [HERE.parent / "gpu/fakes/cuda.c", HERE.parents[1] / "target/cuda/libndfuse_ptx.so"]
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", *sources], check=True)
    environment = {
        name: value for name, value in os.environ.items() if name not in ("NDFUSE_EAGER_BELOW", "NDFUSE_DEVICE")
    }
    return environment | {"LD_LIBRARY_PATH": str(folder), "NDFUSE_CACHE_DIR": str(folder / "cache")}


@pytest.fixture(scope="module")
def start(environment):
    def start():
        peer = Peer(env=environment)
        peer.run("import sys; sys.path.append(here)\n" + PRELUDE, here=str(HERE))
        return peer

    return start


@pytest.fixture(scope="module")
def gpu(start):
    with start() as peer:
        yield peer


def test_the_command_finds_nvrtc_anywhere_on_pythons_path(environment, tmp_path):
    """A copy of the package has no wheels beside it."""
    shutil.copytree(Path(ndfuse.__file__).parent, tmp_path / "ndfuse")
    (tmp_path / "one.ndt").write_text("ndfuse 1\nnew x int8[] = copy(3)\nread x = [3]\nend\n")
    source = "import sys; from ndfuse._command import main; status = main(); print(open('/proc/self/maps').read())"
    arguments = ["-c", source, "run", "one.ndt", "--device", "cuda1"]
    child = run_interpreter(arguments, cwd=tmp_path, LD_LIBRARY_PATH=environment["LD_LIBRARY_PATH"])
    assert f"{tmp_path}/ndfuse/_native" in child.stdout and "1 of 1 results" in child.stdout, child.stderr
    assert "/nvidia/cuda_nvrtc/lib/libnvrtc" in child.stdout


def test_our_interface(gpu):
    gpu.run("""
x = np.array([[0.0, 1, 2], [3, 4, 5]])
interface, reverse = x.__cuda_array_interface__, x[:, ::-1].__cuda_array_interface__
address = interface["data"][0]
assert interface == dict(data=(address, False), shape=(2, 3), strides=None, typestr="<f8", stream=None, version=3)
assert (reverse["data"][0], reverse["strides"]) == (address + 16, (24, -8))
assert np.broadcast_to(x, (2, 2, 3)).__cuda_array_interface__["data"] == (address, True)
assert x[:0].__cuda_array_interface__["data"][0] == 0
x += 1
assert doubles(address, 6)[:] == [1, 2, 3, 4, 5, 6]
write_later(address, 9)
assert numpy.asarray(x)[0, 0] == numpy.from_dlpack(x, device="cpu")[0, 0] == 9
memoryview(x)[1, 2] = 7
assert doubles(address, 6)[5] == 7
assert not hasattr(np.asarray(numpy.ones(2)), "__cuda_array_interface__")
""")


def test_their_interface(gpu):
    gpu.run("""
address = allocate(*range(7))
x = np.asarray(foreign(address + 8, (2, 2), strides=(32, 8), stream=2))
write_later(address + 8, 10)
x *= 2
assert (x.device, doubles(address, 7)[:]) == ("cuda1", [0, 20, 4, 3, 4, 10, 12])
np.array(foreign(address, (2,)))[0] = 5
assert doubles(address, 1)[0] == 0
assert not np.asarray(foreign(0, (2,), data=(address, True))).flags.writeable
assert np.asarray(foreign(0, (0, 2))).shape == (0, 2)
with np.use("cpu"):
    assert np.asarray(foreign(address, (2,))).device == "cuda1"
    assert np.asarray(foreign(address, (2,)), device="cpu").tolist() == [0, 20]
for refused, cause in [
    (foreign(address, (8,)), "no memory at"),
    (foreign(numpy.ones(1).ctypes.data, (1,)), "no memory at"),
    (foreign(address + 4, (1,)), "not aligned"),
    (foreign(address, (2,), strides=(12,)), "not multiples"),
    (foreign(address, (1,), mask=x), "masked"),
    (foreign(address, (1,), stream=0), "not a stream"),
    (foreign(address, (1,), version=4), "version 4"),
]:
    with pytest.raises(ValueError, match=cause):
        np.asarray(refused)
""")


def test_a_kernel_gets_an_aligned_address_and_foreign_memory_is_never_freed_or_pooled(gpu):
    gpu.run("""
x = None
address, used = allocate(*[1] * 5001), np.stats()["used_bytes"]
x, kernels = np.asarray(foreign(address + 8, (5000,))), np.stats()["kernels"]
x *= 2
assert np.stats()["kernels"] == kernels + 1 and doubles(address, 5001)[::2500] == [1, 2, 2]
del x
assert np.stats()["used_bytes"] == used
assert np.array(numpy.ones(5001)[:]).__cuda_array_interface__["data"][0] != address and doubles(address, 1)[0] == 1
""")


def test_dlpack(gpu):
    gpu.run("""
x = np.array([0.0, 1, 2])
assert x.__dlpack_device__() == (2, 1)
assert list(tensor_in(capsule := x.__dlpack__(max_version=(1, 0))).device) == [2, 1]
for stream in (None, -1, 1, 2, 0x7000):
    capsule = x[1:].__dlpack__(stream=stream, max_version=(1, 0))
    tensor = tensor_in(capsule)
    assert (list(tensor.device), tensor.offset, doubles(tensor.data, 2)[:]) == ([2, 1], 0, [1, 2])
with pytest.raises(ValueError, match="not a stream"):
    x.__dlpack__(stream=0)
# The consumer lets go while its work is pending.
write_later(tensor.data, 5)
del capsule
assert x.tolist() == np.from_dlpack(Consumable(x)).tolist() == [0, 5, 2]

producer = Producer(allocate(7, 8), (2,), device=(2, 1))
y = np.from_dlpack(producer)
assert (producer.request["stream"], y.device, y.tolist(), producer.deletions) == (1, "cuda1", [7, 8], 0)
del y
assert producer.deletions == 1
""")


@pytest.mark.parametrize("killed", [False, True])
def test_memory_is_freed_only_after_the_last_borrower(gpu, start, killed):
    handle, used = gpu.run("""
x = y = None
used = np.stats()["used_bytes"]
x = np.array([0.0, 1, 2])
result = x[1:].share(), used
np.open_shared(x.share())[2] = 4
""")
    with start() as borrower:
        assert borrower.run("y = np.open_shared(handle); y += 1; result = y.device", handle=handle) == "cuda1"
        borrower.run(
            "with pytest.raises(ValueError, match='does not fit'): np.open_shared(handle)",
            handle=dataclasses.replace(handle, shape=(3,)),
        )
        assert gpu.run("result = x.tolist(); del x") == [0, 2, 5]
        assert gpu.run("np.flush(); result = np.stats()['used_bytes']") > used
        assert borrower.run("result = y.tolist()") == [2, 5]
        borrower.end(killed)
    gpu.run(
        """
deadline = time.monotonic() + 30
while np.stats()["used_bytes"] > used:
    assert time.monotonic() < deadline
    time.sleep(0.001)
with pytest.raises(ValueError, match="stale"):
    np.open_shared(handle)
""",
        handle=handle,
    )
