"""The one command of `make gpu-kit`'s folder."""

import importlib.util
import sys
import time
from pathlib import Path

from support import run_interpreter

SCRIPT = Path(__file__).parents[1] / "gpu_kit.py"
spec = importlib.util.spec_from_file_location("gpu_kit", SCRIPT)
kit = sys.modules["gpu_kit"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(kit)


def test_without_its_device_every_part_is_tried_and_fails_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(kit, "CASES_IN_A_PROCESS", 1000)
    monkeypatch.setattr(kit, "TESTS", {"cuda0": {"gpu": "cuda0"}})
    with kit.open_report(tmp_path / "report.md") as file:
        kit.run_all(kit.Runner("cuda0", tmp_path), kit.Report(file), "cuda0", 500)
    _, *parts, summary = (tmp_path / "report.md").read_text().split("\n## ")
    parts = dict(part.split(": ", 1) for part in parts)
    assert list(parts) == ["Starting cuda0", "Starting CuPy", "test_gpu.py", "Conformance", "Benchmark"]
    assert all(f"- {name}: FAILED" in summary for name in parts)
    assert all("Present: cpu" in parts[name] for name in ("Starting cuda0", "Conformance", "Benchmark"))
    assert "\n0 of " in parts["Conformance"]


def test_each_batch_of_cases_counts_for_what_it_finished(tmp_path):
    runner, batches = kit.Runner("opencl0:0", tmp_path), [["casts/int8"], ["a", "b"], ["c"], ["d"]]
    deadline = time.monotonic() + 500
    outcomes = [
        runner.run([*kit.COMMAND, "conformance", "--device=cpu", "--only=casts/int8"], deadline),
        kit.Outcome(1, "FAILED b\n    1, not 2\ncuda0: 1 of 2 cases passed, with 9 kernels"),
        runner.run(["-c", "import os; os.abort()"], deadline),
        runner.run(["-c", "import signal; signal.pause()"], time.monotonic() + 0.1),
    ]
    summary = kit.summarise_conformance(batches, outcomes)
    assert summary.status == 1 and summary.output.startswith("2 of 5 cases passed")
    assert all(part in summary.output for part in ("1, not 2", "c: FAILED with status -6", "1 were not finished: d"))
    assert [kit.summarise_conformance(batches[:1], [outcomes[at]]).status for at in (0, 3)] == [0, None]


def test_the_report_replaces_no_other_file(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    child = run_interpreter([SCRIPT], cwd=tmp_path)
    assert (child.returncode, (tmp_path / "report.md").read_text()) == (2, "mine") and "not a report" in child.stderr
