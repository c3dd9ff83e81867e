"""SciPy, scikit-learn, pandas and matplotlib give the same results on ndfuse's arrays as on NumPy's."""

import cmath
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import run_interpreter

PROGRAM = Path(__file__).with_name("library_calls.py")
# The interpreter's options, the module that the program imports, and ndfuse's settings.
WAYS = {
    "numpy": ([], "numpy", {}),
    "imported": ([], "ndfuse", {"NDFUSE_EAGER_BELOW": "0"}),
    "runner": (["-m", "ndfuse"], "numpy", {}),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")

    def run(way):
        options, module, settings = WAYS[way]
        child = run_interpreter([*options, PROGRAM, module, folder / way], **settings)
        assert child.returncode == 0, child.stderr
        return pickle.loads((folder / way).read_bytes())

    with ThreadPoolExecutor() as pool:
        return dict(zip(WAYS, pool.map(run, WAYS), strict=True))


def is_close(got, want):
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(is_close, got, want))
    if isinstance(want, (float, complex)) and type(got) is type(want):
        return cmath.isclose(got, want, rel_tol=1e-7, abs_tol=1e-9) or (cmath.isnan(got) and cmath.isnan(want))
    return type(got) is type(want) and got == want


@pytest.mark.parametrize("way", ["imported", "runner"])
def test_libraries_take_and_return_our_arrays(way, results):
    (their_module, theirs), (our_module, ours) = results["numpy"], results[way]
    assert (their_module, our_module) == ("numpy", "ndfuse")
    wrong = [
        f"{source}\n{ours[source]!s:.1500}\nnot {want!s:.300}"
        for source, want in theirs.items()
        if isinstance(want, Exception) or not is_close(ours[source], want)
    ]
    assert not wrong, "\n\n".join(wrong)
