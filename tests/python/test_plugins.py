"""A plugin is a device like any other."""

import subprocess
from pathlib import Path

import numpy
import pytest

import ndfuse as np
from support import run_python

ROOT = Path(__file__).parents[2]


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    source, headers = ROOT / "examples/plugins/c/ledger.c", ROOT / "backends/plugin/include"
    library = tmp_path / "libndfuse_plugin_ledger.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", headers, source, "-o", library], check=True)
    (tmp_path / "libndfuse_plugin_broken.so").write_text("no library")
    monkeypatch.setenv("NDFUSE_PLUGIN_PATH", str(tmp_path))


def test_a_plugin_runs_what_it_can_and_the_rest_falls_back(plugins):
    assert "ledger" in np.devices()
    with pytest.raises(ValueError, match=r"'broken' does not start: .* cannot be loaded as a shared library"):
        np.use("broken")
    expected = numpy.arange(10_000).reshape(100, 100)
    with np.use("ledger"):
        a = np.array(expected)
        before = np.stats()
        assert a.device == "ledger"
        assert (a @ a - a * 3).sum() == (expected @ expected - expected * 3).sum()
        assert np.stats()["kernels"] - before["kernels"] == 4
        assert np.stats()["fallbacks"] == before["fallbacks"]
        halves = a / 2
        assert np.stats()["fallbacks"] == before["fallbacks"] + 1
    numpy.testing.assert_array_equal(numpy.asarray(halves), expected / 2)


def test_a_full_plugin_raises_memory_error(plugins):
    with np.use("ledger:1"), pytest.raises(MemoryError, match="the ledger is full"):
        np.arange(1_000_000).sum()


def test_code_can_name_the_folder_of_plugins(plugins, tmp_path):
    source = f"import ndfuse as np; np.configure(plugin_path={str(tmp_path)!r}); print('ledger' in np.devices())"
    assert run_python(source).stdout == "True\n"
