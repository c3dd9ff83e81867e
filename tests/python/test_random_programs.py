"""Random programs agree with NumPy on every device and tier, each in a process of its own."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("random_programs.py")


def run(count, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NDFUSE_")}
    environment |= {f"NDFUSE_{name.upper()}": str(value) for name, value in settings.items()}
    child = subprocess.run([sys.executable, SCRIPT, "0", str(count)], env=environment, capture_output=True, text=True)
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
    stats = run(8, device="opencl0:0", eager_below=0)
    assert stats["transfers"] > 0 and stats["compilations"] > 0 and stats["eager_kernels"] == 0


def test_reference():
    stats = run(600, device="ndarray")
    assert (stats["eager_kernels"], stats["compilations"]) == (stats["kernels"], 0)
