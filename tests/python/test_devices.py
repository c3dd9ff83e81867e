"""Choosing a device, and using one from several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import ndfuse as np
from support import LARGE, assert_same, run_python, sample

SHOW_DEVICE = "import ndfuse as np; np.ones(3).sum(); print(np.stats()['device'])"


def device():
    return np.stats()["device"]


def in_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_devices_and_stats():
    assert {"cpu", "ndarray"} <= set(np.devices())
    assert {"device", "kernels", "compilations", "allocations", "fallbacks", "peak_bytes"} <= set(np.stats())


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({}, "cpu"),
        ({"NDFUSE_DEVICE": "ndarray"}, "ndarray"),
        ({"GPUARRAY_DEVICE": "ndarray"}, "ndarray"),
        ({"NDFUSE_DEVICE": "cpu", "GPUARRAY_DEVICE": "ndarray"}, "cpu"),
    ],
)
def test_the_environment_chooses(settings, chosen):
    assert run_python(SHOW_DEVICE, **settings).stdout.split() == [chosen]


@pytest.mark.parametrize(
    ("name", "value"), [("NDFUSE_DEVICE", "cpu:x"), ("GPUARRAY_DEVICE", "cuda99"), ("NDFUSE_EAGER_BELOW", "many")]
)
def test_a_bad_setting_is_an_error_at_first_use(name, value):
    *trace, error = run_python("import ndfuse as np\nnp.ones(3)", **{name: value}).stderr.splitlines()
    assert error.startswith(f"ValueError: {name}") and value in error
    assert [line.strip() for line in trace if "File" in line] == ['File "<string>", line 2, in <module>']


def test_a_call_chooses_for_every_thread():
    program = """
import threading, ndfuse as np
def show():
    print(np.stats()["device"])
for device in ("ndarray", "cpu"):
    np.use(device)
    show()
    thread = threading.Thread(target=show)
    thread.start()
    thread.join()
held = np.use("ndarray")
with np.use("cpu"):
    show()
show()
"""
    assert run_python(program).stdout.split() == ["ndarray", "ndarray", "cpu", "cpu", "cpu", "ndarray"]


def test_blocks_nest_and_end():
    outside = device()
    with np.use("ndarray"):
        with pytest.raises(KeyError), np.use("cpu"):
            assert device() == "cpu"
            raise KeyError
        assert device() == "ndarray"
        np.use("cpu")
        assert device() == "cpu"
    assert device() == in_another_thread(device) == outside


def test_a_block_does_not_reach_other_threads():
    outside = device()
    other = "ndarray" if outside == "cpu" else "cpu"
    block = np.use(other)
    assert in_another_thread(device) == outside
    with block:
        assert (device(), in_another_thread(device)) == (other, outside)


def test_an_array_stays_on_its_device_until_it_is_brought():
    with np.use("ndarray"):
        a = np.arange(4.0)
    with np.use("cpu"):
        np.flush()
        before = np.stats()["kernels"]
        assert (a * 2).sum() == 12
        assert np.stats()["kernels"] == before
        with pytest.raises(RuntimeError, match="cannot use an array on device 'cpu'"):
            a + np.ones(4)
        assert_same(np.asarray(a, device="cpu") + np.ones(4), numpy.arange(4.0) + 1)


@pytest.mark.parametrize("size", [8, 20 * LARGE])
def test_threads_share_arrays(size):
    values = sample(size)
    shared, rows, start = np.array(values) * 2, np.zeros((4, size)), threading.Barrier(4)

    def work(k):
        start.wait()
        for _ in range(30):
            rows[k] += 1
            result = np.sort(shared * k + 1)
        return result

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert_same(results, [numpy.sort(values * 2 * k + 1) for k in range(4)])
    assert_same(rows, numpy.full((4, size), 30.0))


def test_each_thread_has_its_own_error_state():
    zero = np.zeros(LARGE)

    def divide_quietly():
        with np.errstate(divide="ignore"):
            return (1 / zero).max()

    with np.errstate(divide="raise"):
        assert in_another_thread(divide_quietly) == numpy.inf
        with pytest.raises(FloatingPointError):
            1 / zero


@pytest.mark.parametrize("size", [6, LARGE])
@pytest.mark.parametrize("other", ["ndarray", "opencl0:0"])
def test_arrays_move_between_devices_only_when_asked(other, size):
    values = sample((2, size))
    near = np.asarray(values, device="cpu", copy=True).T[::-1]
    far = (near * 2).to_device(other)
    assert (near.device, far.device, (far + 1).device, np.zeros_like(far).device) == ("cpu", other, other, other)
    assert far.to_device(other) is far
    with pytest.raises(RuntimeError, match=f"on device 'cpu' cannot use an array on device '{other}'"):
        near + far
    far += 1
    back = far.to_device("cpu")
    far[...] = 0
    assert_same(back - near, values.T[::-1] * 2 + 1 - values.T[::-1])


def test_a_device_argument_chooses_for_one_call():
    with np.use("cpu"):
        model = np.ones(3)
        made = [
            np.zeros(3, device="ndarray"),
            np.arange(3, device="ndarray"),
            np.linspace(0, 1, 3, device="ndarray"),
            np.ones_like(model, device="ndarray"),
            np.asarray(model, device="ndarray"),
        ]
        assert [array.device for array in made] == ["ndarray"] * 5
        assert np.ones(3).device == "cpu"
        assert np.asarray(made[0]) is made[0]
        assert np.array(made[0]).device == "ndarray"
        with pytest.raises(ValueError, match="as in cuda0"):
            np.zeros(3, device="cuda:0")
        with pytest.raises(TypeError):
            np.add(model, 1, device="cpu")


def test_errstate_raises_at_its_line_on_a_gpu_too():
    program = "import ndfuse as np\na = np.zeros(100_000)\nnp.seterr(divide='raise')\nb = 1 / a\nprint('missed')"
    child = run_python(program, NDFUSE_DEVICE="opencl0:0")
    assert child.stdout == ""
    assert "line 4" in child.stderr and "FloatingPointError: divide by zero" in child.stderr


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("copy", [None, True])
def test_from_dlpack_keeps_or_takes_a_device(size, copy):
    ours = np.zeros(size, device="ndarray")
    same, moved = np.from_dlpack(ours, copy=copy), np.from_dlpack(ours, device="cpu", copy=copy)
    foreign = np.from_dlpack(numpy.ones(size), device="ndarray", copy=copy)
    assert (same.device, moved.device, foreign.device) == ("ndarray", "cpu", "ndarray")
    ours += 2
    assert (same.tolist(), foreign.tolist()) == ([0 if copy else 2] * size, [1] * size)
