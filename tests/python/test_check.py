"""`python -m ndfuse --check`. Faults of fused kernels, and rounding that grows, are in `tests/command/diff.rs`."""

import re
import subprocess
from pathlib import Path

import pytest

import ndfuse as np
from support import run_interpreter

ROOT = Path(__file__).parents[2]
SCRIPT = """\
import sys, numpy as np
a = np.arange(10_000)
b = a + 1
c = a * b
print((c - a).sum())
sys.exit(int(sys.argv[1]))
"""


def check(*arguments, **options):
    return run_interpreter(["-m", "ndfuse", "--check", *arguments], **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the script, and the example plugin with one wrong product."""
    folder = tmp_path_factory.mktemp("check")
    source = (ROOT / "examples/plugins/c/ledger.c").read_text().replace("= x * y;", "= x * y + (x == 4321);")
    options = ["-shared", "-fPIC", "-I", ROOT / "backends/plugin/include", "-o", "libndfuse_plugin_faulty.so"]
    subprocess.run(["cc", *options, "-xc", "-"], input=source, text=True, cwd=folder, check=True)
    (folder / "model.py").write_text(SCRIPT)
    return folder


@pytest.mark.parametrize(("own_status", "status"), [(0, 1), (7, 7)])
def test_a_faulty_device_is_caught_at_its_line(folder, own_status, status):
    child = check("model.py", own_status, cwd=folder, NDFUSE_DEVICE="faulty", NDFUSE_PLUGIN_PATH=str(folder))
    first, source, _, *values = child.stderr.splitlines()
    assert (child.returncode, first) == (status, f"ndfuse: {folder}/model.py:4: faulty parts from the reference")
    assert source == "    c = a * b"
    assert values == ["  element [4321] differs, the first of 1", "  faulty: 18675363", "  reference: 18675362"]


@pytest.mark.parametrize("device", ["cpu", *{"cuda0"} & set(np.devices())])
def test_a_sound_run_agrees_and_is_fused_as_ever(device, tmp_path):
    source = """
import os, numpy as np
x = np.linspace(0, 1, 50_000); np.flush()
before = np.stats()["kernels"]
np.sin(x * x + 1).sum()
print(np.stats()["kernels"] - before, flush=True)
seen = np.asarray(x).__array__(); seen[3] = 5
assert x.max() == 5
"""
    child = check("-c", source, NDFUSE_DEVICE=device, TMPDIR=str(tmp_path))
    assert (child.returncode, child.stdout, list(tmp_path.iterdir())) == (0, "1\n", [])
    assert re.fullmatch(rf"ndfuse: {device} agrees with the reference on \d+ instructions and \d reads\n", child.stderr)


def test_a_program_that_raises_is_checked_too():
    child = check("-c", "import numpy; numpy.arange(5).sum(); numpy.ones(2)[2]")
    assert child.returncode == 1 and child.stderr.startswith("ndfuse: cpu agrees") and "_check" not in child.stderr
    assert child.stderr.splitlines()[-1].startswith("IndexError")


def test_a_run_on_the_reference_is_not_said_to_agree():
    child = check("-c", "import numpy; numpy.arange(5).sum()", NDFUSE_DEVICE="ndarray")
    assert child.stderr == "ndfuse: nothing was checked: no work ran on a device other than the reference\n"


def test_an_iterative_solver_raises_no_false_alarm():
    child = check(ROOT / "examples/conjugate_gradients.py", "--small")
    assert child.returncode == 0 and child.stderr.startswith("ndfuse: cpu agrees"), child.stderr
