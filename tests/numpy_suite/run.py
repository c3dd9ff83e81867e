"""Run the tests in NumPy's wheel on NumPy and on ndfuse, and fail if ndfuse passes too few of those that NumPy does.

The files are copied out of the wheel, which makes them a program like any other to `python -m ndfuse`. With `--loops`,
ndfuse compiles every loop at its first turn, and must pass all that it passes with the compiler off.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy
from outcomes import Run, lost

FILES = [
    "_core/tests/test_umath.py",
    "_core/tests/test_ufunc.py",
    "_core/tests/test_numeric.py",
    "_core/tests/test_indexing.py",
    "_core/tests/test_function_base.py",
    "_core/tests/test_shape_base.py",
    "lib/tests/test_function_base.py",
    "lib/tests/test_shape_base.py",
]
LEAST_PERCENT = 95
# Hypothesis must draw the same examples in both runs.
CONFTEST = """
import hypothesis
settings = {"deadline": None, "derandomize": True, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("same", **settings)
hypothesis.settings.load_profile("same")
"""


def copy_name(file: str) -> str:
    return f"test_{file.partition('/')[0].strip('_')}_{Path(file).name.removeprefix('test_')}"


def compare(files: list[str], folder: Path, compiles: bool) -> bool:
    for file in files:
        shutil.copy(Path(numpy.__file__).parent / file, folder / copy_name(file))
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "pytest.ini").write_text("[pytest]\n")
    arguments = ["--tb=short", "--assert=plain", "--disable-warnings", "-m", "not slow", *map(copy_name, files)]
    names = ("off", "always") if compiles else ("NumPy", "ndfuse")
    runs = []
    for name in names:
        flags, settings = (
            [] if name == "NumPy" else ["-m", "ndfuse"],
            {"NDFUSE_COMPILE_LOOPS": name} if compiles else {},
        )
        runs.append(Run(folder / name.lower(), flags, arguments, folder, PYTHONHASHSEED="0", **settings))
    theirs, ours = (run.finish() for run in runs)
    failures, is_enough = lost(theirs, ours), True
    for test, complaint in failures.items():
        print(f"{test}: {complaint}")
    print(f"\n{'NumPy ' + numpy.__version__:36}{names[0]:>7}{names[1]:>7}{'%':>7}{'kernels':>9}")
    for file in files:
        tests = [test for test in theirs if test.startswith(copy_name(file)) and theirs[test]["outcome"] == "passed"]
        passed = [test for test in tests if test not in failures]
        # No kernels would mean that the file's `import numpy` did not get ndfuse.
        percent, kernels = 100 * len(passed) / max(len(tests), 1), sum(ours[test]["kernels"] for test in passed)
        print(f"{file:36}{len(tests):7}{len(passed):7}{percent:7.1f}{kernels:9}")
        is_enough &= percent >= LEAST_PERCENT and kernels > 0
    return is_enough and not (compiles and failures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=FILES, help="test files, relative to the numpy package")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work here, and leave the copies and pytest's logs")
    parser.add_argument("--loops", action="store_true", help="compare compiled loops with uncompiled ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if not compare(options.files, folder, options.loops):
            sys.exit(f"each file must pass {100 if options.loops else LEAST_PERCENT}% and run kernels")


if __name__ == "__main__":
    main()
