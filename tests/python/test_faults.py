"""A system that refuses things, and programs that fork, share and exit at awkward moments."""

import sys
from pathlib import Path

import pytest

from support import run_interpreter, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the refusals are made as on Linux")

WORK = """
import os, numpy, ndfuse as np
def work(np):
    a = np.arange(600_000.0).reshape(1000, 600) % 7
    a[1:] = (a[:-1] + a[1:]) * 2
    return [float(value) for value in ((a * a + 1).sum(), (a.T @ a).max(), np.sort(a, axis=1)[5, 300])]
def threads():
    names = [open(f"/proc/self/task/{task}/comm").read().strip() for task in os.listdir("/proc/self/task")]
    return sorted(name for name in names if name.startswith("ndfuse"))
"""


def output(source, **settings):
    child = run_python(WORK + source, **settings)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.strip()


def test_without_executable_memory_kernels_are_interpreted():
    source = """
import ctypes
def emits():
    before = np.stats()["machine_code_kernels"]
    assert work(np) == work(numpy)
    return np.stats()["machine_code_kernels"] > before
# PR_SET_MDWE, as systemd's MemoryDenyWriteExecute sets it.
print("unknown" if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) else emits())
"""
    if (emitted := output(source, NDFUSE_MACHINE_CODE="always")) == "unknown":
        pytest.skip("this kernel cannot refuse executable memory")
    assert emitted == "False"


def test_without_threads_the_caller_does_all_the_work():
    source = "print(work(np) == work(numpy), threads())"
    assert output(source, NDFUSE_THREADS="4", RUST_MIN_STACK=str(1 << 60)) == "True []"


def test_any_generation_of_forks_from_any_thread_has_threads_of_its_own():
    source = """
import threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
want, pending, statuses = work(numpy), np.zeros(100_000), []
def descend(depth):
    global pending
    assert work(np) == want and pending.sum() == depth * 100_000
    while "ndfuse-1" not in threads():
        time.sleep(0.001)
    pending += 1
    if depth < 3:
        (thread := threading.Thread(target=fork, args=[depth + 1])).start()
        thread.join()
        assert statuses.pop() == 0
def fork(depth):
    if (child := os.fork()) == 0:
        try:
            descend(depth)
            os._exit(0)
        finally:
            os._exit(1)
    statuses.append(os.waitpid(child, 0)[1])
descend(0)
print(pending[0])
"""
    assert output(source, NDFUSE_THREADS="3") == "1.0"


def test_an_exit_does_not_wait_for_a_daemons_kernel():
    source = """
import threading, time
work(np)
x = np.arange(300_000.0)
endless = np.sin(np.sin(np.sin(x[:, None] - x))).sum(axis=1)
threading.Thread(target=endless.max, daemon=True).start()
started = time.process_time()
while time.process_time() < started + 0.05:
    time.sleep(0.01)
print("done")
"""
    assert output(source, NDFUSE_THREADS="2") == "done"


def test_eight_threads_update_read_and_export_the_same_arrays():
    source = """
import sys
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
arrays = [np.zeros(size, int) for size in (10, 5000, 70_000)]
def share(thread):
    for turn in range(60):
        a = arrays[(thread + turn) % 3]
        a += 1
        snapshot = a * 3
        if turn % 5 == thread % 5:
            numpy.asarray(a)
        elif turn % 7 == 0:
            np.flush()
        # An operation is atomic, so nobody sees half of another's.
        assert snapshot.min() == snapshot.max() > 0
with ThreadPoolExecutor(8) as pool:
    list(pool.map(share, range(8)))
print([set(a.tolist()) for a in arrays])
"""
    assert output(source, NDFUSE_THREADS="2") == "[{160}, {160}, {160}]"


def test_under_each_limit_on_memory_an_array_is_right_or_raises():
    source = """
import resource
want, outcomes = work(numpy), set()
assert work(np) == want
for room in range(2, 40, 3):
    np.pool.free_all_blocks()
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + (room << 20), -1))
    try:
        outcomes.add(work(np) == want)
    except MemoryError:
        outcomes.add("refused")
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(outcomes == {True, "refused"}, work(np) == want)
"""
    assert output(source, NDFUSE_THREADS="1") == "True True"


def test_damaged_device_strings_settings_and_files_are_taken_or_refused():
    child = run_interpreter([Path(__file__).with_name("fuzz_settings.py"), 0, 1000, 12])
    assert child.returncode == 0, child.stderr
