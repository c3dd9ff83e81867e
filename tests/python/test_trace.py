"""NumPy programs traced to a file and replayed, and the `ndfuse` command as pip installs it."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import run_interpreter

COMMAND = ["-c", "import sys; from ndfuse._command import main; sys.exit(main())"]

HAZARDS = """
import sys
import numpy
np = __import__(sys.argv[1])
rng = numpy.random.default_rng(1)

def show(array):
    print(int((array * 8).astype("i8").sum()))

a = np.asarray(rng.integers(0, 99, (90, 70)) * 0.5) + 1
show(a)
outside = numpy.asarray(a)
for step in range(3):
    outside[step, ::7] = -step
    a[1:] += a[:-1]
    outside[5, 5] = 3.0
    show(a.T[::2])
outside[-1, -1] = 1e3
del outside
show(a * 2)
theirs = numpy.arange(6300.0).reshape(90, 70)
for step in range(2):
    b = a + theirs
    theirs[step] = 7
    np.add(b[::-1], 1, out=theirs)
    show(b - theirs)
memoryview(b)[3, 4] = -2.5
b.sort(axis=0)
b[2, 3] = b[3, 4]
show(b[2:4])
rng.shuffle(numpy.asarray(b[0]))
show(b[0] * np.arange(70))
e = np.empty(6000)
numpy.asarray(e)[:3000] = 4
e[3000:] = np.take(a, np.arange(3000) * -2)
show(np.concatenate([e, np.diff(e), e[e > 50], e.view("u1")[::9]]))
picked = e[e * 2 > 9]
show(np.arange(9.0))
show(picked[::2])
show(np.broadcast_to(a[0], (500, 70)) @ np.ones(70))
"""

CHILDREN = """
import os, subprocess, sys
import ndfuse as np

a = np.arange(5000.0)
print((a + 1).sum(), flush=True)
if os.fork() == 0:
    print((a + 2).sum())
    sys.exit()
os.wait()
subprocess.run([sys.executable, "-c", "import ndfuse; print(ndfuse.ones(77).sum())"], check=True)
print((a + 3).sum(), flush=True)
os._exit(0)
"""


def python(arguments, **settings):
    child = run_interpreter(arguments, **settings)
    assert child.returncode == 0, child.stdout + child.stderr
    return child


def replayed(trace, *options):
    """The lines that `ndfuse run` prints, once it has met every recorded result."""
    lines = python([*COMMAND, "run", trace, *options]).stdout.splitlines()
    assert re.search(r"\b(\d+) of \1 results as recorded", lines[-1]), "\n".join(lines)
    return lines


@pytest.mark.parametrize(("name", "device", "other"), [("run.ndt", "cpu", "ndarray"), ("run.ndb", "ndarray", "cpu")])
def test_a_program_with_hazards_keeps_its_answers_and_replays(tmp_path, name, device, other):
    answers = python(["-c", HAZARDS, "numpy"]).stdout
    assert python(["-c", HAZARDS, "ndfuse"], NDFUSE_TRACE=str(tmp_path / name), NDFUSE_DEVICE=device).stdout == answers
    sums = [line for line in replayed(tmp_path / name, "--device", other) if line.startswith("<string>:8:")]
    assert [re.search(r"\[(-?\d+)\]$", line)[1] for line in sums] == answers.split()


def test_random_programs_replay(tmp_path):
    python([Path(__file__).with_name("random_programs.py"), 0, 60], NDFUSE_TRACE=str(tmp_path / "run.ndb"))
    assert len(replayed(tmp_path / "run.ndb")) > 60


def test_temporaries_stay_out_of_memory_and_the_replay_fuses_alike(tmp_path):
    source = (
        "import json, ndfuse as np; x = np.arange(1e6); np.flush(); y = np.sqrt(x * x + 1) - x\n"
        "for _ in range(5): y[1:] = (y[1:] + y[:-1]) / 2\n"
        "y.max(); print(json.dumps(np.stats()))"
    )
    plain, traced = (json.loads(python(["-c", source], NDFUSE_TRACE=f).stdout) for f in ["", str(tmp_path / "t")])
    assert traced == plain
    assert replayed(tmp_path / "t")[-1].startswith(f"cpu: {plain['kernels']} kernels")
    assert "<string>:2" in python([*COMMAND, "explain", tmp_path / "t"]).stdout


def test_children_leave_the_file_alone_and_it_needs_no_orderly_exit(tmp_path):
    child = python(["-c", CHILDREN], NDFUSE_TRACE=str(tmp_path / "run.ndt"))
    first, _, spawned, last = child.stdout.split()
    (beside,) = tmp_path.glob("run.*.ndt")
    assert beside.name in child.stderr
    for trace, sums in [(tmp_path / "run.ndt", [first, last]), (beside, [spawned])]:
        assert [line.split(" = ")[1] for line in replayed(trace)[:-1]] == [f"[{total}]" for total in sums]


@pytest.mark.parametrize("contents", [b"import ndfuse\nndfuse.ones(3)\n", b"ndfuse notes\n", b"\x89PNG\r\n", b"\n"])
def test_a_file_that_is_not_a_trace_is_refused_and_kept(tmp_path, contents):
    (path := tmp_path / "run.ndt").write_bytes(contents)
    child = run_interpreter(["-c", "import ndfuse; ndfuse.ones(3)"], NDFUSE_TRACE=str(path))
    assert child.returncode == 1 and f"'{path}': it exists and is not a bytecode file" in child.stderr
    assert path.read_bytes() == contents


@pytest.mark.parametrize("name", ["run.ndt", "run.ndb"])
def test_an_empty_file_or_an_older_trace_is_replaced(tmp_path, name):
    (path := tmp_path / name).touch()
    for size in (3, 4):
        python(["-c", f"import ndfuse; print(ndfuse.ones({size}).sum())"], NDFUSE_TRACE=str(path))
        assert replayed(path)[0].endswith(f"[{size}.0]")


@pytest.mark.parametrize("is_configured", [False, True])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_child_that_runs_before_or_after_its_parent_has_its_own_file(tmp_path, is_first, is_configured):
    path = tmp_path / "run.ndt"
    start = "import ndfuse as np" + f"; np.configure(trace={str(path)!r})" * is_configured
    # The child's input ends when the parent closes it, or ends itself.
    source = f"""{start}
