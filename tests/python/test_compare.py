"""`python -m ndfuse --compare`, and `--version`."""

import importlib.metadata
import os
import py_compile
import subprocess
import sys
import sysconfig
import zipfile

import numpy
import pytest

from ndfuse._runner.differences import Grade, of_arrays, of_lines
from support import bare_environment, run_interpreter, write_files

HEAD = "import os, sys, numpy as np\nours = 'ndfuse' in sys.modules\n"


def compare(source, *options, **keywords):
    return run_interpreter(["-m", "ndfuse", "--compare", *options, "-c", HEAD + source], **keywords)


def test_the_version_is_the_packages():
    command = [os.path.join(sysconfig.get_path("scripts"), "ndfuse"), "--version"]
    for done in run_interpreter(["-m", "ndfuse", "--version"]), subprocess.run(command, capture_output=True, text=True):
        assert (done.returncode, done.stdout) == (0, f"ndfuse {importlib.metadata.version('ndfuse')}\n")


PROGRAM = """\
import sys, numpy as np
x = np.arange(50_000.0) * 2
print(__name__, sys.argv, sys.path, globals().get("__file__"), sys.flags.optimize, x.sum(), {*"abcdefgh"})
"""


@pytest.mark.parametrize("named", ["p.py", "p.pyc", "app", "app.zip", "-m p", "-mapp", "-c", "-", "/dev/stdin"])
def test_every_way_to_name_a_program(tmp_path, named):
    write_files(tmp_path, {"p.py": PROGRAM, "app/__main__.py": PROGRAM})
    py_compile.compile(tmp_path / "p.py", tmp_path / "p.pyc")
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", PROGRAM)
    words = ["-c", PROGRAM] if named == "-c" else named.split()
    done = run_interpreter(["-O", "-m", "ndfuse", "--compare", *words, "--compare", "a b"], cwd=tmp_path, stdin=PROGRAM)
    assert done.returncode == 0 and done.stdout.count("'--compare', 'a b']") == 1, done.stderr
    assert "NumPy took" in done.stderr and "no kernel" not in done.stderr
    assert "output: 1 line, the same\n  final arrays: 1 array, the same\nndfuse: the runs agree\n" in done.stderr


def test_both_runs_get_the_input_and_only_one_the_options(tmp_path):
    source = "open('log', 'a').write(f'{ours} {len(sys.stdin.read())} ')"
    done = compare(source, "--profile=p.json", cwd=tmp_path, stdin="x" * 300_000)
    assert (done.returncode, (tmp_path / "log").read_text()) == (0, "True 300000 False 300000 ")
    assert (tmp_path / "p.json").exists() and "ndfuse ran no kernel at all" in done.stderr


def test_input_need_not_end():
    command, pipe = [sys.executable, "-m", "ndfuse", "--compare", "-c", "print(input())"], subprocess.PIPE
    with subprocess.Popen(command, 0, env=bare_environment(), stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdin.write(b"one\n")
        assert (process.wait(120), process.stdout.read()) == (0, b"one\n")


def test_differences_are_located():
    source = """
x = np.zeros((300, 200)); x[7, 3] = ours
nest = {"a": [1, (np.ones(2, "f4" if ours else "f8"), np.ones(2) + ours * 1e-15)]}; nest["self"] = nest
hidden = np.ma.array([1, ours], mask=[0, 1]); things = np.array([None])
if ours: extra = np.ones(1)
print("same"); print("\\x1b[2J", 3 + ours)
sys.exit(ours)"""
    done = compare(source)
    assert (done.returncode, done.stdout) == (1, "same\n\x1b[2J 4\n") and "\x1b" not in done.stderr
    for words in [
        "exit status: 0 on NumPy, and 1 on ndfuse",
        "line 2 differs\n      NumPy:  \\x1b[2J 3\n      ndfuse: \\x1b[2J 4\n",
        "6 arrays, 3 differ, 1 differs by rounding",
        "x differs: 1 of 60000 elements, of which the first, [7, 3], is 0.0 on NumPy, and 1.0 on ndfuse",
        "nest['a'][1][0] differs: it is float64[2] on NumPy, and float32[2] on ndfuse",
        "nest['a'][1][1] differs by rounding",
        "extra differs: it is an array only on ndfuse",
        "Python objects are not compared: things",
    ]:
        assert words in done.stderr


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("print(0.3 + ours * 1e-16)", 0, "agree, but for rounding"),
        ("print('1.0000001' + '\\n' * ours, 2.5 + ours * 1e-9)", 0, "wrapped differently"),
        ("print('a\\n' * (1 + ours), end='')", 1, "(no such line)"),
        ("np.random.seed(1); x = np.random.rand(3) + ours", 1, "the runs differ\n"),
        ("x = np.random.default_rng(1).random(3) + ours", 1, "the runs differ\n"),
        ("x = np.random.rand(3)", 3, "no seed for numpy.random"),
        ("x = np.random.default_rng().random(3)", 3, "no seed for a generator that was made at <string>:3"),
        ("import random; print(random.random())", 3, "no seed for the module random"),
        ("x = np.random.rand(3); sys.exit(ours)", 1, "the runs differ\n"),
        ("print(f'took {1.5 + ours} s')", 3, "looks like a printed time"),
        ("1 / 0", 2, "failed in both runs"),
        ("os._exit(0)", 2, "left no arrays"),
        ("ours and os.kill(os.getpid(), 9)", 1, "signal 9 on ndfuse"),
        ("import ndfuse; ndfuse.ones(3)", 2, "imports ndfuse itself"),
    ],
)
def test_the_verdict_and_its_status(source, status, words):
    done = compare(source)
    assert done.returncode == status and words in done.stderr, done.stderr


