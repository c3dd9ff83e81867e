"""`python -m ndfuse` runs a program as `python` does, but on ndfuse."""

import py_compile
import signal
import zipfile

import pytest

from support import run_interpreter, write_files

DESCRIBE = """
import sys
import numpy as np
print(sys.argv, sys.path[:2], __name__, sorted(globals()), globals().get("__file__"), __package__, __doc__)
print(type(__loader__).__name__, __spec__ and __spec__.name, sys.modules["__main__"].__dict__ is globals())
x = np.arange(6.0).reshape(2, 3)
print(x, repr(x.sum(0)), type(x), type(x) is np.ndarray, np.__version__)
print(np.__name__, file=sys.stderr)
sys.exit(3)
"""


def both_ways(arguments, folder, **options):
    return [run_interpreter([*runner, *arguments], cwd=folder, **options) for runner in ([], ["-m", "ndfuse"])]


def output(source, *options, **settings):
    child = run_interpreter(["-m", "ndfuse", *options, "-c", source], **settings)
    assert child.returncode == 0, child.stderr
    return child.stdout.splitlines()


@pytest.mark.parametrize(
    "program",
    [
        ["app/script.py"],
        ["app"],
        ["app.zip"],
        ["compiled.pyc"],
        ["-m", "app"],
        ["-mapp.script"],
        ["-c", DESCRIBE],
        ["-"],
    ],
    ids=lambda program: program[0],
)
def test_every_way_to_name_a_program(program, tmp_path):
    write_files(tmp_path, {"app/script.py": DESCRIBE, "app/__main__.py": DESCRIBE})
    py_compile.compile(tmp_path / "app/script.py", tmp_path / "compiled.pyc")
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", DESCRIBE)
    plain, ours = both_ways([*program, "-h", "two words"], tmp_path, stdin=DESCRIBE)
    assert (ours.stdout, ours.returncode) == (plain.stdout, 3)
    assert (plain.stderr, ours.stderr) == ("numpy\n", "ndfuse\n")


def test_the_program_gets_ndfuse_and_libraries_keep_numpy(tmp_path):
    script = """
import importlib, sys
sys.path += ["venv/site-packages", "target"]
import numpy.linalg, numpy.fft as fft, numpy._core.umath as private
from numpy import *
from numpy import random, emath
from numpy.lib.stride_tricks import sliding_window_view
import helper, package.inner, library, vendored, ndfuse
def late():
    import numpy
    return numpy
exec("import numpy", space := {})
own = [numpy, helper.np, package.inner.np, late(), space["numpy"], __import__("numpy")]
own.append(importlib.import_module("numpy"))
assert own == [ndfuse] * 7, own
assert (fft, random, emath, zeros) == (ndfuse.fft, ndfuse.random, ndfuse.emath, ndfuse.zeros) and zeros is ndfuse.zeros
assert importlib.import_module(".linalg", "numpy") is numpy.linalg is ndfuse.linalg
assert type(sliding_window_view(ones(3), 2)) is ndfuse.ndarray and private is sys.modules["numpy._core.umath"]
assert [*library.imports(), vendored.np] == [sys.modules["numpy"]] * 5 and vendored.np is not ndfuse
"""
    library = """
import importlib, numpy as np
def imports():
    import numpy
    exec("import numpy", space := {})
    return np, numpy, space["numpy"], importlib.import_module("numpy")
"""
    files = dict.fromkeys(["helper.py", "package/inner.py", "target/vendored.py"], "import numpy as np")
    files |= {"target/vendored-1.dist-info/RECORD": "vendored.py,,\n", "venv/site-packages/library.py": library}
    write_files(tmp_path, files | {"script.py": script})
    child = run_interpreter(["-m", "ndfuse", "script.py"], cwd=tmp_path)
    assert (child.returncode, child.stderr) == (0, "")


