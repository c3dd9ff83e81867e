"""Checks that rank 0 makes under `mpirun`, with `NDFUSE_DEVICE=mpi:*`: mpi_checks.py NAME..."""

import itertools
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy
import pytest
import random_programs

import ndfuse
from ndfuse import _native
from support import DTYPES, assert_same, sample, works

RANKS = len(_native.mpi_counts())


def counted(name, action):
    """How much a count grows on each rank."""
    ndfuse.flush()
    before = _native.mpi_counts()
    result = action()
    ndfuse.flush()
    del result
    return [after[name] - earlier[name] for earlier, after in zip(before, _native.mpi_counts(), strict=True)]


def conformance(*only):
    passed, report = _native.conformance(list(only))
    assert passed, report


def programs(count):
    random_programs.main(0, int(count))


def views():
    """Fewer rows than ranks leave blocks empty, and reversed ones put the ranks in the other order."""
    for rows in (2, 7, 23):
        a, b = sample((rows, 9), "i8"), sample((9, rows), "i8", seed=1)
        for source in [
            "a + b.T",
            "a[::-1] - a",
            "a[1:] += a[:-1] * 2; a",
            "a[:, 1:-1] = a[:, 2:] + a[:, :-2]; a",
            "a[::-2, ::3] = b.T[::2, 1::3]; a",
            "a[:, :1] * b[-1][:, None] + np.arange(9)",
            "np.asfortranarray(a) + a",
            "np.lib.stride_tricks.sliding_window_view(a.ravel(), 5).sum(axis=1)",
            "a.ravel()[:18].astype('f8').view('c16') * 2",
            "np.arange(a.size)[::-1] * a.ravel()",
        ]:
            works(source, a=a, b=b, native=None)


def folds():
    for shape, dtype in itertools.product([(2, 9), (11, 5)], ["?", "i1", "f2", "f8", "c8"]):
        a = sample(shape, "i1").astype(dtype)
        for view, axis in itertools.product(["a", "a.T", "a[::-1]"], [None, 0, 1]):
            for fold in ("sum", "max", "argmax", "argmin", "cumsum"):
                works(f"{view}.{fold}(axis={axis})", a=a, native=None)
    a = numpy.zeros((12, 4))
    a[[5, 10], [3, 0]] = numpy.nan
    works("a.argmax(), a.T.argmin(), a[::-1].argmax(), a.argmax(axis=0), a.max(axis=0)", a=a)
    works("a.sum()", a=numpy.repeat(numpy.float16([6e4, -6e4]), 6))


def library():
    a, b, picks = sample((13, 6), "i8"), sample((6, 40), "i8", seed=1), numpy.arange(60) * 7 % 13
    for source in [
        "a @ b, a.T @ a, b @ b.T, a[0] @ b, b[0] @ b.T, b[0] @ b[1], b.reshape(5, 8, 6) @ a.T",
        "a[picks], a[::-1].T[:, picks], a[0][picks % 6], b.ravel()[picks[:1]]",
        "a[picks] = np.arange(60)[:, None]; a",
        "c = np.zeros(3); c[picks % 3] = np.arange(60.0); c",
        "np.add.at(a[::-1], picks, 1); a",
        "np.bincount(picks % 3), np.bincount(picks), np.bincount(picks % 3, picks * 0.5)",
        "a[a > 0], np.nonzero(b)",
        "np.sort(a), np.sort(a, axis=0), np.sort(b.ravel()), np.searchsorted(np.sort(picks), a)",
    ]:
        works(source, a=a, b=b, picks=picks)
    square = sample((5, 4, 4)) + 20 * numpy.eye(4)
    works("np.linalg.solve(m, m + 1), np.linalg.solve(m[0], m[1]), np.fft.fft(m)", m=square, ulps=200)


def random_numbers():
    def draw():
        rng = ndfuse.random.Generator(ndfuse.random.DevicePhilox(7))
        drawn = [rng.random(3001), rng.normal(ndfuse.arange(2500.0).reshape(5, 500)), rng.poisson(40, 1700)]
        return [numpy.array(one) for one in [*drawn, rng.integers(0, 171, 4099, "u1"), rng.gamma(0.5, 1, 2000)]]

    with ndfuse.use("cpu"):
        alone = draw()
    for got, want in zip(draw(), alone, strict=True):
        assert got.tobytes() == want.tobytes()


def exceptions():
    """Only the last rank's block has a zero."""
    a = ndfuse.arange(99.0, -1, -1)
    with pytest.warns(RuntimeWarning, match="divide by zero encountered in divide") as caught:
        line = sys._getframe().f_lineno + 1
        assert (1 / a).max() == numpy.inf
    assert caught[0].lineno == line
    with pytest.warns(RuntimeWarning, match="overflow encountered in reduce"):
        assert ndfuse.full(90, 3e306).copy().sum() == numpy.inf


def heat(side, steps):
    grid = ndfuse.zeros((side, side))
    grid[0] = 100
    centre = grid[1:-1, 1:-1]

    def run():
        for _ in range(steps):
            centre[...] = 0.2 * (centre + grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])

    return run


