"""The pool's figures and limit, and its giving memory back."""

import pytest

import ndfuse as np
from ndfuse import pool
from support import run_python

MIB = 1 << 20


@pytest.fixture(params=["cpu", *{"cuda0"} & set(np.devices())])
def held(request):
    """The bytes that other tests' arrays hold."""
    with np.use(request.param):
        np.flush()
        pool.free_all_blocks()
        yield pool.used_bytes()
        pool.set_limit(None)


def computed(size):
    array = np.full(size, 7, np.uint8)
    np.flush()
    return array


def test_freed_blocks_stay_until_they_are_given_back(held):
    array = computed(4 * MIB)
    assert pool.used_bytes() == pool.total_bytes() == held + 4 * MIB
    del array
    assert (pool.used_bytes(), pool.total_bytes()) == (held, held + 4 * MIB)
    pool.free_all_blocks()
    assert pool.total_bytes() == held


def test_arrays_may_add_up_to_the_limit_and_no_further(held):
    computed(2 * MIB)
    pool.set_limit(held + 3_000_003)
    arrays = [computed(1_000_001) for _ in range(3)]
    assert pool.total_bytes() == pool.get_limit() == held + 3_000_003
    with pytest.raises(MemoryError, match=f"memory_limit is {pool.get_limit()}"):
        computed(5000)
    pool.set_limit("1kB")
    arrays.pop()
    assert pool.total_bytes() == held + 2_000_002
    pool.set_limit(0)
    assert pool.get_limit() is None and arrays[0].sum() == 7_000_007


def test_idle_memory_goes_back_while_the_program_sleeps_and_in_a_forked_child():
    source = """
import os, time, ndfuse as np
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
def leave_idle():
    array = np.ones(8_000_000); np.flush()
kept = np.ones(200_000); leave_idle()
child = os.fork()
if child == 0:
    leave_idle()
before, deadline = resident(), time.monotonic() + 60
while (resident() > before - 50e6 or len(os.listdir("/proc/self/task")) > 1) and time.monotonic() < deadline:
    time.sleep(0.05)
assert resident() < before - 50e6 and np.pool.total_bytes() == np.pool.used_bytes() > 0 and kept.sum() == 200_000
assert len(os.listdir("/proc/self/task")) == 1
leave_idle()
if child:
    print(os.waitpid(child, 0)[1])
"""
    child = run_python(source, NDFUSE_THREADS="1", OPENBLAS_NUM_THREADS="1", NDFUSE_LOG="debug")
    assert (child.returncode, child.stdout) == (0, "0\n"), child.stderr
    assert child.stderr.count("had lain idle") == 2
