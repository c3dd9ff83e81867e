"""What a profile counts, and the lines that it names."""

import contextlib
import json
import sys
import threading

import numpy
import pytest

import ndfuse as np
from support import run_interpreter, run_python

N = 50_000
GPUS = ["opencl0:0", *(["cuda0"] if "cuda0" in np.devices() else [])]


@pytest.fixture
def x():
    with np.use("cpu"):
        yield np.array(numpy.arange(float(N)))


def next_line():
    return sys._getframe(1).f_lineno + 1


def endings(profile):
    return sorted((e["line"], e["reason"]) for kernel in profile.data()["kernels"] for e in kernel["endings"])


def names(kernel):
    return [operation["name"] for operation in kernel["operations"]]


def test_a_kernel_has_its_lines_bytes_and_share_of_the_bandwidth(x):
    with np.profile() as p:
        first = next_line()
        for _ in range(3):
            y = np.exp(-x)
            y = y + x
            y[7]
    data = p.data()
    (kernel,), (device,) = data["kernels"], data["devices"]
    assert (data["format"], data["version"], device["name"]) == ("ndfuse-profile", 1, "cpu")
    assert (kernel["kind"], kernel["count"], kernel["shape"], kernel["bytes"]) == ("fused", 3, [N], 3 * 16 * N)
    found = {(each["name"], each["line"] - first) for each in kernel["operations"]}
    assert found == {("negative", 1), ("exp", 1), ("add", 2)} and "= exp(" in kernel["code"]
    assert endings(p) == [(first + 3, "read")]
    assert kernel["bandwidth_share"] == pytest.approx(kernel["bytes"] / kernel["seconds"] / device["bandwidth"])
    assert data["operations"][0]["name"] == "exp"
    assert sum(each["seconds"] for each in data["operations"]) == pytest.approx(kernel["seconds"])
    busy = sum(each["seconds"] for each in data["totals"].values())
    assert sum(each["seconds"] for each in data["lines"]) == pytest.approx(busy) and 0 < busy < data["seconds"]
    assert {each["source"] for each in data["lines"]} == {"y = np.exp(-x)", "y = y + x", "y[7]"}
    assert f"ended at test_profile.py:{first + 3} because the program read an array" in str(p)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("y = np.sin(x)\ny[3]", "read"),
        ("y = np.sin(x)\nnp.flush()", "flush"),
        ("y = np.sin(x)\nnp.partition(y, 5)", "fallback"),
        ("x += 1\ny = x[::-1] * 2\nz = np.sin(y); del y", "overlap"),
        ("y = x.sum(keepdims=True)\nz = x / y", "result"),
        ("y = np.sin(x)\nz = y.reshape(100, -1) @ x.reshape(-1, 100)", "mismatch"),
        ("y = np.sin(x)\ny[np.array([1, 2])].tolist()", "indexing"),
        ("y = numpy.asarray(x)\nx += 1", "shared"),
        ("with np.errstate(all='raise'):\n  y = x * 2", "strict"),
    ],
)
def test_the_line_that_ended_a_kernel_is_named(x, source, reason):
    variables = {"np": np, "numpy": numpy, "x": x}
    with np.profile() as p:
        exec(source, variables)
    assert [ending for ending in endings(p) if ending[1] != "profile"] == [(2, reason)]


def test_the_ends_flush_unless_told_not_to(x):
    before = np.sin(x)
    with np.profile() as flushed:
        inside = np.cos(x)
    with np.profile(flush=False) as left:
        inside = np.tan(inside + before)
    assert [names(kernel) for kernel in flushed.data()["kernels"]] == [["cos"]] and left.data()["kernels"] == []
    assert [reason for _, reason in endings(flushed)] == ["profile"]


def test_fallbacks_are_named_and_counted_as_in_stats(x):
    before = np.stats()["fallbacks"]
    with np.profile() as p:
        line = next_line()
        np.partition(x, 5), np.partition(x, 6), repr(x)
    (fallback,) = p.data()["fallbacks"]
    assert (fallback["name"], fallback["to"], fallback["line"]) == ("numpy.partition", "numpy", line)
    assert fallback["count"] == np.stats()["fallbacks"] - before == 2 and fallback["seconds"] > 0


