"""`python -m ndfuse` runs a program as `python` does, but on ndfuse."""

import os
import py_compile
import re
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
print(np.__name__, np.add.__class__, repr(np.ones).split()[1])
print(hasattr(x, "share"), file=sys.stderr)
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
    assert (plain.stderr, ours.stderr) == ("False\n", "True\n")


# It says whether a module's `numpy` means ndfuse, whose arrays alone have this method.
IS_ON = "import numpy as np\ndef is_on(): return hasattr(np.ones(3), 'share')\n"


def test_the_program_gets_ndfuse_and_libraries_keep_numpy(tmp_path):
    script = """
import importlib, sys
sys.path += ["venv/site-packages", "target"]
import numpy.fft as fft
from numpy import *
from numpy import random
from numpy.lib.stride_tricks import sliding_window_view
import helper, package.inner, library, vendored
exec(helper.SOURCE, space := {})
made = [zeros(3), fft.fft([1, 2]), random.rand(3), random.default_rng(0).random(3), sliding_window_view(ones(3), 2)]
made += [importlib.import_module("numpy").ones(2), eval("ones(2)"), add.outer([1], [2]), r_[:6000], *map(ones, [1])]
print({hasattr(one, "share") for one in made}, helper.is_on(), package.inner.is_on(), space["is_on"]())
print(library.is_on(), library.runs(helper.SOURCE), vendored.is_on())
"""
    files = dict.fromkeys(["package/inner.py", "target/vendored.py"], IS_ON)
    files |= {"helper.py": f"{IS_ON}SOURCE = {IS_ON!r}", "target/vendored-1.dist-info/RECORD": "vendored.py,,\n"}
    files["venv/site-packages/library.py"] = (
        f"{IS_ON}def runs(source): exec(source, space := {{}}); return space['is_on']()"
    )
    write_files(tmp_path, files | {"script.py": script})
    child = run_interpreter(["-m", "ndfuse", "script.py"], cwd=tmp_path)
    assert (child.stdout, child.stderr) == ("{True} True True True\nFalse False False\n", "")


@pytest.fixture
def installed(tmp_path):
    """A function that runs Python where `tool`, with its command `run-tool`, and `library` are installed."""
    report = "import library, tool.inner\ndef main(): print(tool.inner.is_on(), library.is_on())\n"
    files = dict.fromkeys(["tool/inner.py", "library.py"], IS_ON)
    files |= {"tool/__init__.py": "", "tool/cli.py": report, "tool/__main__.py": report + "main()"}
    files["The_Tool-1.dist-info/entry_points.txt"] = "[console_scripts]\nrun-tool = tool.cli:main\n"
    files |= {"The_Tool-1.dist-info/METADATA": "Name: The-Tool\n", "The_Tool-1.dist-info/top_level.txt": "tool\n"}
    write_files(tmp_path / "site-packages", files)
    write_files(tmp_path, {"bin/run-tool": "#!python\nfrom tool.cli import main\nmain()\n"})
    (tmp_path / "bin/run-tool").chmod(0o755)
    paths = {"PYTHONPATH": str(tmp_path / "site-packages"), "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    return lambda *arguments, **settings: run_interpreter(arguments, cwd=tmp_path, **paths, **settings)


REPORT = "import tool.cli; tool.cli.main()"


@pytest.mark.parametrize(
    ("arguments", "settings", "answer"),
    [
        (["-c", REPORT], {}, "False False"),
        (["-m", "tool"], {}, "True False"),
        (["run-tool"], {}, "True False"),
        (["--include", "library", "run-tool"], {}, "True True"),
        (["--include=tool.inner,library", "-c", REPORT], {}, "True True"),
        (["--include", "the-tool", "-c", REPORT], {}, "True False"),
        (["-c", REPORT], {"NDFUSE_INCLUDE": " library, "}, "False True"),
    ],
)
def test_installed_code_that_is_run_or_included_is_the_program(installed, arguments, settings, answer):
    child = installed("-m", "ndfuse", *arguments, **settings)
    assert (child.stdout.strip(), child.stderr) == (answer, "")


def test_install_turns_it_on_for_later_imports(installed):
    assert installed("-c", f"import ndfuse; ndfuse.install('tool'); {REPORT}").stdout == "True False\n"


def test_compare_finds_a_command(installed):
    assert "False False" in installed("-m", "ndfuse", "--compare", "run-tool").stderr


def test_a_projects_tests_pass_with_coverage_and_in_workers(tmp_path):
    tests = """
import numpy as np, pytest, model
@pytest.fixture
def x():
    return np.arange(6000.0)
@pytest.mark.parametrize("turn", range(3))
def test_fused(x, turn):
    before = np.stats()["kernels"]
    assert model.energy(x) == pytest.approx(36_000_000)
    assert np.stats()["kernels"] - before == 1
def test_explained():
    assert np.ones(2).sum() == 3
"""
    model = """def energy(x):
    if x is None:
        return 0
    for _ in (1,):
        y = 2 * x + 1
    return y.sum()
"""
    write_files(tmp_path, {"test_model.py": tests, "model.py": model})
    command = ["-m", "pytest", "-q", "--cov=model", "--cov-branch", "--cov-report=term-missing"]
    # The first run leaves pytest's own `.pyc` files.
    run_interpreter(command, cwd=tmp_path, PYTHONDONTWRITEBYTECODE="")
    for workers in ([], ["-n", "2"]):
        report = run_interpreter(["-m", "ndfuse", *command, *workers], cwd=tmp_path).stdout
        assert "1 failed, 3 passed" in report and "assert np.float64(2.0) == 3" in report, report
        assert re.search(r"model.py +6 +1 +4 +1 +80% +3\n", report), report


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
        (["true"], {}, "not a Python script"),
        (["--include"], {}, "needs the name of a package"),
        (["--include", "absent", "-c", "0"], {}, "no package of that name"),
        (["--include", "numpy", "-c", "0"], {}, "never the program"),
        (["-c", "0"], {"NDFUSE_INCLUDE": "a/b"}, "package names"),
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


def test_a_limit_on_threads_that_a_script_sets_before_its_import_reaches_blas():
    source = """
import os
os.environ["OMP_NUM_THREADS"] = "1"
import numpy, threadpoolctl
os.environ["OMP_NUM_THREADS"] = "2"
print([one["num_threads"] for one in threadpoolctl.threadpool_info() if one["internal_api"] == "openblas"])
"""
    assert output(source) == ["[1]"]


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
