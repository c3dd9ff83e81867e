"""Signals in a flush. The endless work would take many minutes, so a test that ends has been answered."""

import sys

import pytest

from support import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a flush runs to its end")

PRELUDE = """
import os, signal, threading, time, numpy, ndfuse as np
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.arange(300_000.0)

def endless():
    return np.sin(np.sin(np.sin(x[:, None] - x))).sum(axis=1)

def press(after=0.02):
    def wait(until=time.process_time() + after):
        while time.process_time() < until:
            time.sleep(0.002)
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=wait, daemon=True).start()

def is_interrupted(work, kind=KeyboardInterrupt):
    try:
        press()
        work()
    except kind:
        return True
    return False
"""


def passes(source, **settings):
    child = run_python(f"{PRELUDE}{source}\nprint('passed')", **settings)
    assert (child.stdout, child.stderr) == ("passed\n", "")


def test_every_kind_of_read_is_interrupted_and_leaves_other_work_queued():
    source = """
def strictly():
    with np.errstate(all="raise"):
        np.broadcast_to(x, (3_000_000, len(x))).sum(axis=0)

def fill_the_queue():
    kept = endless()
    for _ in range(3000):
        kept += 1

works = {
    "element": lambda: endless()[0],
    "sum": lambda: endless().sum(),
    "asarray": lambda: numpy.asarray(endless()),
    "array": lambda: numpy.array([endless()]),
    "buffer": lambda: memoryview(endless()),
    "repr": lambda: repr(endless()),
    "fallback": lambda: np.unwrap(endless()),
    "index array": lambda: endless()[[1, 2]],
    "dlpack": lambda: numpy.from_dlpack(endless()),
    "shared operand": lambda: endless() + numpy.ones(len(x)),
    "small write": lambda: (y := endless(), y.__setitem__(slice(2), 0), y[0]),
    "flush": lambda: (endless(), np.flush()),
    "strict": strictly,
    "full queue": fill_the_queue,
}
flat = lambda dtype: np.broadcast_to(np.ones(1, dtype), (8000, 8000))
works |= {dtype: lambda dtype=dtype: (flat(dtype) @ flat(dtype))[0, 0] for dtype in ("f4", "i1")}
counts = np.zeros(5000)
for turn, (name, work) in enumerate(works.items()):
    counts += 1
    doubled = counts * 2
    assert is_interrupted(work), name
    counts += 1
    assert (counts[7], doubled[7]) == (2 * turn + 2, 4 * turn + 2), name
"""
    passes(source, NDFUSE_THREADS="3")


def test_an_interrupted_loop_can_be_read_and_go_on():
    passes("""
a, steps = np.zeros(50_000), 0
def loop():
    global steps
    while True:
        a[1:] = a[:-1] + 1
        steps += 1
for _ in range(3):
    assert is_interrupted(loop)
    done = int(a[-1])
    assert done - steps in (0, 1) and (numpy.asarray(a) == numpy.minimum(numpy.arange(len(a)), done)).all()
    steps = done
""")


def test_a_handler_that_returns_runs_in_mid_flush_and_may_use_arrays():
    passes("""
y, seen = np.arange(6000.0), []
def handler(*_):
    seen.append((np.stats()["kernels"], (y + 1).sum()))
signal.signal(signal.SIGINT, handler)
np.flush()
before = np.stats()["kernels"]
totals = np.round(np.sin(np.sin(y[:, None] - y)) * 1000).sum(axis=1)
press(after=0.005)
assert totals.sum() == 0 and totals[0] == -totals[-1] != 0
assert seen == [(before, 6000 * 6001 / 2)], seen

def refuse(*_):
    raise LookupError
signal.signal(signal.SIGINT, refuse)
assert is_interrupted(lambda: numpy.asarray(endless()), LookupError)
assert signal.getsignal(signal.SIGINT) is refuse
""")


def test_other_threads_an_ignored_signal_and_an_old_one_stop_nothing():
    passes("""
y, results = np.arange(3000.0), []
def work():
    results.append(np.sign(np.sin(y[:, None] - y)).sum())
work()
(thread := threading.Thread(target=work)).start()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    thread.join()
work()
signal.signal(signal.SIGINT, signal.SIG_IGN)
press(after=0)
work()
assert results == [0] * 4
""")


def test_a_program_ends_by_the_signal_and_a_forked_child_hears_it():
    source = """
assert is_interrupted(lambda: endless()[0])
if (child := os.fork()) == 0:
    os._exit(int(not is_interrupted(lambda: endless()[0])))
print(os.waitpid(child, 0)[1], flush=True)
press()
kept = endless()
kept[0]
"""
    child = run_python(PRELUDE + source)
    assert (child.stdout, child.returncode, child.stderr.splitlines()[-1]) == ("0\n", -2, "KeyboardInterrupt")


@pytest.mark.parametrize("name", ["SIGALRM", "SIGTERM", "SIGUSR1", "SIGRTMIN"])
def test_any_signals_handler_runs_even_where_ctrl_c_is_ignored(name):
    passes(f"""
def refuse(*_):
    raise LookupError
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.{name}, refuse)
threading.Timer(0.1, os.kill, (os.getpid(), signal.{name})).start()
try:
    endless()[0]
except LookupError:
    assert x[5] == 5
""")


@pytest.mark.parametrize("step", ["a[1:-1] = np.sin(a[2:]) + np.cos(a[:-2])", "a = np.sin(a)", "a = a[::-1] + 1"])
def test_a_loop_of_large_steps_queues_only_a_few(step):
    passes(f"""
a = np.ones(30_000_000, "f4")
np.flush()
before, steps = np.stats()["kernels"], 0
while np.stats()["kernels"] == before:
    {step}
    steps += 1
assert 2 <= steps <= 100, steps
os.write(1, b"passed\\n")
os._exit(0)
""")


def test_a_long_update_in_place_is_cut_into_launches_that_can_be_waited_for():
    passes("""
a = np.ones(20_000_000, "f4")
np.flush()
def update():
    for _ in range(60):
        np.arctan(a, out=a)
    a[0]
before = np.stats()["kernels"]
assert is_interrupted(update)
assert np.stats()["kernels"] - before == 1
assert "arctan" in str(np.explain(a))
""")


def test_a_watching_thread_may_call_numpy_during_a_flush():
    passes("""
def watch(until=time.process_time() + 0.1):
    while time.process_time() < until:
        time.sleep(0.002)
    np.binary_repr(5)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=watch, daemon=True).start()
try:
    endless()[0]
except KeyboardInterrupt:
    pass
""")
