"""Random programs agree with NumPy on every device and tier, each in a process of its own."""

import json
import platform
from pathlib import Path

import numpy
import pytest

import ndfuse
from program_lines import Pair, shrink
from support import run_interpreter

SCRIPT = Path(__file__).with_name("random_programs.py")


def run(count, steps=20, **settings):
    variables = {f"NDFUSE_{name.upper()}": str(value) for name, value in settings.items()}
    child = run_interpreter([SCRIPT, "0", str(count), str(steps)], **variables)
    assert child.returncode == 0, child.stderr
    stats = json.loads(child.stdout)
    assert (stats["device"], stats["fallbacks"]) == (settings["device"], 0)
    assert stats["kernels"] > count
    return stats


def test_interpreter():
    stats = run(400, device="cpu", machine_code="off", eager_below=0, threads=1)
    assert (stats["machine_code_kernels"], stats["eager_kernels"]) == (0, 0)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="the emitter knows no other processor")
def test_machine_code():
    stats = run(400, device="cpu", machine_code="always", eager_below=0, threads=3)
    assert stats["machine_code_kernels"] > stats["kernels"] / 2
    assert stats["eager_kernels"] == 0


def test_defaults():
    stats = run(400, device="cpu")
    assert 0 < stats["eager_kernels"] < stats["kernels"]


@pytest.mark.parametrize("device", ["opencl0:0", *(name for name in ndfuse.devices() if name == "cuda0")])
def test_gpu(device):
    # Few on PoCL, which takes about half a second to build each kernel.
    stats = run(20 if device == "cuda0" else 4, steps=6, device=device, eager_below=0)
    assert stats["transfers"] > 0 and stats["compilations"] > 0 and stats["eager_kernels"] == 0


def test_reference():
    stats = run(400, device="ndarray")
    assert (stats["eager_kernels"], stats["compilations"]) == (stats["kernels"], 0)


@pytest.mark.parametrize("read", ["same(x)", "same(x * 0)", "total(x, (0,))", "function('sin', x.astype('f4'))"])
def test_each_kind_of_read_notices_a_difference(read):
    pair = Pair()
    pair.want["x"], pair.got["x"] = numpy.array([1.0, 2.0]), numpy.array([-1.0, 2.0])
    with pytest.raises(AssertionError):
        pair.run(read)


def test_a_failing_program_shrinks_to_its_cause():
    lines = ["a = f(b)", "same((-(a[1:] // 3) + g(b, c))[::-1])", "del a"]
    assert shrink(lines, lambda lines: any("//" in line for line in lines)) == ["a // 3"]
