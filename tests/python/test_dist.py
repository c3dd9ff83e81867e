"""`ndfuse.dist` in real jobs, under `mpirun` or what `NDFUSE_TEST_MPIRUN` names. Starting one is slow, so few are."""

import subprocess
import sys
from pathlib import Path

import pytest

import ndfuse
from support import MPIRUN, OPEN_MPI, bare_environment, run_python

LAUNCHER_SETTINGS = OPEN_MPI | {"OMPI_MCA_hwloc_base_binding_policy": "none", "MPIEXEC_TIMEOUT": "300"}


def run_job(ranks, *arguments):
    command = [MPIRUN, "-n", str(ranks), sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=bare_environment() | LAUNCHER_SETTINGS, capture_output=True, text=True)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_every_check_passes(ranks):
    gpus = ["opencl0:0", *(name for name in ndfuse.devices() if name == "cuda0")] if ranks == 2 else []
    done = run_job(ranks, Path(__file__).with_name("dist_checks.py"), *gpus, "cpu")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"of {ranks} passed") == ranks
    assert ranks < 3 or ("from scikit-learn" in done.stdout and "counted 40000 samples" in done.stdout)


def test_it_joins_a_job_that_mpi4py_started():
    source = "from mpi4py import MPI; from ndfuse import dist; print(f'{dist.allreduce(7)} ', end='')"
    done = run_job(2, "-c", source)
    assert (done.returncode, done.stdout) == (0, "14 14 "), done.stderr


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("1 / dist.rank; time.sleep(300)", "rank 0 ends the job: ZeroDivisionError"),
        (
            "dist.barrier() if dist.rank else sys.exit()",
            "rank 0 is at the end of the program, but rank 1 is at barrier",
        ),
        (
            "dist._window._SECONDS_TO_FOLLOW_AN_EXCEPTION = 0.1\n"
            "with dist.zeros(2).window(): 1 / dist.rank; time.sleep(300)",
            "ZeroDivisionError",
        ),
    ],
    ids=["exception", "exit", "exception in a window"],
)
def test_one_ranks_failure_ends_the_job(program, words):
    done = run_job(2, "-c", f"import sys, time; from ndfuse import dist\n{program}")
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_another_mpis_launcher_is_noticed():
    done = run_python("from mpi4py import MPI; import ndfuse.dist", PMI_RANK="0", PMI_SIZE="4")
    assert "the launcher (MPICH) started 4 ranks, but the library (Open MPI" in done.stderr


def test_an_mpi_device_is_refused():
    done = run_python("import ndfuse.dist", NDFUSE_DEVICE="mpi:cpu")
    assert "RuntimeError: ndfuse.dist cannot be used with the device 'mpi:cpu'" in done.stderr