def test_an_installed_package_that_is_run_is_the_program(tmp_path):
    main = "import numpy, library; from . import inner; print(numpy.__name__, inner.np.__name__, library.np.__name__)"
    files = dict.fromkeys(["tool/inner.py", "library.py"], "import numpy as np")
    write_files(tmp_path / "site-packages", files | {"tool/__init__.py": "", "tool/__main__.py": main})
    assert run_interpreter(["-m", "ndfuse", "-m", "tool"], cwd=tmp_path / "site-packages").stdout.split() == [
        *("ndfuse", "ndfuse", "numpy")
    ]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import numpy\ntry:\n  numpy.nothing\nexcept Exception:\n  import broken", 1),
        ("import numpy as np, warnings\nimport noisy\nnp.ones(2).flags['Q']", 1),
        ("import numpy.nothing", 1),
        ("x = (", 1),
        ("raise KeyboardInterrupt", -signal.SIGINT),
    ],
)
def test_tracebacks_and_warnings_have_only_the_programs_frames(source, status, tmp_path):
    modules = {"broken.py": "1 / 0", "noisy.py": "import warnings; warnings.warn('old', stacklevel=2)"}
    write_files(tmp_path, modules | {"script.py": source})
    plain, ours = both_ways(["script.py"], tmp_path)
    assert (ours.stderr, ours.returncode) == (plain.stderr, status)


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        ([], {}, "no program was named"),
        (["-u", "x.py"], {}, "unknown option -u"),
        (["absent.py"], {}, "can't open file"),
        (["-c", "0"], {"NDFUSE_CLOCK_FLUSH": "never"}, "must be on or off"),
    ],
)
def test_a_wrong_command_is_explained(arguments, settings, words):
    child = run_interpreter(["-m", "ndfuse", *arguments], **settings)
    assert child.returncode == 2 and words in child.stderr


FLUSHES = """
import datetime, logging, pickle, threading, time, timeit, numpy as np
from time import perf_counter
def flushes(read):
    pending = np.arange(10_000.0) * 2
    before = np.stats()["kernels"]
    read()
    return np.stats()["kernels"] > before
"""


def test_the_programs_clocks_finish_pending_work_and_others_do_not():
    source = """
def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start(), thread.join()
class Timer:
    clock = time.monotonic
clocks = [getattr(time, name + unit) for name in ("time", "monotonic", "process_time") for unit in ("", "_ns")]
clocks += [perf_counter, Timer().clock, datetime.datetime.now, lambda: timeit.timeit("0", number=1)]
print({flushes(clock) for clock in clocks})
print(flushes(lambda: logging.makeLogRecord({})), flushes(lambda: in_thread(lambda: time.time())))
in_thread(lambda: print(flushes(time.time)))
print(time.time, pickle.loads(pickle.dumps(time.time)) is time.time, datetime.datetime.now(tz=datetime.UTC).tzinfo)
"""
    assert output(FLUSHES + source) == ["{True}", "False False", "True", "<built-in function time> True UTC"]


def test_flushing_at_clocks_can_be_switched_off():
    source = FLUSHES + "print(flushes(perf_counter))"
    assert output(source, "--no-clock-flush") == output(source, NDFUSE_CLOCK_FLUSH="off") == ["False"]


def test_a_warning_meets_the_filters_of_its_own_line():
    source = """
import warnings, numpy as np
zero = np.zeros(10_000)
with warnings.catch_warnings(record=True, action="always") as outer:
    loud = np.log(zero)
    with warnings.catch_warnings(action="ignore"):
        quiet = 1 / zero
        loud.max()
    print(quiet[0], [str(warning.message) for warning in outer])
warnings.simplefilter("error")
try:
    result = 1 / zero
except RuntimeWarning as error:
    print(error)
"""
    assert output(source) == ["inf ['divide by zero encountered in log']", "divide by zero encountered in divide"]


def test_daemon_threads_that_are_inside_ndfuse_do_not_spoil_the_exit():
    source = """
import threading, time, numpy as np
a = np.arange(50_000.0)
def repeat(work):
    while True:
        work()
for work in (time.time, lambda: np.median(a), lambda: np.apply_along_axis(lambda _: time.sleep(0.001), 0, a[:1])):
    threading.Thread(target=repeat, args=[work], daemon=True).start()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
time.slow = Slow()
time.sleep(0.05)
"""
    assert output(source) == []
