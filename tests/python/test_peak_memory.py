"""Random programs on large arrays need at most 1.25 times NumPy's memory plus 200 MiB, and survive running out."""

import random

import pytest

import ndfuse as np
from support import LARGE, run_python

# Each makes temporaries the size of `u`, and keeps little of them. The values stay small whole numbers.
STATEMENTS = [
    "u = np.maximum(u, np.roll(u, 1))",
    "u = u[::-1] + 1",
    "u[1:] = u[:-1]",
    "kept.append(u[::1000].copy())",
    "kept.append((u + k)[:5000] * 2)",
    "kept.append(np.concatenate([u[k:], u[:k]]).reshape(-1, 1000).max(axis=0))",
    "kept.append((np.stack([u - k, v]) * v).reshape(-1, 1000).min(axis=0))",
    "kept.append(np.array(source).reshape(1000, -1).max(axis=0))",
    "kept.append(np.frombuffer(source).copy()[k::2000] + 1)",
    "v = v + np.maximum.accumulate(u)",
    "v += np.roll(u, k)",
    "t = np.abs(u - k); kept.append(t.reshape(-1, 100) @ w)",
]
# `ru_maxrss` would count the memory of the process that started this one.
PEAK_MIB = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) >> 10"
PROGRAM = """
import numpy, {module} as np
source = numpy.arange(5_000_000.0) % 7
u, v, w, kept = np.array(source), np.ones(len(source)), np.ones(100), []
for k in range(1, 17):
    {body}
print(sum(float(one.sum()) for one in [*kept[::-1], u, v]), {peak})
"""


def measure(module, statements):
    child = run_python(PROGRAM.format(module=module, body="\n    ".join(statements), peak=PEAK_MIB))
    assert child.stderr == ""
    return [float(word) for word in child.stdout.split()]


@pytest.mark.parametrize("seed", range(len(STATEMENTS)))
def test_a_random_loop_stays_near_numpys_peak(seed):
    rng = random.Random(seed)
    statements = [*rng.sample(STATEMENTS, rng.randrange(3)), STATEMENTS[seed]]
    (got, peak), (want, their_peak) = measure("ndfuse", statements), measure("numpy", statements)
    assert got == want
    assert peak <= 1.25 * their_peak + 200, statements


def test_a_dropped_input_is_freed_before_numpy_makes_the_next():
    source = f"""
import ndfuse as np
means = [np.random.default_rng(1).random((30_000, 1000)).max(axis=0) for _ in range(3)]
print({PEAK_MIB})
"""
    assert 229 < int(run_python(source).stdout) < 400


@pytest.fixture
def too_large():
    """A function that gives LARGE elements which fail when they are computed."""
    with np.use("cpu"):
        np.flush()
        np.pool.set_limit(np.pool.used_bytes() + (20 << 20))
        x = np.arange(float(LARGE))
        yield lambda: np.cumsum(x[:, None] - x, 0)[0]
        np.pool.set_limit(None)


@pytest.mark.parametrize(
    "update", ["total += bad", "total[:] = bad", "total[::2] -= bad[::2]", "np.cumsum(bad, out=total)"]
)
@pytest.mark.parametrize("read", ["total[0]", "np.flush()", "total.__array__()", "(total * 2).sum()"])
def test_an_update_that_never_began_leaves_the_old_value(too_large, update, read):
    names = {"np": np, "total": np.ones(LARGE), "make": too_large}
    with pytest.raises(MemoryError):
        exec(f"bad = make(); {update}; {read}", names)
    assert names["total"].sum() == LARGE


def test_what_was_made_after_the_failure_never_has_a_value(too_large):
    total = np.ones(LARGE)
    total += too_large()
    doubled, stacked = total * 2, np.stack([total, total])
    for array in (doubled, stacked) * 2:
        with pytest.raises(MemoryError):
            array.sum()
    assert total.sum() == LARGE
