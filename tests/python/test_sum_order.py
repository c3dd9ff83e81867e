"""A float sum's bits depend on its operand alone, and on `cpu` most are NumPy's."""

import json
from pathlib import Path

import numpy
import pytest

import ndfuse as np
from support import run_interpreter, sample

CASES = 150


def run(**settings):
    done = run_interpreter([Path(__file__).with_name("sum_orders.py"), 0, CASES], **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_no_setting_changes_a_sum():
    runs = [
        run(NDFUSE_THREADS=threads, NDFUSE_MACHINE_CODE=tier, NDFUSE_EAGER_BELOW=eager_below)
        for threads, tier, eager_below in [("1", "off", "0"), ("2", "always", "0"), ("5", "auto", "4000")]
    ]
    runs.append(run(NDFUSE_THREADS="3", NDFUSE_EAGER_BELOW="1000000"))
    assert len({run["digest"] for run in runs}) == 1
    assert runs[0]["as_numpy"] > CASES / 2
    assert runs[0]["kernels"] < runs[3]["kernels"] * 0.7, "little was fused"


@pytest.mark.parametrize("device", ["cpu", "opencl0:0"])
@pytest.mark.parametrize("dtype", "fd")
def test_a_row_is_summed_alike_among_any_others(device, dtype):
    for length in (3, 10, 16, 100, 5000, 70_000):
        rows = sample((max(3, 300_000 // length), length), dtype)
        # Fewer elements than this are summed on the host.
        counts = {max(1, 5000 // length), len(rows) // 2, len(rows)} | ({1, 2} if device == "cpu" else set())
        with np.use(device):
            assert len({float(np.array(rows[:count]).sum(1)[0]) for count in counts}) == 1, length


@pytest.mark.parametrize("height", [100, 4096, 20_001])
def test_a_column_is_summed_alike_among_any_others(height):
    columns = sample((height, 200))
    with np.use("cpu"):
        assert len({float(np.array(columns[:, :count].copy()).sum(0)[0]) for count in (2, 3, 40, 200)}) == 1


@pytest.mark.parametrize("dtype", "fd")
def test_a_long_sum_has_numpys_bits(dtype):
    values = sample(3_000_017, dtype)
    with np.use("cpu"):
        ours = np.array(values)
        assert (ours.sum(), (ours * ours).sum()) == (values.sum(), (values * values).sum())
        assert not numpy.signbit(np.full(100_000, -0.0, dtype).sum())
