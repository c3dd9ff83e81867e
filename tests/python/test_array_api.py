"""Where `ndfuse.array_api` differs from NumPy. The standard's own suite is run by `tests/array_api/run.py`."""

import pytest

import ndfuse
from ndfuse import array_api as xp


def test_the_namespace_is_found_from_an_array():
    x = xp.ones(2)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2025.12") is xp
    assert (xp.__array_api_version__, xp.add, xp.linalg.det) == ("2025.12", ndfuse.add, ndfuse.linalg.det)
    with pytest.raises(ValueError, match=r"2020\.10"):
        x.__array_namespace__(api_version="2020.10")


@pytest.mark.parametrize("module", [ndfuse, xp])
def test_inspection_knows_the_devices(module):
    info = module.__array_namespace_info__()
    assert info.devices() == tuple(ndfuse.devices()) and info.default_device() == xp.ones(1).device
    assert list(info.dtypes(device="ndarray", kind=("bool", "real floating"))) == ["bool", "float32", "float64"]
    with pytest.raises(ValueError, match="Present"):
        info.default_dtypes(device="gpu0")


def test_a_descending_sort_is_stable():
    x = xp.asarray([[1, 3, 1, 3]], dtype=xp.uint8)
    assert xp.argsort(x, descending=True).tolist() == [[1, 3, 0, 2]]
    assert xp.sort(x, descending=True).tolist() == [[3, 3, 1, 1]]


def test_results_have_the_standards_types():
    x = xp.asarray([[1.0, 0.0], [0.0, 5.0]], dtype=xp.float32)
    assert xp.clip(x, xp.ones(2), 2).dtype == xp.fft.fftfreq(4, dtype=xp.float32).dtype == xp.finfo(x).dtype == x.dtype
    assert xp.linalg.eig(x).eigenvectors.dtype == xp.linalg.eigvals(x).dtype == xp.complex64
    assert xp.cumulative_prod(x, axis=-1, include_initial=True).tolist() == [[1, 1, 0], [1, 0, 0]]


def test_reshape_copies_only_as_told():
    x = xp.ones((2, 3))
    assert xp.reshape(x[1:], (3,), copy=False).base is x and xp.reshape(x, (6,), copy=True).base is not x
    with pytest.raises(ValueError, match="copy"):
        xp.reshape(x.T, (6,), copy=False)


def test_special_values_are_the_standards():
    inf = xp.inf
    assert repr(xp.floor_divide(xp.asarray([inf, 1, 7]), xp.asarray([2, -inf, 2])).tolist()) == "[inf, -0.0, 3.0]"
    assert repr(xp.expm1(xp.asarray([complex(-0.0, 0), complex(inf, 0)])).tolist()) == "[0j, (inf+0j)]"
    assert repr(xp.tanh(xp.asarray(complex(inf, 2))).item()) == "(1+0j)"