def test_the_peak_and_the_largest_arrays_are_the_profiles_own(x):
    np.ones(40 * N)[0]
    with np.profile() as p:
        line = next_line()
        made = np.ones((4, N))
        adopted = np.random.default_rng(0).random(2 * N)
        made[0, 0], adopted[0]
        del made, adopted
    with np.profile() as after:
        x[:2] + 1
    arrays = [(array["line"] - line, array["shape"], array["bytes"]) for array in p.data()["arrays"]]
    assert arrays == [(0, [4, N], 32 * N), (1, [2 * N], 16 * N)]
    assert p.data()["peak_bytes"] - after.data()["peak_bytes"] == pytest.approx(48 * N, rel=0.1)


@pytest.mark.parametrize("device", GPUS)
def test_a_gpu_has_its_transfers_and_compilations_apart(device, tmp_path):
    source = f"""
import json, numpy, ndfuse as np
x = np.random.default_rng(0).normal(size={N})
before = np.stats()
with np.profile() as p:
    y = x * x + 1
    numpy.asarray(y)
print(json.dumps([p.data(), before, np.stats()]))"""
    data, before, after = json.loads(run_python(source, NDFUSE_DEVICE=device, NDFUSE_CACHE_DIR=str(tmp_path)).stdout)
    moved = {(each["to"], each["line"], each["count"], each["bytes"]) for each in data["transfers"]}
    assert moved == {("device", 6, 1, 8 * N), ("host", 7, 1, 8 * N)}
    # Measuring the bandwidth has left no mark.
    assert [after[name] - before[name] for name in ("kernels", "transfers", "allocations")] == [1, 2, 3]
    (kernel,) = data["kernels"]
    assert kernel["device"] == device and kernel["bandwidth_share"] > 0 and not kernel["on_host"]
    assert kernel["compile_seconds"] == pytest.approx(data["totals"]["compilation"]["seconds"])
    assert data["totals"]["compilation"]["count"] == after["compilations"] - before["compilations"] == 2


def test_profiles_nest_and_hear_every_thread_and_device(x):
    def elsewhere():
        with np.use("ndarray"):
            np.cos(np.ones(3))

    with np.profile() as outer:
        np.sin(x)[0]
        with np.profile() as inner:
            (thread := threading.Thread(target=elsewhere)).start()
            thread.join()
        with pytest.raises(RuntimeError, match="already running"), outer:
            pass
        with pytest.raises(RuntimeError, match="only after"):
            outer.data()
    heard = [sorted((k["device"], *names(k)) for k in p.data()["kernels"]) for p in (inner, outer)]
    assert heard[0] == [("ndarray", "cos"), ("ndarray", "fill")] and heard[1] == [("cpu", "sin"), *heard[0]]


