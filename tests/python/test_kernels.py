"""Kernels from C source. Each distinct program takes PoCL half a second to build, so one serves many checks."""

import pickle

import numpy
import pytest

import ndfuse
from support import LARGE, assert_same, run_python, sample

pytestmark = pytest.mark.usefixtures("device")

squared_diff = ndfuse.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "squared_diff")
norm = ndfuse.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "norm")
REVERSE_ROWS = r"""
extern "C" __global__ void unused(float* x) { x[0] = 1; }
extern "C" __global__ void reverse_rows(const float* __restrict__ x, float* y, long long width, float scale) {
    extern __shared__ float row[];
    int start = (blockIdx.y * gridDim.x + blockIdx.x) * width;
    row[threadIdx.x] = x[start + threadIdx.x];
    __syncthreads();
    y[start + threadIdx.x] = scale * row[blockDim.x - 1 - threadIdx.x];
}
"""


@pytest.fixture(params=["opencl0:0", *(name for name in ndfuse.devices() if name == "cuda0")])
def device(request):
    with ndfuse.use(request.param):
        yield request.param


def test_broadcasting_and_views():
    x, y = sample((40, 3, 50), "f4"), sample((50, 1, 120), "f4", seed=1)
    ours, theirs = ndfuse.array(x), ndfuse.array(y)
    want = (x[::-1, :, ::-1] - y.T[::3]) ** 2
    numpy.testing.assert_array_equal(squared_diff(ours[::-1, :, ::-1], theirs.T[::3]), want)
    assert_same(squared_diff(ours.T, ours.T), numpy.zeros_like(x.T))
    assert_same(squared_diff(ours[:0], 1), x[:0])
    assert_same(squared_diff(ndfuse.array(5, "f4"), ndfuse.array(2, "f4")), numpy.float32(9))


def test_outputs_may_overlap_inputs():
    want = sample(LARGE, "f4")
    x, host = ndfuse.array(want), numpy.zeros(LARGE, "f4")
    assert pickle.loads(pickle.dumps(squared_diff))(x, ndfuse.zeros_like(x), out=host) is host
    numpy.testing.assert_array_equal(host, want**2)
    squared_diff(x[:-2], x[2:], x[1:-1])
    want[1:-1] = (want[:-2] - want[2:]) ** 2
    assert_same(x, want)


def test_a_loop_keeps_program_order_and_compiles_once():
    axpy = ndfuse.ElementwiseKernel(
        "double a, double *x, double *y",
        "if (x[i] < 0) return;\ny[i] += scaled(a, x[i]) // no semicolon",
        preamble="__device__ inline double scaled(double a, double x) { return a * x; }",
    )
    x, y, counts = ndfuse.array(numpy.arange(LARGE) - 1.0), ndfuse.array(numpy.zeros(LARGE)), []
    for step in range(1, 4):
        before = y + 0.5
        axpy(step, (x + 0.5)[step:], y[step:])
        assert before[-1] + step * (LARGE - 1.5) == y[-1] + 0.5
        counts.append(ndfuse.stats()["compilations"])
    assert counts[0] == counts[2]
    axpy(1.0, x[:2], y[:2])
    assert y[:4].tolist() == [0, 0.5, 4.5, 15]


def test_raw_arguments_and_the_index():
    kernel = ndfuse.ElementwiseKernel(
        "T x, raw T y, raw float32 counts, T z",
        "z = x + y[_ind.size() - i - 1] + y.size() + fabsf(n); atomicAdd(&counts[i % 2], 1)",
    )
    x = ndfuse.arange(12, dtype="f2").reshape(3, 4)
    want, counts = numpy.array(x), ndfuse.zeros(4, "f4")
    kernel(x, x.T, counts[::2], x)
    assert_same(x, want + want.T.ravel()[::-1].reshape(3, 4) + 24)
    assert counts.tolist() == [6, 0, 6, 0]


def test_all_raw_arguments_need_a_size():
    reverse = ndfuse.ElementwiseKernel("int *x, int *y", "y[n - 1 - i] = x[i + 1]")
    x = ndfuse.arange(5, dtype="i4")
    with pytest.raises(ValueError, match="needs a size"):
        reverse(x, x)
    assert reverse(x, x, size=3).tolist() == [3, 2, 1, 3, 4]


def test_every_kind_of_element():
    kernel = ndfuse.ElementwiseKernel(
        "bool flag, uint8 small, complex128 shift, float16 h, C z",
        "bool sign, float16 halved, C moved",
        "sign = flag * small; halved = h / 2; moved.re = z.re + shift.im; moved.im = small",
    )
    got = kernel(ndfuse.array([True, False]), 128, 2j, 3.0, ndfuse.array([1, 2], "c8"))
    assert_same(got, (numpy.array([True, False]), numpy.full(2, 1.5, "f2"), numpy.array([3 + 128j, 4 + 128j], "c8")))


def test_reductions():
    x = sample((3, 2500), "f4")
    ours = ndfuse.array(x)
    for axis, keepdims in [(None, False), (1, True), (-1, False), (0, False)]:
        want = numpy.linalg.norm(x, axis=axis, keepdims=keepdims)
        assert_same(norm(ours, axis=axis, keepdims=keepdims), want, ulps=16)
    assert norm(ours[:, :0], axis=1).tolist() == [0, 0, 0]
    assert norm(ours[:0], axis=1).shape == (0,)
    assert norm(numpy.ones(1_440_000, "f4")) == 1200
    norm(ours, axis=1, out=ours[:, 0])
    assert_same(ours[:, 0].copy(), numpy.linalg.norm(x, axis=1), ulps=16)