import os, subprocess, sys
later = {start + "; import sys; sys.stdin.read(); print(np.ones(7).sum())"!r}
child = subprocess.Popen([sys.executable, "-c", later], stdin=subprocess.PIPE, env=dict(os.environ))
if {is_first}:
    child.communicate()
print(np.ones(5).sum(), flush=True)
os._exit(0)
"""
    python(["-c", source], NDFUSE_TRACE="" if is_configured else str(path))
    (beside,) = tmp_path.glob("run.*.ndt")
    assert replayed(path)[0].endswith("[5.0]") and replayed(beside)[0].endswith("[7.0]")


def test_the_command_does_not_trace_over_its_input(tmp_path):
    trace = tmp_path / "run.ndt"
    trace.write_text(text := "ndfuse 1\nnew x int8[] = copy(3)\nread x = [3]\nend\n")
    python([*COMMAND, "run", trace, "--check"], NDFUSE_TRACE=str(trace))
    assert trace.read_text() == text


def test_a_file_that_cannot_be_written_is_an_error(tmp_path):
    for path in [tmp_path, tmp_path / "missing" / "run.ndb"]:
        child = run_interpreter(["-c", "import ndfuse; ndfuse.ones(3)"], NDFUSE_TRACE=str(path))
        assert child.returncode == 1
        assert f"NDFUSE_TRACE: cannot write '{path}'" in child.stderr


def test_a_file_that_fills_up_is_reported_and_refused(tmp_path):
    source = (
        "import resource, ndfuse as np; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))\n"
        "print(sum(np.ones(5).sum() for _ in range(99)))"
    )
    child = python(["-B", "-c", source], NDFUSE_TRACE=str(tmp_path / "run.ndb"))
    assert (child.stdout, child.stderr.count("is incomplete")) == ("495.0\n", 1)
    refusal = run_interpreter([*COMMAND, "run", tmp_path / "run.ndb"])
    assert (refusal.returncode, "cut short" in refusal.stderr) == (2, True)


def test_ctrl_c_ends_the_command_at_once():
    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    arguments = [sys.executable, *COMMAND, "bench", "heat", "--repeat", "60000"]
    child = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_interrupts)
    try:
        assert child.stdout.readline().startswith(b"program")
        child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=60)[1], child.returncode) == (b"", -signal.SIGINT)
    finally:
        child.kill()