def halos():
    """Each neighbour gets one row a step, and no rank holds much more than its block."""
    neighbours = [(rank > 0) + (rank < RANKS - 1) for rank in range(RANKS)]
    for side in (300, 1500):
        assert counted("messages", heat(side, 4)) == [4 * count for count in neighbours]
        assert counted("bytes", heat(side, 4)) == [4 * count * (side - 2) * 8 for count in neighbours]
    assert max(counts["peak_bytes"] for counts in _native.mpi_counts()) < 1.3 * 1500**2 * 8 / RANKS + (2 << 20)


def collecting():
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logging.getLogger("ndfuse").addHandler(handler)
    a = ndfuse.arange(2.0**20) * 2
    assert (a.sum(), a[-1], numpy.asarray(a[-3:].copy())[0]) == (2**20 * (2**20 - 1), 2**21 - 2, 2**21 - 6)
    ndfuse.flush()
    assert messages == []
    assert numpy.asarray(a)[-1] == 2**21 - 2
    assert ndfuse.sort(-ndfuse.arange(2.0**21))[0] == 1 - 2**21
    ndfuse.flush()
    assert messages[0].startswith("collecting an array of 8.0 MiB on rank 0"), messages
    assert messages[1].startswith("collecting an array of 16.0 MiB on one rank, for sort"), messages

    # Its pages are never touched, so the blocks take no memory.
    info = {line.split(":")[0]: int(line.split()[1]) << 10 for line in Path("/proc/meminfo").read_text().splitlines()}
    huge = ndfuse.empty(info["MemTotal"] + info["SwapTotal"] - (64 << 20), "u1")
    huge[:100_000] = 1
    with pytest.raises(MemoryError, match=r"Unable to collect .* free"):
        numpy.asarray(huge)
    with pytest.raises(MemoryError, match=r"Unable to collect .* for sort"):
        ndfuse.sort(huge)[0]
    with pytest.raises(MemoryError, match="ranks can hold"):
        ndfuse.ones(2**39, "u1")[0]
    assert huge[:100_000].sum() == 100_000


def files():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, theirs = folder / "ours.npy", folder / "theirs.npy"
        arrays = [sample((7, 5), dtype) for dtype in DTYPES] + [sample(shape) for shape in [(), (0, 3), (1,), (2, 9)]]
        for a, view in [*((a, "a") for a in arrays), *((sample((9, 7)), v) for v in ["a.T", "a[2:]", "a[::-2, 1:]"])]:
            want, array = eval(view), eval(view, {"a": ndfuse.array(a) + numpy.zeros((), a.dtype) if a.ndim else a})
            array = ndfuse.asarray(array)
            numpy.save(theirs, want)
            ndfuse.save(folder / "ours", array)
            assert ours.read_bytes() == theirs.read_bytes(), (a.dtype, a.shape, view)
            assert_same(ndfuse.load(theirs), numpy.load(theirs))

        a = ndfuse.arange(60_000.0)
        assert not any(counted("bytes", lambda: (ndfuse.save(ours, a), ndfuse.load(str(ours)).sum())))
        ours.chmod(0o640)
        (folder / "link.npy").symlink_to(ours)
        ndfuse.save(folder / "link.npy", a + 1)
        assert (numpy.load(ours)[-1], ours.stat().st_mode & 0o777) == (60_000, 0o640)
        assert sorted(os.listdir(folder)) == ["link.npy", "ours.npy", "theirs.npy"]
        other_files(folder, ours.read_bytes())


def other_files(folder, whole):
    """What is not an ordinary array goes to NumPy, and what is damaged is refused."""
    path = folder / "other.npy"
    for a in [numpy.arange(9, dtype=">i4"), numpy.array(["a", "bc"]), numpy.ones(9, "g"), numpy.ones(2, "i1, f4")]:
        numpy.save(path, a)
        assert numpy.array_equal(ndfuse.load(path), a)
    numpy.savez(folder / "many.npz", a=numpy.arange(9))
    assert ndfuse.load(folder / "many.npz")["a"][8] == 8
    for damaged, error, words in [
        (whole[:-1], ValueError, "cut short"),
        (whole.replace(b"(60000,), }    ", b"(60000,9999),} "), ValueError, "cut short"),
        (whole[:40], ValueError, "EOF"),
        (whole.replace(b"shape", b"shope"), ValueError, "keys"),
        (b"1,2,3\n4,5,6\n", ValueError, "pickle"),
        (b"", EOFError, "No data"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(error, match=words):
            ndfuse.load(path)
    with pytest.raises(FileNotFoundError):
        ndfuse.load(folder / "absent.npy")
    with pytest.raises(FileNotFoundError):
        ndfuse.save(folder / "absent" / "a.npy", ndfuse.ones(9))
    with pytest.raises(OSError, match="not the file whose header"):
        _native.mpi_read(ndfuse.empty(9), str(folder / "ours.npy"), 128, (0, 0, 0))


def small_slice():
    """Few kernels, for a device that is slow to build them."""
    a = sample((11, 6))
    works("a[1:-1] = a[2:] + a[:-2]; a", a=a)
    works("a.T[::2] * a[:, :3].T, a.max(), a.T @ a", a=a, ulps=100)


if __name__ == "__main__":
    assert ndfuse.stats()["device"] == os.environ["NDFUSE_DEVICE"]
    for request in sys.argv[1:]:
        check, *arguments = request.split(",")
        with warnings.catch_warnings():
            globals()[check](*arguments)
    print(f"{len(sys.argv) - 1} checks passed on {RANKS} ranks")