def test_a_reduction_with_a_type_of_its_own():
    nearest = ndfuse.ReductionKernel(
        "double *a, double *b, double scale",
        "int64 at, double mean",
        "{fabs(a[i] - b[i]), a[i], i}",
        "closer(a, b)",
        "at = a.at; mean = scale * a.sum / (_in_ind.size() / _out_ind.size())",
        "{INFINITY, 0, -1}",
        reduce_type="Best",
        preamble="""typedef struct { double distance, sum; int64_t at; } Best;
        Best closer(Best a, Best b) { Best c = a.distance < b.distance ? a : b; c.sum = a.sum + b.sum; return c; }""",
    )
    x, y = sample((50, 2, 60)), sample(60, seed=1)
    at, mean = nearest(ndfuse.array(x), ndfuse.array(y), 2, axis=(2, 0))
    assert_same(at, abs(x - y).transpose(1, 0, 2).reshape(2, -1).argmin(axis=1))
    assert_same(mean, 2 * x.mean(axis=(0, 2)), ulps=16)


def test_a_raw_kernel():
    kernel, x = ndfuse.RawKernel(REVERSE_ROWS, "reverse_rows"), sample((7, 8), "f4")
    y = ndfuse.zeros((8, 6), "f4")
    kernel((2, 3), (8,), (ndfuse.array(x)[1:], y.T, 8, 2), shared_mem=32)
    numpy.testing.assert_array_equal(y.T, 2 * x[1:, ::-1])
    kernel(0, 8, (y, y, 8, 2))
    for error, cause, block, arguments in [
        (TypeError, "takes 4 arguments", 8, (y, y)),
        (TypeError, "'x' must be float32, not float64", 8, (y.astype(float), y, 8, 2)),
        (TypeError, "'width' must be int64, not float64", 8, (y, y, 0.5, 2)),
        (TypeError, "'y' must be an array", 8, (y, 1, 8, 2)),
        (ValueError, "has from 1 to", (1024, 1024), (y, y, 8, 2)),
        (ValueError, "one to three axes", (), (y, y, 8, 2)),
    ]:
        with pytest.raises(error, match=cause):
            kernel(1, block, arguments)
    with pytest.raises(ValueError, match="It has: unused, reverse_rows"):
        ndfuse.RawKernel(REVERSE_ROWS, "reverse")


def test_a_raw_kernel_in_opencl_c(device):
    kernel = ndfuse.RawKernel("__kernel void run(__global int* x, int k) { x[get_global_id(0)] *= k; }", "run")
    x = ndfuse.arange(5, dtype="i4")
    if device.startswith("cuda"):
        with pytest.raises(ValueError, match="is OpenCL C"):
            kernel(2, 2, (x[1:], 3))
    else:
        kernel(2, 2, (x[1:], 3))
        assert x.tolist() == [0, 3, 6, 9, 12]


def test_a_compile_error_shows_the_line_and_loses_nothing():
    x = ndfuse.ones(3)
    with pytest.raises(
        ValueError, match=r"'broken' does not .*: expression, line 2:\n    x = twice \+ typo;\n(?s:.*)typo"
    ):
        ndfuse.ElementwiseKernel("T x", "T twice = 2 * x;\n  x = twice + typo;\n", name="broken")(x)
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("x", "needs a type and a name"),
        ("real x", "has the type 'real'"),
        ("T x, T i", "reserved"),
        ("T x, T x", "two parameters"),
        ("T y", "has no output"),
        ("T x\0", "zero byte"),
    ],
)
def test_bad_definitions(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        ndfuse.ElementwiseKernel(parameters, "x = 1")


def test_bad_calls():
    x = ndfuse.ones(3, "i1")
    for error, cause, arguments in [
        (TypeError, r"takes 2 to 3 arguments \(x, y, z\), not 1", (x,)),
        (TypeError, "'y' must be int8, not float64", (x, ndfuse.ones(3))),
        (TypeError, "'y' must be int8, not float64", (x, 0.5)),
        (OverflowError, "300 out of bounds", (x, 300)),
        (TypeError, "argument 2 must be", (x, "1")),
        (TypeError, "'z' must be an array", (x, x, 1)),
        (ValueError, "could not be broadcast", (x, x[:2])),
        (ValueError, "must have the shape", (x, x, x[:1])),
        (ValueError, "read-only", (x, x, ndfuse.broadcast_to(x, 3))),
        (RuntimeError, "cannot use an array on device 'cpu'", (x, x.to_device("cpu"))),
        (RuntimeError, "'cpu' has no C compiler.*ndfuse.elementwise", (x.to_device("cpu"), 1)),
    ]:
        with pytest.raises(error, match=cause):
            squared_diff(*arguments)
    with pytest.raises(ValueError, match="overlaps output"):
        ndfuse.ElementwiseKernel("T x, T y", "x = y = 0")(x, x[::-1])


def test_another_process_finds_the_kernel_on_disk(device, tmp_path):
    source = "import ndfuse as np; x = np.ones(3); np.ElementwiseKernel('T x', 'x++')(x)\n"
    source += "print(x.sum(), np.stats()['compilations'])"
    runs = [run_python(source, NDFUSE_DEVICE=device, NDFUSE_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [run.stdout for run in runs] == ["6.0 1\n", "6.0 0\n"], runs[0].stderr
