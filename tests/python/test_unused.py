"""A result that nothing reads is still evaluated, and its warnings are there whenever a program looks for them."""

import warnings

import numpy
import pytest

import ndfuse as np
from counting import Counted, noise
from support import LARGE, run_python


@pytest.fixture(autouse=True)
def on_cpu():
    with np.use("cpu"):
        yield


@pytest.mark.parametrize(
    "statement",
    [
        "a @ a",
        "c = a @ a",
        "np.sin(a)",
        "c = a * b + 1",
        "a.copy()",
        "a.sum(axis=0)",
        "np.cumsum(a)",
        "np.ones(a.shape)",
        "np.sin(a)[0]",
        "np.add(a, a, out=b)",
        "np.add(a[-8:], a[-8:], out=b[-8:])",
        "b[:] = a",
        "a[a > 1.1]",
    ],
)
def test_each_turn_of_a_timed_loop_runs(statement):
    names = {"np": np, "a": noise(520, 520)[0], "b": noise(520, 520)[0]}
    with Counted() as counted:
        exec(f"for _ in range(20): {statement}", names)
    assert counted.kernels >= 20


def test_a_fill_that_is_overwritten_costs_no_pass():
    a, _ = noise(LARGE)
    with Counted() as counted:
        out = np.ones(LARGE)
        out[:] = a * 2
    assert counted.kernels == 1


@pytest.mark.parametrize("statement", ["np.sqrt(x)", "y = np.sqrt(x)", "np.sqrt(x)[-1]", "y = np.sqrt(x); y[:] = 0"])
@pytest.mark.parametrize("look", [len, bool, list, repr, lambda seen: seen[0].category, lambda seen: seen != []])
def test_a_recorded_list_is_complete_when_it_is_read(statement, look):
    names = {"np": np, "x": np.arange(LARGE) - 1.0}
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        exec(statement, names)
        assert look(seen) not in (0, [], "[]")
    assert [str(warning.message) for warning in seen] == ["invalid value encountered in sqrt"]


def test_each_operation_warns_once():
    x = np.arange(float(LARGE))
    np.flush()
    with warnings.catch_warnings(record=True, action="always") as seen:
        y = 1 / x
        assert y.sum() == y.max() == y[0] and len(seen) == 1
        for _ in range(3):
            np.log(x)
        assert len(seen) == 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_usual_assertions_see_a_dropped_results_warning():
    x = np.arange(LARGE) - 1.0
    numpy.testing.assert_warns(RuntimeWarning, np.log, x)
    with pytest.warns(RuntimeWarning, match="sqrt"):
        np.sqrt(x)
    with pytest.raises(AssertionError), numpy.testing.assert_no_warnings():
        np.sqrt(x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning):
            np.sqrt(x)


def test_recording_warnings_leaves_fusion_on_and_stores_no_recipe():
    x, _ = noise(3000)
    with warnings.catch_warnings(record=True) as seen:
        np.flush()
        before = np.stats()
        differences = x[:, None] - x
        assert (differences * differences + 1).sum() > 0 and not seen
        assert np.stats()["kernels"] - before["kernels"] == 1
        assert np.stats()["used_bytes"] - before["used_bytes"] < differences.nbytes / 100


def test_an_exit_gives_the_warnings_of_pending_work():
    child = run_python("import ndfuse as np\ny = np.sqrt(np.arange(6000) - 1.0)")
    assert "<string>:2: RuntimeWarning: invalid value encountered in sqrt" in child.stderr