def test_the_decorator_reports_each_outermost_call(x, capsys, tmp_path):
    @np.profile
    def total(depth):
        """Its own words."""
        return np.sin(x).sum() + (total(depth - 1) if depth else 0)

    assert total(2) == pytest.approx(3 * numpy.sin(numpy.arange(N)).sum()) and total.__doc__ == "Its own words."
    assert capsys.readouterr().err.count("ndfuse profile:") == 1
    with contextlib.suppress(ZeroDivisionError):
        np.profile(tmp_path / "p.json")(lambda: np.cos(x)[0] + 1 // 0)()
    assert names(json.loads((tmp_path / "p.json").read_text())["kernels"][0]) == ["cos"]
    assert capsys.readouterr().err == ""
    with pytest.raises(TypeError, match="generator"):
        np.profile(lambda: (yield))


PROGRAM = """\
import json, os, sys, numpy as np, ndfuse
os.chdir("..")
x = np.arange(50_000.0)
for _ in range(3):
    x[1:] = (x[1:] + x[:-1]) / 2
    picked = x[np.array([1, 5])] + x[x > 9].sum()
unread = np.exp(-x)
print(picked, json.dumps(ndfuse.stats()))
sys.exit(3)
"""


def test_the_runner_writes_every_form_and_changes_nothing(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(*options, **settings):
        return run_interpreter(["-m", "ndfuse", *options, "program.py"], cwd=tmp_path, **settings)

    plain = run()
    profiled = run("--profile", *(f"--profile=p.{end}" for end in ("txt", "json", "trace.json", "html")))
    assert (profiled.returncode, profiled.stdout) == (plain.returncode, plain.stdout) and plain.returncode == 3
    assert profiled.stderr == (tmp_path / "p.txt").read_text() and "program.py:5  x[1:] = (x[1:]" in profiled.stderr
    assert (tmp_path / "p.html").read_text().startswith("<!doctype html>")
    data, trace = (json.loads((tmp_path / name).read_text()) for name in ("p.json", "p.trace.json"))
    assert "exp" not in [operation["name"] for operation in data["operations"]]
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X" and event["cat"] == "kernels"]
    assert sum(span["args"]["count"] for span in spans) == data["totals"]["kernels"]["count"]
    assert all(0 <= span["ts"] <= span["ts"] + span["dur"] <= 1e6 * data["seconds"] for span in spans)

    alone, beside = run(NDFUSE_TRACE=str(tmp_path / "a.ndt")), run("--profile", NDFUSE_TRACE=str(tmp_path / "b.ndt"))
    assert beside.stdout == alone.stdout and "program.py:5" in beside.stderr
    assert (tmp_path / "a.ndt").read_text() == (tmp_path / "b.ndt").read_text()


def test_a_bad_file_is_refused_before_the_run(tmp_path):
    refused = run_interpreter(["-m", "ndfuse", "--profile=p.pdf", "-c", "print('ran')"], cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "") and "must end in .txt" in refused.stderr
    with pytest.raises(OSError, match="folder is missing"):
        np.profile(tmp_path / "absent" / "p.html")


@pytest.mark.parametrize("name", ["p.txt", "p.json", "p.trace.json", "p.html"])
def test_a_report_replaces_an_older_one_and_no_other_file(tmp_path, name):
    (path := tmp_path / name).touch()
    for _ in range(2):
        with np.profile(path) as p:
            pass
    path.write_text(mine := '{"my": "results"}')
    for write in (np.profile, p.save):
        with pytest.raises(FileExistsError, match="is not a profile"):
            write(path)
    refused = run_interpreter(["-m", "ndfuse", f"--profile={path}", "-c", "print('ran')"])
    assert (refused.returncode, refused.stdout, path.read_text()) == (2, "", mine)


def test_explain_shows_what_a_read_would_run_and_runs_nothing(x):
    grid = x.reshape(100, -1)
    line = next_line()
    weights = np.exp(grid / N)
    weights = weights / weights.sum(axis=1, keepdims=True)
    weights[::-1] += 1
    unrelated, before = np.sin(x), np.stats()
    text = np.explain(weights)
    assert np.stats() == before and np.explain(weights) == text == repr(text)
    assert text.startswith("float64[100, 500] on cpu: a read would run 5 instructions in 2 kernels, and leave 1 more")
    for part in ("a1 = divide(a0, 50000.0)", f"not stored  test_profile.py:{line}", "sum(a2, axes=[1])", "= exp(v2)"):
        assert part in text
    assert f"a later add uses the same memory through another view, at {__file__}:{line + 2}" in text
    assert weights[1].sum() == pytest.approx(501)
    assert np.explain(weights).endswith("nothing is pending") and "sin" in np.explain(unrelated)


def test_explain_leaves_a_selection_and_refuses_what_is_no_array(x):
    selected, before = x[x > 5] * 2, np.stats()
    assert "multiply(" in np.explain(selected) and np.stats() == before
    with pytest.raises(TypeError, match=r"not numpy\.float64.*keepdims"):
        np.explain(x.sum())


@pytest.mark.parametrize("device", GPUS)
def test_explain_has_a_gpus_source_and_compiles_nothing(device):
    with np.use(device):
        y, before = np.sqrt(np.arange(float(N))), np.stats()
        text = np.explain(y)
        assert np.stats() == before
    assert "// Source 1" in text and ("__global__" if device == "cuda0" else "__kernel") in text
