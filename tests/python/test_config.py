"""Settings from code, variables and a file, and logs."""

import json
import re

import pytest

import ndfuse as np
from ndfuse import _config
from support import run_python

SHOW = "import ndfuse, json; print(json.dumps(ndfuse.configure()))"


@pytest.fixture(autouse=True)
def restored():
    yield
    np.configure(**dict.fromkeys(["fusion", "eager_below", "memory_limit", "log", "fallback", "plugin_path"]))


def test_code_outranks_variables_which_outrank_the_file(tmp_path):
    file = '\ufeff# Ours\r\nthreads = 3\r\nsplit_from = 1_000\r\nmemory_limit = "1.5 GiB"\r\nmachine_code = false\r\n'
    (tmp_path / "ndfuse.toml").write_bytes(file.encode())
    source = f"import ndfuse; ndfuse.configure(threads=5); {SHOW}; ndfuse.configure(threads=None); {SHOW}"
    child = run_python(source, cwd=tmp_path, NDFUSE_THREADS="4", NDFUSE_SPLIT_FROM="2e3", NDFUSE_MEMORY_LIMIT="")
    first, second = map(json.loads, child.stdout.splitlines())
    expected = {"threads": 5, "split_from": 2000, "memory_limit": 3 << 29, "machine_code": "off", "eager_below": 4000}
    assert first == first | expected
    assert second == first | {"threads": 4}


def test_the_annotations_name_every_setting():
    assert list(_config._Changes.__annotations__) == list(np.configure())


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        ("memory_limit", "4GiB", 4 << 30),
        ("memory_limit", " 4 gb", 4_000_000_000),
        ("memory_limit", "512M", 512 << 20),
        ("memory_limit", 8e9, 8_000_000_000),
        ("memory_limit", "None", None),
        ("memory_limit", 0, None),
        ("fusion", "0", False),
        ("eager_below", np.int64(7), 7),
        ("log", "WARNING", "warn"),
        ("plugin_path", "/a::/b", ["/a", "/b"]),
    ],
)
def test_spellings(key, given, value):
    np.configure(**{key: given})
    assert np.configure()[key] == value


@pytest.mark.parametrize(
    ("key", "given", "message"),
    [
        ("memory_limt", 1, "'memory_limt' is not a setting (the nearest is 'memory_limit')"),
        ("log_level", "info", "(the nearest is 'log')"),
        ("zzz", 1, "'zzz' is not a setting. The settings are device, threads,"),
        ("log", "debgu", "log must be off, error, warn, info or debug, not 'debgu' (the nearest is 'debug')"),
        ("device", "cpuu", "(the nearest is 'cpu')"),
        ("threads", 0, "threads must be a number from 1 to 1024, or auto, not '0'"),
        ("threads", True, "threads must be"),
        ("eager_below", "4.000", "eager_below must be"),
        ("trace", True, "trace must be a path"),
        *[("memory_limit", size, "memory_limit must be") for size in [-1, 1.5, "GB", "4,5GB", "4é", "nan", 10**30]],
        ("threads", 77, "is open: set it before the first operation, or in NDFUSE_THREADS"),
        ("clock_flush", False, "clock_flush is read before the program starts"),
    ],
)
def test_a_refused_call_names_the_cause_and_changes_nothing(key, given, message):
    np.ones(1)
    before = np.configure()
    with pytest.raises(ValueError, match=re.escape(message)):
        np.configure(fusion=False, **{key: given})
    assert np.configure() == before


def test_settings_from_code_take_effect():
    source = """
import sys, ndfuse as np
assert "logging" not in sys.modules
np.configure(threads=1, machine_code="always", log="info")
def kernels(size):
    x = np.ones(size); np.flush()
    before = np.stats()["kernels"]
    assert (x * x + 1).max() == 2
    return np.stats()["kernels"] - before
assert (kernels(50_000), kernels(10)) == (1, 3)
np.configure(eager_below=0); assert kernels(10) == 1
np.configure(fusion=False); assert kernels(50_000) == 3
np.configure(**np.configure())
np.use("cpu"); np.configure(device="ndarray", fallback="error")
assert np.ones(1).device == np.configure()["device"] == "ndarray"
np.bartlett(5)
"""
    lines = run_python(source).stderr.splitlines()
    assert lines[:2] == ["ndfuse: using cpu: the host's processor", "ndfuse: using ndarray: the reference backend"]
    assert lines[-1].startswith("RuntimeError: ndfuse: numpy.bartlett falls back")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nthread = 2", ":2: 'thread' is not a setting (the nearest is 'threads')"),
        ("memory_limit = 4GiB", ":1: 'memory_limit = 4GiB' is not TOML"),
        ("[ndfuse]\nthreads = 2", ":1: 'ndfuse' is a table"),
        ('trace = "victim"', "may not set trace. If you trust it, name it in NDFUSE_CONFIG"),
        ('plugin_path = ["."]', "may not set plugin_path"),
        ('device = "mpi:ledger:victim"', "may not choose 'mpi:ledger:victim'"),
    ],
)
def test_a_bad_or_overreaching_file_is_refused(tmp_path, text, message):
    (tmp_path / "ndfuse.toml").write_text(text)
    error = run_python("import ndfuse; ndfuse.ones(1)", cwd=tmp_path).stderr.splitlines()[-1]
    assert error.startswith(f"ValueError: {tmp_path}/ndfuse.toml:") and message in error
    assert [file.name for file in tmp_path.iterdir()] == ["ndfuse.toml"]


def test_a_named_file_may_set_paths_which_start_at_its_folder(tmp_path):
    (tmp_path / "mine.toml").write_text('trace = "run.ndt"\nplugin_path = ["~/plugins", "/b"]')
    child = run_python(f"{SHOW}; ndfuse.ones(3).sum()", NDFUSE_CONFIG=str(tmp_path / "mine.toml"), HOME="/home/a")
    assert json.loads(child.stdout)["plugin_path"] == ["/home/a/plugins", "/b"]
    assert "add.reduce" in (tmp_path / "run.ndt").read_text()


def test_an_unknown_variable_is_a_warning():
    child = run_python("import logging, ndfuse; print(ndfuse.ones(1))", NDFUSE_THREAD="1", NDFUSE_TEST_ANY="1")
    warning = "the variable 'NDFUSE_THREAD' is not a setting, and is ignored (the nearest is 'NDFUSE_THREADS')"
    assert (child.stdout, child.stderr) == ("[1.]\n", f"ndfuse: {warning}\n")


def test_logs_reach_logging_whose_handlers_may_use_arrays():
    source = """
import ndfuse as np, logging, threading
class Handler(logging.Handler):
    def emit(self, record):
        print(record.name, record.levelname, record.getMessage(), np.arange(10_000).sum())
logging.basicConfig(level=logging.INFO, handlers=[Handler()])
thread = threading.Thread(target=np.ones, args=[1]); thread.start(); thread.join()
np.configure(log="off"); np.use("ndarray")
"""
    child = run_python(source)
    assert (child.stdout, child.stderr) == ("ndfuse INFO using cpu: the host's processor 49995000\n", "")
