"""A pytest plugin that keeps `--per-file` tests of each file, the same in every run, and seeds what they draw."""

import collections
import random
import zlib

import hypothesis
import numpy
import pytest

# These take minutes, and have no mark that says so.
_SLOW = {"test_gridsearchcv_cross_val_predict_with_method"}


def pytest_addoption(parser) -> None:
    parser.addoption("--per-file", type=int, required=True)


@pytest.hookimpl(trylast=True)
def pytest_configure() -> None:
    checks = list(hypothesis.HealthCheck)
    hypothesis.settings.register_profile(
        "same", deadline=None, derandomize=True, database=None, max_examples=20, suppress_health_check=checks
    )
    hypothesis.settings.load_profile("same")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items) -> None:
    files = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode())):
        files[item.nodeid.partition("::")[0]][item.nodeid.partition("[")[0]].append(item)
    kept = set()
    for functions in files.values():
        # Each function gets one case before any gets a second. Its name orders it, or many cases would favour it.
        ranked = [
            (rank, zlib.crc32(name.encode()), item)
            for name, cases in functions.items()
            for rank, item in enumerate(cases)
        ]
        kept.update(item for *_, item in sorted(ranked, key=lambda one: one[:2])[: config.getoption("per_file")])
    items[:] = [item for item in items if item in kept and item.name not in _SLOW]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    random.seed(0)
    numpy.random.seed(0)
