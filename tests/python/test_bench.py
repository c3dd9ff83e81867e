"""The benchmark command works from the installed package. Its times are not judged here."""

import types

import numpy
import pytest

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


def test_a_failed_conformance_case_fails_the_run_but_the_programs_are_timed(monkeypatch, capsys):
    monkeypatch.setattr(ndfuse._native, "conformance", lambda _: (False, "FAILED hypot"))
    monkeypatch.setattr("sys.argv", ["bench", "--conformance", "factorise"])
    monkeypatch.setattr(command.importlib.util, "find_spec", lambda name: None)
    assert command.main() == 1
    printed = capsys.readouterr().out
    assert "FAILED hypot" in printed and "x numpy (geometric mean of 1" in printed


def test_short_of_time_an_engine_makes_two_calls_and_one_that_hangs_is_stopped(monkeypatch, capsys):
    turns, take_turn = [], _turns.Contestant.take_turn
    monkeypatch.setattr(_turns.Contestant, "take_turn", lambda self: turns.append(take_turn(self)))
    assert _turns.measure(["numpy"], "factorise", share=0)["numpy"].keys() == {"first", "best"}
    assert len(turns) == 2
    monkeypatch.setattr(_turns, "MEASURE_APART", "import signal; signal.pause()")
    assert _turns.measure(["numpy"], "factorise", most_seconds=0.1) == {"numpy": None}
    assert "stopped after 0.1 s" in capsys.readouterr().err


def test_slow_programs_leave_time_for_the_later_ones(monkeypatch):
    allowed = []

    def take_it_all(engines, name, share, most_seconds):
        allowed.append(most_seconds)
        return dict.fromkeys(engines)

    monkeypatch.setattr(command, "measure", take_it_all)
    monkeypatch.setattr(command, "time", types.SimpleNamespace(monotonic=lambda: sum(allowed)))
    monkeypatch.setattr("sys.argv", ["bench", "--seconds=30", "copy", "axpy", "relax"])
    assert command.main() == 1 and allowed == pytest.approx([18, 6, 6])


def test_it_names_a_wrong_program_or_device():
    assert "no such program: quicksort" in bench("quicksort").stderr
    assert "'opencl' is not a device string" in bench("--device", "opencl").stderr
    assert "--seconds must be above 0" in bench("--seconds", "nan").stderr
