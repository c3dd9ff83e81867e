"""A pytest plugin that writes each test's outcome to the file that `OUTCOMES_FILE` names, and the reading of it."""

import json
import os
import subprocess
import sys
from pathlib import Path


def _counts(sign: int) -> dict[str, int]:
    """Return the kernels so far, and those of them that came from a plan."""
    ndfuse = sys.modules.get("ndfuse")
    stats = ndfuse.stats() if ndfuse else {"kernels": 0, "eager_kernels": 0}
    return {"kernels": sign * stats["kernels"], "fused": sign * (stats["kernels"] - stats["eager_kernels"])}


def _write(**record: object) -> None:
    # A line at a time, so that a crash leaves the name of its test.
    with open(os.environ["OUTCOMES_FILE"], "a") as file:
        print(json.dumps(record), file=file)


def pytest_runtest_logstart(nodeid: str) -> None:
    _write(test=nodeid, outcome="crashed", message="", **_counts(-1))


def pytest_runtest_logreport(report) -> None:
    if report.when == "call" or not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else str(report.longrepr or "")
        _write(test=report.nodeid, outcome=report.outcome, message=message, **_counts(1))


def read(stem: Path) -> dict[str, dict]:
    """Return the records of a run by test, each with the kernels that it ran."""
    records: dict[str, dict] = {}
    for line in stem.with_suffix(".jsonl").read_text().splitlines():
        record = json.loads(line)
        if earlier := records.get(record["test"]):
            for count in ("kernels", "fused"):
                record[count] = earlier[count] + (record[count] if earlier["outcome"] == "crashed" else 0)
            # A test that fails in a subtest goes on, and may then report that it has passed.
            record = earlier if earlier["outcome"] == "failed" else record
        records[record["test"]] = record
    return records


class Run:
    """One run of pytest in a process of its own. `interpreter` goes between `python` and `-m pytest`."""

    def __init__(self, stem: Path, interpreter: list[str], arguments: list[str], cwd: Path, **variables: str) -> None:
        self._outcomes, self.log = stem.with_suffix(".jsonl"), stem.with_suffix(".log")
        self._outcomes.write_text("")
        environment = os.environ | variables
        path = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), environment.get("PYTHONPATH")]))
        environment |= {"OUTCOMES_FILE": str(self._outcomes), "PYTHONPATH": path}
        command = [sys.executable, *interpreter, "-m", "pytest", "-q", "-p", "outcomes", "-p", "no:cacheprovider"]
        with self.log.open("w") as log:
            self._process = subprocess.Popen([*command, *arguments], cwd=cwd, env=environment, stdout=log, stderr=log)

    def finish(self) -> dict[str, dict]:
        """Return the records. Exit if pytest did not run to its end."""
        status, records = self._process.wait(), read(self._outcomes)
        if status not in (0, 1) or any(record["outcome"] == "crashed" for record in records.values()):
            sys.exit(f"{self.log.read_text()[-6000:]}\npytest ended with status {status} at {[*records][-1:]}")
        return records


def lost(theirs: dict[str, dict], ours: dict[str, dict]) -> dict[str, str]:
    """Return the first line of the complaint of each test that passed on NumPy and did not on ndfuse."""
    absent = {"outcome": "absent", "message": "not collected"}
    passed = (test for test, record in theirs.items() if record["outcome"] == "passed")
    records = {test: ours.get(test, absent) for test in passed}
    return {
        test: " ".join(record["message"].split())[:160] or record["outcome"]
        for test, record in records.items()
        if record["outcome"] != "passed"
    }
