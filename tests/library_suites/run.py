"""Run a slice of the tests in libraries' wheels under `python` and under `python -m ndfuse`, and compare.

Only the `tests` folders count as the program, so each call of the library is a crossing.
"""

import argparse
import importlib.util
import os
import re
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "numpy_suite"))

from outcomes import Run, lost, read  # noqa: E402


class Slice(NamedTuple):
    distribution: str
    one_file_in: int
    per_file: int
    # What follows `test_` in the files' names.
    names: str = "*"
    # pytest's `-k`.
    tests: str = ""


BROAD = {
    "scipy": Slice("scipy", 3, 25),
    "pandas": Slice("pandas", 3, 30),
    "sklearn": Slice("scikit-learn", 3, 8),
    "skimage": Slice("scikit-image", 2, 10),
    "xarray": Slice("xarray", 1, 40),
    "h5py": Slice("h5py", 1, 200),
}
# Its files are named, so that it stays much the same with other versions.
QUICK = {
    "scipy": Slice("scipy", 1, 30, "quadrature minpack ndgriddata decomp_lu measurements windows csr rank"),
    "pandas": Slice("pandas", 1, 30, "interp_fillna nanops sorting cut ewm to_numpy take"),
    # That test needs the last bit of NumPy's `log1p`, which differs between processors.
    "sklearn": Slice("scikit-learn", 1, 15, "isotonic naive_bayes kernel_ridge function_transformer", "not np_log"),
}
# These reach for a network, a database or a clipboard, need a further package, or compile extensions.
LEFT_OUT = re.compile(
    r"(scipy|sklearn)/datasets/|skimage/(data|io)/|xarray/tests/test_(backends|backends_datatree|distributed|tutorial)\.py"
    r"|pandas/tests/(io/(pytables/|xml/|.*(clipboard|common|fsspec|gcs|html|http|iceberg|network|parquet|s3|sql))|test_downstream)"
    r"|test_(ros3|extending|cython)\.py"
)
MARKS = "not (slow or xslow or network or db or clipboard or single_cpu)"
LEAST_PERCENT = 99.9
VARIABLES = {
    # Most tests' arrays are so small that by default nothing would be queued.
    "NDFUSE_EAGER_BELOW": "0",
    "PYTHONHASHSEED": "0",
    "MPLBACKEND": "agg",
    # Threads that spin crawl beside other work, and some suites choose their own number.
    "OMP_NUM_THREADS": "1",
    "OMP_WAIT_POLICY": "passive",
}


def outcomes(package: str, part: Slice, folder: Path, reuses: bool) -> tuple[dict[str, dict], dict[str, dict]]:
    """Return the records of plain Python and of the runner."""
    root = Path(importlib.util.find_spec(package).origin).parent.parent
    files = sorted(
        {file for name in part.names.split() for file in (root / package).glob(f"**/tests/**/test_{name}.py")}
    )
    files = [file for file in files if not LEFT_OUT.search(file.as_posix())][:: part.one_file_in]
    folders = {file.relative_to(root).as_posix().partition("/tests/")[0].replace("/", ".") + ".tests" for file in files}
    # The libraries' own settings turn warnings into errors, under which no operation waits to be fused.
    (folder / "pytest.ini").write_text("[pytest]\n")
    arguments = [f"--config-file={folder / 'pytest.ini'}", f"--rootdir={root}", f"--confcutdir={root}"]
    arguments += ["-p", "sampling", f"--per-file={part.per_file}", "-m", MARKS, "--continue-on-collection-errors"]
    arguments += ["--tb=short", "--assert=plain", "--disable-warnings", "--durations=10"]
    arguments += ["-k", part.tests, *map(str, files)]
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    variables = VARIABLES | {"NDFUSE_INCLUDE": ",".join(sorted(folders)), "PYTHONPATH": path}
    plain = folder / f"{package}-numpy"
    if reuses and plain.with_suffix(".jsonl").exists():
        theirs = read(plain)
    else:
        theirs = Run(plain, [], arguments, folder, **variables).finish()
    return theirs, Run(folder / f"{package}-ndfuse", ["-m", "ndfuse"], arguments, folder, **variables).finish()


def compare(slices: dict[str, Slice], folder: Path, reuses: bool) -> list[str]:
    """Print the lost tests and a table, and return what falls short."""
    rows, faults, total, total_lost = [], [], 0, 0
    for package, part in slices.items():
        theirs, ours = outcomes(package, part, folder, reuses)
        failures = lost(theirs, ours)
        for test, complaint in failures.items():
            print(f"{test}: {complaint}", flush=True)
        tests = [test for test, record in theirs.items() if record["outcome"] == "passed"]
        passed = [test for test in tests if test not in failures]
        files, fused = {test.partition("::")[0] for test in tests}, sum(ours[test]["fused"] for test in passed)
        name = f"{part.distribution} {metadata.version(part.distribution)}"
        rows.append(f"{name:24}{len(files):7}{len(tests):8}{len(passed):8}{fused:15}")
        faults += [] if fused else [f"the tests of {package} ran no fused kernel"]
        total, total_lost = total + len(tests), total_lost + len(failures)
    percent = 100 * (total - total_lost) / max(total, 1)
    print(f"\n{'':24}{'files':>7}{'Python':>8}{'runner':>8}{'fused kernels':>15}", *rows, sep="\n")
    print(f"The runner passes {total - total_lost} of {total}, or {percent:.2f}%.")
    return faults + ([] if percent >= LEAST_PERCENT else [f"the runner must pass {LEAST_PERCENT}%"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help=f"some of {', '.join(BROAD)}")
    parser.add_argument("--quick", action="store_true", help=f"a small slice of {', '.join(QUICK)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work here, and leave pytest's logs")
    parser.add_argument("--reuse", action="store_true", help="take plain Python's outcomes from the kept folder")
    options = parser.parse_args()
    slices = QUICK if options.quick else BROAD
    if unknown := set(options.packages) - set(slices):
        parser.error(f"there is no slice of {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if faults := compare({name: slices[name] for name in options.packages or slices}, folder, options.reuse):
            sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
