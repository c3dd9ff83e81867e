"""A pytest plugin that writes each test's outcome to the file that `OUTCOMES_FILE` names, and the reading of it."""

import json
import os
import subprocess
import sys
from pathlib import Path


def _kernels() -> int:
    ndfuse = sys.modules.get("ndfuse")
    return ndfuse.stats()["kernels"] if ndfuse else 0


def _write(**record: object) -> None:
    # A line at a time, so that a crash leaves the name of its test.
    with open(os.environ["OUTCOMES_FILE"], "a") as file:
        print(json.dumps(record), file=file)


def pytest_runtest_logstart(nodeid: str) -> None:
    _write(test=nodeid, outcome="crashed", message="", kernels=-_kernels())


def pytest_runtest_logreport(report) -> None:
    if report.when == "call" or not report.passed:
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else str(report.longrepr or "")
        _write(test=report.nodeid, outcome=report.outcome, message=message, kernels=_kernels())


class Run:
    """One run of pytest in a process of its own. `interpreter` goes between `python` and `-m pytest`."""

    def __init__(self, stem: Path, interpreter: list[str], arguments: list[str], cwd: Path, **variables: str) -> None:
        self._outcomes, self.log = stem.with_suffix(".jsonl"), stem.with_suffix(".log")
        self._outcomes.write_text("")
        path = os.pathsep.join(filter(None, [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]))
        environment = os.environ | variables | {"OUTCOMES_FILE": str(self._outcomes), "PYTHONPATH": path}
        command = [sys.executable, *interpreter, "-m", "pytest", "-q", "-p", "outcomes", "-p", "no:cacheprovider"]
        with self.log.open("w") as log:
            self._process = subprocess.Popen([*command, *arguments], cwd=cwd, env=environment, stdout=log, stderr=log)

    def finish(self) -> dict[str, dict]:
        """Return the records by test, each with the kernels that it ran. Exit if pytest did not run to its end."""
        status, records = self._process.wait(), {}
        for line in self._outcomes.read_text().splitlines():
            record = json.loads(line)
            earlier = records.get(record["test"])
            if earlier and earlier["outcome"] == "crashed":
                record["kernels"] += earlier["kernels"]
            elif earlier:
                record["kernels"] = earlier["kernels"]
            records[record["test"]] = record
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
