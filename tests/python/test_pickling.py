"""Pickles: of each protocol, with buffers of their own, and from earlier releases."""

import pathlib
import pickle

import numpy
import pytest

import ndfuse as np
from counting import Counted
from support import DTYPES, LARGE, assert_same, run_python, sample, works

FIXTURES = pathlib.Path(__file__).parents[1] / "fixtures"
VIEWS = ["a", "a.T", "a.transpose(1, 0, 2)", "a[::2]", "a[:0]", "a[0, 0, 0, ...]"]


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("view", VIEWS)
def test_a_pickle_keeps_what_numpys_does(protocol, view):
    for dtype in DTYPES:
        source = f"v = {view}; v.flags.writeable = w; pickle.loads(pickle.dumps(v, {protocol}))"
        for writeable in (True, False):
            works(source, a=sample((4, 3, 2), dtype), w=writeable, pickle=pickle)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("writeable", [True, False])
def test_a_buffer_out_of_band_is_the_arrays_memory(view, writeable):
    def outcome(module):
        array, buffers = eval(view, {"a": module.arange(6000.0).reshape(10, 20, 30) * 2}), []
        array.flags.writeable = writeable
        stream = pickle.dumps(array, 5, buffer_callback=buffers.append)
        loaded = pickle.loads(stream, buffers=buffers)
        if loaded.flags.writeable:
            loaded += 1
        return [len(buffers), len(stream) < 400, array.copy(), loaded]

    assert_same(outcome(np), outcome(numpy))


def test_an_array_from_the_stream_fuses():
    loaded = pickle.loads(pickle.dumps(np.ones(100 * LARGE), 5))
    with Counted() as counted:
        result = loaded * 2 + 1
    assert result[0] == 3 and counted.kernels == (2 if loaded.device == "ndarray" else 1)


def test_numpys_arrays_stay_numpys_and_ours_load_without_ndfuse():
    assert type(pickle.loads(pickle.dumps(numpy.ones(3), 5))) is numpy.ndarray
    streams = [pickle.dumps(np.arange(3.0), protocol) for protocol in (4, 5)]
    source = f"import pickle, sys; print([pickle.loads(s) for s in {streams}], 'ndfuse' in sys.modules)"
    assert run_python(source, PYTHONWARNINGS="error").stdout == "[array([0., 1., 2.]), array([0., 1., 2.])] False\n"


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_of_release_0_1_open(protocol):
    loaded = pickle.loads((FIXTURES / f"0.1-protocol{protocol}.pickle").read_bytes())
    grid = numpy.arange(6).reshape(2, 3)
    assert_same(loaded["arrays"], [grid.astype(dtype) for dtype in DTYPES] + [grid.T, numpy.array(1.5)])
    assert loaded["function"] is np.tanh
    assert_same(loaded["generator"].random(3), numpy.random.default_rng(7).random(3))
    assert_same(loaded["legacy"].rand(3), numpy.random.RandomState(7).rand(3))
    assert (loaded["device"].random(3) == np.random.default_rng(np.random.DevicePhilox(7)).random(3)).all()
