"""Consumers of the buffer protocol that release a buffer at once, and go on using its memory."""

import ctypes
import io

import numpy
import pytest

import ndfuse as np
from support import LARGE

KEEPERS = {"frombuffer": numpy.frombuffer, "ndarray": lambda x: numpy.ndarray(x.shape, buffer=x)}


@pytest.mark.parametrize("keep", KEEPERS.values(), ids=KEEPERS)
@pytest.mark.parametrize("writable", [True, False])
def test_numpys_array_on_our_buffer_stays_a_view(keep, writable):
    x = np.zeros(LARGE)
    part = x[1:]
    part.flags.writeable = writable
    kept = keep(part)
    del part
    x += 1
    assert kept[0] == 1
    if writable:
        doubled = x * 2
        kept[1] = 7
        assert (doubled[2], x[2]) == (2, 7)


def test_writing_to_a_file_or_reading_into_a_slice_leaves_an_array_lazy():
    x, file = np.ones(LARGE), io.BytesIO()
    file.write(x)
    file.seek(0)
    file.readinto(x[:8])
    before = np.stats()["kernels"]
    y = x * 2 + x
    assert np.stats()["device"] == "ndarray" or np.stats()["kernels"] == before
    assert y[0] == 3


@pytest.mark.parametrize("part", [slice(None), slice(0, 10)])
def test_a_pointer_that_outlives_its_buffer_keeps_program_order(part):
    x = np.ones(6000)
    pointer = ctypes.cast(ctypes.addressof(ctypes.c_double.from_buffer(x[part])), ctypes.POINTER(ctypes.c_double))
    x += 1
    assert pointer[0] == 2
    doubled = x * 2
    pointer[1] = 100
    assert (x[1], doubled[1]) == (100, 4)