def test_a_refusal_runs_nothing(tmp_path):
    missing = run_interpreter(["-m", "ndfuse", "--compare", "absent.py"], cwd=tmp_path)
    bad = compare("open('ran', 'w')", "--profile=p.pdf", cwd=tmp_path)
    assert [(done.returncode, done.stderr.count("\n")) for done in (missing, bad)] == [(2, 1), (2, 1)]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("a", "b", "grade"),
    [
        ("sum 0.30000000000000004", "sum 0.3", Grade.ROUNDING),
        ("[1.       2.500001]", "[1.  2.5]", Grade.ROUNDING),
        ("12.34", "12.35", Grade.ROUNDING),
        ("-0.000", "0.000", Grade.ROUNDING),
        ("(1+2.0000000000000004j)", "(1+2.0j)", Grade.ROUNDING),
        ("12.34", "12.36", Grade.DIFFERENT),
        ("0.5", "0.6", Grade.DIFFERENT),
        ("1.2345678901234567", "1.2345688901234567", Grade.DIFFERENT),
        ("1000000000001", "1000000000002", Grade.DIFFERENT),
        ("1e999", "1.0", Grade.DIFFERENT),
        ("nan", "1.0", Grade.DIFFERENT),
        ("a  b", "a b", Grade.DIFFERENT),
        ("time 0.5 s, energy 3.0", "time 0.7 s, energy 4.0", Grade.DIFFERENT),
        ("3.0 steps", "4.0 steps", Grade.DIFFERENT),
        ("time 0.5 s, energy 3.0", "time 0.7 s, energy 3.0", Grade.DOUBTFUL),
        ("at 10:59:58", "at 11:00:03", Grade.DOUBTFUL),
        ("error 1.1e-16", "error 4.4e-16", Grade.DOUBTFUL),
        ("<A at 0x7f00aa01>", "<A at 0x7f00bb02>", Grade.DOUBTFUL),
    ],
)
def test_printed_numbers_have_a_tolerance(a, b, grade):
    assert of_lines(a, b).grade == of_lines(b, a).grade == grade


@pytest.mark.parametrize(
    ("a", "b", "dtype", "grade"),
    [
        ([numpy.nan, numpy.inf], [numpy.nan, numpy.inf], "f8", Grade.SAME),
        (["NaT"], ["NaT"], "M8[s]", Grade.SAME),
        ([], [], "f8", Grade.SAME),
        ([1, 1e-17], [1, -3e-17], "f8", Grade.ROUNDING),
        ([1], [1.000001], "f4", Grade.ROUNDING),
        ([1], [1.000001], "f8", Grade.DIFFERENT),
        ([1j], [1j + 1e-15], "c16", Grade.ROUNDING),
        ([1e-17], [3e-17], "f8", Grade.DOUBTFUL),
        ([0], [numpy.nan], "f8", Grade.DIFFERENT),
        ([numpy.inf], [1], "f8", Grade.DIFFERENT),
        ([2**60], [2**60 + 1], "i8", Grade.DIFFERENT),
        (["a"], ["b"], "U1", Grade.DIFFERENT),
        ([(1, 1)], [(1, 1 + 1e-15)], "i4,f8", Grade.ROUNDING),
        ([0] * 300_000, [0] * 299_999 + [1], "f8", Grade.DIFFERENT),
    ],
)
def test_arrays_have_a_tolerance(a, b, dtype, grade):
    assert of_arrays(numpy.array(a, dtype), numpy.array(b, dtype)).grade == grade
