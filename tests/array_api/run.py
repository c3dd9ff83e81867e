"""Run data-apis/array-api-tests on NumPy and on `ndfuse.array_api`, and fail if only NumPy passes some test.

The checkout needs its `array-api` submodule, and the packages of its `requirements.txt`.
"""

import argparse
import collections
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "numpy_suite"))

from outcomes import Run, lost

VERSION = "2025.12"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--max-examples", default="20", help="for each test (default: %(default)s)")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="as pytest's")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave pytest's logs here")
    options = parser.parse_args()
    arguments = ["array_api_tests", "--disable-deadline", "--derandomize", "--max-examples", options.max_examples]
    arguments += ["-k", options.k, "--tb=short", "--disable-warnings"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)

        def start(module: str) -> Run:
            variables = {"ARRAY_API_TESTS_MODULE": module, "ARRAY_API_TESTS_VERSION": VERSION}
            return Run(folder / module.partition(".")[0], [], arguments, options.checkout, **variables)

        theirs, ours = [run.finish() for run in [start("numpy"), start("ndfuse.array_api")]]
    for name, records in (("numpy", theirs), ("ndfuse", ours)):
        print(name, dict(collections.Counter(record["outcome"] for record in records.values())))
    failures = lost(theirs, ours)
    for test, complaint in failures.items():
        print(f"{test}: {complaint}")
    if failures or not any(record["kernels"] > 0 for record in ours.values()):
        sys.exit("ndfuse must run kernels, and pass every test that NumPy passes")


if __name__ == "__main__":
    main()
