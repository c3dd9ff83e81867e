"""Random programs agree with NumPy on every device and tier, each in a process of its own."""

import json
import platform
from pathlib import Path

import pytest

from support import run_interpreter

SCRIPT = Path(__file__).with_name("random_programs.py")


def run(count, **settings):
    variables = {f"NDFUSE_{name.upper()}": str(value) for name, value in settings.items()}
    child = run_interpreter([SCRIPT, "0", str(count)], **variables)
    assert child.returncode == 0, child.stderr
    stats = json.loads(child.stdout)
    assert (stats["device"], stats["fallbacks"]) == (settings["device"], 0)
    assert stats["kernels"] > count
    return stats


def test_interpreter():
    stats = run(600, device="cpu", machine_code="off", eager_below=0, threads=1)
    assert (stats["machine_code_kernels"], stats["eager_kernels"]) == (0, 0)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the emitter is for x86-64")
def test_machine_code():
    stats = run(600, device="cpu", machine_code="always", eager_below=0, threads=3)
    assert stats["machine_code_kernels"] > stats["kernels"] / 2
    assert stats["eager_kernels"] == 0


def test_defaults():
    stats = run(600, device="cpu")
    assert 0 < stats["eager_kernels"] < stats["kernels"]


def test_opencl():
    # Few, since PoCL takes about half a second to build each kernel.
    stats = run(4, device="opencl0:0", eager_below=0)
    assert stats["transfers"] > 0 and stats["compilations"] > 0 and stats["eager_kernels"] == 0


def test_reference():
    stats = run(600, device="ndarray")
    assert (stats["eager_kernels"], stats["compilations"]) == (stats["kernels"], 0)
