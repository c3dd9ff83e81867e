"""Running one expression on NumPy and on ndfuse, and comparing all that a program could see of the results."""

import contextlib
import os
import subprocess
import sys
import warnings

import numpy

import ndfuse

DTYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]
# Past the size below which operations run at once.
LARGE = 5000
MPIRUN = os.environ.get("NDFUSE_TEST_MPIRUN", "mpirun")
# Open MPI runs as root, on more ranks than there are cores, and ends a job at once.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def is_ours(value):
    return type(value) is ndfuse.ndarray


def sample(shape, dtype="f8", seed=0):
    """Small values of both signs, with zeros among the integers."""
    rng, kind = numpy.random.default_rng(seed), numpy.dtype(dtype).kind
    if kind in "biu":
        return numpy.asarray(rng.integers(-7 if kind == "i" else 0, 2 if kind == "b" else 8, shape)).astype(dtype)
    values = rng.uniform(-4, 4, shape) + (1j * rng.uniform(-4, 4, shape) if kind == "c" else 0)
    return numpy.asarray(values).astype(dtype)


@contextlib.contextmanager
def fallbacks(expected):
    before = ndfuse.stats()["fallbacks"]
    yield
    counted = ndfuse.stats()["fallbacks"] - before
    assert counted == expected, f"{counted} fallbacks, not {expected}"


def assert_same(got, want, ulps=0):
    """`ulps` bounds the error of each value relative to that value, or to 1 if that is larger."""
    if isinstance(want, (tuple, list)):
        assert type(got) is type(want)
        for one, other in zip(got, want, strict=True):
            assert_same(one, other, ulps)
        return
    if type(want) is numpy.ndarray and want.dtype in DTYPES:
        assert is_ours(got), f"{type(got)}, not an ndfuse array"
        assert got.flags.writeable == want.flags.writeable, "writeable differs"
        steps = [[s for s, n in zip(a.strides, a.shape, strict=True) if n > 1 and a.size] for a in (got, want)]
        assert steps[0] == steps[1], f"strides {got.strides}, not {want.strides}"
    else:
        assert type(got) is type(want), f"{type(got)}, not {type(want)}"
    if not isinstance(want, (numpy.ndarray, numpy.generic)):
        assert got == want
        return
    assert (got.shape, got.dtype) == (want.shape, want.dtype), f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    got, want = numpy.array(got), numpy.array(want)
    if ulps and want.dtype.kind in "fc":
        tolerance = ulps * float(numpy.finfo(want.dtype).eps)
        numpy.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    else:
        numpy.testing.assert_array_equal(got, want)


def _run(source, names):
    *statements, expression = source.split("; ")
    try:
        exec("\n".join(statements), names)
        return eval(expression, names)
    except Exception as error:
        return error


def agree(source, *, ulps=0, native=True, **arrays):
    """Check `statement; ...; expression` with `np` as each module, on its own copies of the arrays.

    The results or the exceptions must agree, and so must the arrays afterwards. Returns NumPy's result.
    """
    theirs = {name: numpy.array(a) if type(a) is numpy.ndarray else a for name, a in arrays.items()}
    ours = {name: ndfuse.array(a) if type(a) is numpy.ndarray else a for name, a in arrays.items()}
    try:
        with warnings.catch_warnings(), numpy.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            want = _run(source, {"np": numpy, "numpy": numpy, **theirs})
            before = ndfuse.stats()["fallbacks"]
            got = _run(source, {"np": ndfuse, "numpy": numpy, **ours})
            counted = ndfuse.stats()["fallbacks"] - before
            if isinstance(want, Exception) or isinstance(got, Exception):
                assert type(got) is type(want), f"{got!r}, not {want!r}"
            else:
                assert_same(got, want, ulps)
                assert native is None or (counted == 0) == native, f"{counted} fallbacks"
            for name, array in theirs.items():
                if type(array) is numpy.ndarray:
                    assert_same(ours[name], array, ulps)
    except AssertionError as error:
        described = {name: f"{a.dtype}{a.shape}" if hasattr(a, "shape") else a for name, a in arrays.items()}
        raise AssertionError(f"{source} with {described}: {error}") from None
    return want


def works(source, **options):
    """As `agree`, for source that must not raise: a slip in it would raise alike on both."""
    want = agree(source, **options)
    assert not isinstance(want, Exception), f"{source}: {want!r}"


def fails(source, kind, **options):
    assert isinstance(agree(source, **options), kind), source


def bare_environment():
    """This process's variables, without ndfuse's settings."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("NDFUSE_", "GPUARRAY_"))}


def run_interpreter(arguments, *, cwd=None, stdin=None, **settings):
    """Run `python` in a new process, with only these of ndfuse's settings."""
    environment = bare_environment() | settings
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=600)


def run_python(source, **settings):
    """Run a program's source as `run_interpreter` would."""
    return run_interpreter(["-c", source], **settings)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
