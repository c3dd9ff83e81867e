"""The benchmark command works from the installed package. Its times are not judged here."""

import numpy

import ndfuse
from ndfuse.bench import __main__ as command
from ndfuse.bench import _sizes, _turns
from support import run_interpreter

WITHOUT_NUMBA = "import sys, types; sys.modules['ndfuse_bench._numba_loops'] = types.ModuleType('none')"


def bench(*arguments):
    return run_interpreter(["-m", "ndfuse.bench", *arguments])


def test_it_runs_a_program_beside_numpy():
    child = bench("--device", "cpu", "factorise")
    assert child.returncode == 0, child.stderr
    assert "| factorise |" in child.stdout and "x numpy" in child.stdout


def test_an_engine_that_fails_or_lacks_the_program_leaves_the_others_to_finish(monkeypatch, capsys):
    monkeypatch.setattr(_turns, "MEASURE_APART", WITHOUT_NUMBA + _turns.MEASURE_APART)
    row = _turns.measure(["abacus", "numba", "numpy"], "factorise")
    assert row["abacus"] is None and row["numba"] == {} and row["numpy"].keys() == {"first", "best"}
    assert "factorise failed on abacus" in capsys.readouterr().err


def test_a_wrong_result_fails_its_engine(monkeypatch, capsys):
    monkeypatch.setattr(_turns, "MEASURE_APART", "import ndfuse; ndfuse.sqrt = abs" + _turns.MEASURE_APART)
    assert _turns.measure(["ndfuse"], "factorise") == {"ndfuse": None}
    assert "Mismatched elements" in capsys.readouterr().err


def test_it_runs_the_conformance_suite_and_the_sizes(monkeypatch, capsys):
    conformance = ndfuse._native.conformance
    monkeypatch.setattr(ndfuse._native, "conformance", lambda _: conformance(["range"]))
    monkeypatch.setattr("sys.argv", ["bench", "--conformance", "--sizes"])
    monkeypatch.setattr(_sizes, "SIZES", (8, 5000))
    monkeypatch.setattr(_sizes, "ELEMENTS_IN_A_ROUND", 1)
    assert command.main() == 0
    printed = capsys.readouterr().out
    ratios = numpy.array([line.split("|")[2:-1] for line in printed.splitlines()[-2:]], float)
    assert "cases passed" in printed and ratios.shape == (2, len(_sizes.STATEMENTS))


def test_it_names_a_wrong_program_or_device():
    assert "no such program: quicksort" in bench("quicksort").stderr
    assert "'opencl' is not a device string" in bench("--device", "opencl").stderr
