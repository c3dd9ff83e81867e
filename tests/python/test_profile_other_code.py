"""How a profile divides the time outside ndfuse's work. Each program has one place that takes nearly all of it."""

import json

import pytest

from support import run_interpreter, run_python, write_files

PACKAGES = {
    "site-packages/smooth/__init__.py": "from .core import *",
    "site-packages/smooth/core.py": """\
import numpy as np
def operators(n):
    x = np.arange(float(n))
    for _ in range(60):
        y = np.sin(x) * x + x / 3
def numpys_python(n):
    x = np.arange(float(n))
    for _ in range(60):
        np.var(x), np.gradient(x)
def small(n):
    x = np.arange(4.0)
    for _ in range(n // 4):
        y = np.sin(x) * x
def compiled(n):
    import zlib
    x = np.sin(np.arange(float(n)))
    for _ in range(3):
        zlib.compress(x)
""",
    # The operator holds the GIL, and Python looks for waiting threads only after the function has returned.
    "site-packages/holder.py": "def power(n):\n    return 7**n\n",
}


def profiled(folder, source, name="program.py"):
    write_files(folder, PACKAGES | {name: source})
    options = [f"--profile=p.{end}" for end in ("json", "txt")]
    done = run_interpreter(["-m", "ndfuse", *options, name], cwd=folder, PYTHONPATH=str(folder / "site-packages"))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads((folder / "p.json").read_text()), (folder / "p.txt").read_text()


def kinds(data):
    return [(note["kind"], note["package"]) for note in data["notes"]]


@pytest.mark.parametrize("name", ["program.py", "d\xe9j\xe0.py", "数.py", "🐍.py"])
def test_c_code_that_holds_the_gil_is_booked_to_its_package_and_line(tmp_path, name):
    data, table = profiled(tmp_path, "import holder\nx = holder.power(2_000_000)\ny = 1\nlen([])\n", name)
    line, package = data["other"]["lines"][0], data["other"]["packages"][0]
    assert (line["file"], line["line"], line["source"]) == (str(tmp_path / name), 2, "x = holder.power(2_000_000)")
    assert (line["packages"][0]["name"], package["name"], package["numpy_seconds"]) == ("holder", "holder", 0)
    assert kinds(data) == [("no_kernel", None)] and "ndfuse ran no kernel at all" in table
    assert f"holder     {name}:2  x = holder.power" in table and "by installed package" in table


def test_a_line_that_neither_calls_nor_loops_has_its_own_time(tmp_path):
    source = "import os\nitems = [0] * 100_000\nfor _ in range(300):\n    found = 1 in items\n    os.stat('.')\n"
    lines = profiled(tmp_path, source)[0]["other"]["lines"]
    assert (lines[0]["line"], lines[0]["packages"]) == (4, [])


@pytest.mark.parametrize(
    ("function", "helps"), [("operators", True), ("numpys_python", True), ("small", False), ("compiled", False)]
)
def test_include_is_named_only_where_numpy_works_on_large_arrays(tmp_path, function, helps):
    data, table = profiled(tmp_path, f"import smooth\nsmooth.{function}(500_000)\n")
    assert data["other"]["packages"][0]["name"] == "smooth"
    assert (("include", "smooth") in kinds(data), "--include smooth" in table) == (helps, helps)


def test_timed_work_is_not_booked_again(tmp_path):
    source = """\
import time, numpy as np
x = np.arange(50_000.0)
np.apply_along_axis(lambda row: time.sleep(1) or 0, 0, np.sin(x))
time.sleep(0.2)
"""
    data, _ = profiled(tmp_path, source)
    assert (data["fallbacks"][0]["line"], data["other"]["lines"][0]["line"], data["notes"]) == (3, 4, [])


def test_a_thread_that_works_is_booked_and_one_that_waits_is_not(tmp_path):
    source = """\
import threading, holder
threading.Thread(target=lambda: threading.Event().wait(), daemon=True).start()
def work():
    holder.power(2_000_000)
(thread := threading.Thread(target=work)).start()
thread.join()
"""
    data, _ = profiled(tmp_path, source)
    lines = [line["line"] for line in data["other"]["lines"]]
    # The waiting thread lives the longer, so it would come first if it were booked.
    assert 4 in lines[:2] and 2 not in lines[: lines.index(4)] and data["other"]["packages"][0]["name"] == "holder"


def test_small_operations_alone_are_said_to_be_unfused(tmp_path):
    data, table = profiled(tmp_path, "import numpy as np\nx = np.ones(3) + 1\n")
    assert kinds(data) == [("no_fusion", None)] and "ndfuse fused nothing" in table


def test_signals_tracers_threads_and_forks_are_left_alone():
    source = """\
import os, signal, sys, threading, time, ndfuse
def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    hooks = sys.gettrace(), sys.getprofile(), sys.getswitchinterval(), signal.getitimer(signal.ITIMER_PROF)
    threads = threading.enumerate(), [*sys._current_frames()]
    return handlers, hooks, threads, signal.pthread_sigmask(signal.SIG_BLOCK, [])
sys.settrace(lambda *_: None)
before = state()
with ndfuse.profile() as p:
    assert state() == before
    # A thread that had not blocked this signal would die of it, with the process.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    os.kill(os.getpid(), signal.SIGUSR1)
    time.sleep(0.01)
    signal.sigwait([signal.SIGUSR1])
    child = os.fork()
    time.sleep(0.5)
if child:
    print(os.waitpid(child, 0)[1], p.data()["other"]["lines"][0]["line"])
"""
    done = run_python(source, OPENBLAS_NUM_THREADS="1")
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 17\n", "")


def test_a_system_that_forbids_sampling_still_has_a_profile():
    source = """\
import ndfuse, ndfuse._sampling.layout as layout
layout.peek = lambda address, length: b""
with ndfuse.profile() as p:
    ndfuse.ones(50_000).sum()
print(p.data()["other"]["sampled"], p)
"""
    shown = run_python(source).stdout
    assert shown.startswith("False") and "could not be sampled" in shown and "Kernels" in shown
