"""Hot Python loops become machine code, and nothing else shows it."""

import ast
import sys
from pathlib import Path

import pytest

import ndfuse
from support import run_interpreter

HERE = Path(__file__).parent
PROGRAM = """
import ndfuse as np
def count(values):
    for i in range(1, len(values)):
        values[i] = values[i - 1] + i
    return values[-1]
total = 0
for i in range(2000):
    total += i
print(count(np.zeros(2000)), total, [loop["line"] for loop in np._native.hot_loops() if loop["is_compiled"]])
"""

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="loops are compiled on Python 3.11 to 3.14")


@pytest.mark.parametrize(
    ("name", "device", "count"),
    [("cases", "cpu", 19), ("objects", "cpu", 6), ("queued", "cpu", 3), ("queued", "ndarray", 2)],
)
def test_hot_loops_at_the_usual_thresholds(name, device, count):
    done = run_interpreter(["-m", "ndfuse", HERE / "loops" / f"{name}.py"], NDFUSE_THREADS="2", NDFUSE_DEVICE=device)
    assert (done.stdout, done.stderr) == (f"{count} checks\n", "")


@pytest.mark.parametrize("first_seed", [0, 1000])
def test_random_loops_agree(first_seed):
    done = run_interpreter(["-m", "ndfuse", HERE / "random_loops.py", first_seed, 60], NDFUSE_THREADS="2")
    assert done.returncode == 0, done.stdout + done.stderr
    counts = ast.literal_eval(done.stdout.splitlines()[-1])
    assert counts["differing"] == 0 and counts["compiled loops still kept"] >= 40


@pytest.mark.parametrize(
    "test", ["2 < 3 <= values", "3 > 1 and values < 2", "i >= 0 and not values", "[gone for _ in values]"]
)
def test_a_failed_test_has_its_error_and_its_columns(tmp_path, test):
    lines = ["values = gone = numpy.ones(2)", "del gone", "for i in range(2):", f"    if {test}: pass"]
    (tmp_path / "script.py").write_text("import numpy\ndef main():\n    " + "\n    ".join(lines) + "\nmain()")
    arguments = ["-m", "ndfuse", tmp_path / "script.py"]
    compiled, plain = (run_interpreter(arguments, NDFUSE_COMPILE_LOOPS=mode).stderr for mode in ("always", "off"))
    assert ("'gone'" if "gone" in test else "ambiguous") in plain and compiled == plain


@pytest.mark.parametrize(("setting", "lines"), [("auto", [8, 4]), ("off", [])])
def test_a_script_that_imports_ndfuse_follows_the_setting(tmp_path, setting, lines):
    (tmp_path / "script.py").write_text(PROGRAM)
    done = run_interpreter([tmp_path / "script.py"], NDFUSE_COMPILE_LOOPS=setting)
    assert (done.stdout, done.stderr) == (f"1999000.0 1999000 {lines}\n", "")


def test_the_decorator_reaches_code_without_crossings():
    @ndfuse.compile_loops
    def count(turns):
        total = 0
        for i in range(turns):
            total += i
        return total

    assert count(2000) == 1999000
    assert [loop["is_compiled"] for loop in ndfuse._native.hot_loops() if loop["file"] == __file__] == [True]


def test_the_decorator_says_what_it_cannot_take():
    with pytest.raises(TypeError, match="takes a Python function, not builtin"):
        ndfuse.compile_loops(len)
    function = (lambda: None).__class__((lambda: 1).__code__.replace(co_filename="/nowhere.py"), {})
    with pytest.warns(RuntimeWarning, match="cannot be found"):
        assert ndfuse.compile_loops(function)() == 1
