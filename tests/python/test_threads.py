"""The bounds that other libraries' settings put on ndfuse's threads."""

import os

import pytest

from support import run_python

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one processor gets one thread anyway")

PRELUDE = """
import glob, ndfuse as np
def helpers():
    np.sin(np.arange(4e6)).sum()
    names = [open(path).read().strip() for path in glob.glob("/proc/self/task/*/comm")]
    return sum(name.removeprefix("ndfuse-").isdigit() for name in names)
"""
LIMITED = """
import threadpoolctl
with threadpoolctl.threadpool_limits({}):
    print(helpers())
print(helpers())
"""


def printed(source, **variables):
    result = run_python(PRELUDE + source, **{"OMP_NUM_THREADS": "2"} | variables)
    assert result.returncode == 0, result.stderr
    return list(map(int, result.stdout.split()))


@pytest.mark.parametrize(("value", "helpers"), [("1", 0), (" 1,4", 0), ("2", 1)])
def test_openmps_variable_bounds_the_threads(value, helpers):
    assert printed("print(helpers())", OMP_NUM_THREADS=value) == [helpers]


def test_a_program_may_set_the_variable_before_its_first_array():
    assert printed("import os; os.environ['OMP_NUM_THREADS'] = '1'; print(helpers())") == [0]


@pytest.mark.parametrize("value", ["", "0", "many", "100000"])
def test_a_value_that_bounds_nothing(value):
    assert 1 <= printed("print(helpers())", OMP_NUM_THREADS=value)[0] < os.cpu_count()


@pytest.mark.parametrize("limits", ["1", "1, 'blas'"])
def test_threadpoolctl_bounds_the_threads_for_its_block(limits):
    assert printed(LIMITED.format(limits)) == [0, 1]


def test_the_setting_outranks_both():
    assert printed(LIMITED.format(1), OMP_NUM_THREADS="1", NDFUSE_THREADS="3") == [2, 2]
    source = "import threadpoolctl; threadpoolctl.threadpool_limits(1); np.configure(threads=3); print(helpers())"
    assert printed(source) == [2]
