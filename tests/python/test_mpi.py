"""Unchanged scripts on `mpi:*` devices, under a real `mpirun`.

`NDFUSE_TEST_MPIRUN` names another launcher, and `NDFUSE_TEST_MPI=full` runs all of the conformance suite and more
random programs, on 1, 2 and 3 ranks.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import ndfuse
from support import MPIRUN, OPEN_MPI, bare_environment, run_python

CHECKS = Path(__file__).with_name("mpi_checks.py")
IS_FULL = os.environ.get("NDFUSE_TEST_MPI") == "full"
ANSWERS = ["views", "folds", "library", "random_numbers", "files"]

pytestmark = pytest.mark.skipif(
    "NDFUSE_DEVICE" in os.environ or "NDFUSE_EAGER_BELOW" in os.environ, reason="each job has settings of its own"
)


def python(ranks, *arguments):
    return ["-n", str(ranks), sys.executable, *map(str, arguments)]


def job_of(arguments, *, prefix=(), variables=(), **settings):
    """A job's command and variables. Its arrays split from four elements, and every operation reaches the ranks."""
    settings = {"device": "mpi:cpu", "split_from": 4, "eager_below": 0} | settings
    environment = bare_environment()
    environment |= OPEN_MPI | dict(variables) | {f"NDFUSE_{key.upper()}": str(settings[key]) for key in settings}
    return [*prefix, "timeout", "1500" if IS_FULL else "150", MPIRUN, *arguments], environment


def launch(arguments, *, cwd=None, **options):
    command, environment = job_of(arguments, **options)
    job = subprocess.run(command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert job.returncode != 124, f"the job hung: {job.stderr}"
    return job


def check(ranks, *names, **settings):
    job = launch(python(ranks, CHECKS, *names), **settings)
    assert job.returncode == 0, job.stderr
    assert job.stdout.endswith(f"{len(names)} checks passed on {ranks} ranks\n")


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_answers(ranks):
    if IS_FULL:
        check(ranks, *ANSWERS, "exceptions", "conformance", "programs,600")
    elif ranks == 3:
        check(ranks, *ANSWERS, "exceptions", "conformance,overlap,views,indexed,matmul,range", "programs,100")
    else:
        check(ranks, "views", "random_numbers", "files", "programs,30")


def test_traffic_and_memory():
    check(3, "halos", "collecting", split_from=65536, eager_below=4000)


def test_a_device_that_takes_no_kernels():
    check(2, "views", "library", "exceptions", *(["folds", "programs,100"] if IS_FULL else []), device="mpi:ndarray")


def test_opencl():
    check(2, "small_slice", *(["views", "library", "random_numbers"] if IS_FULL else []), device="mpi:opencl0:0")


def test_cuda():
    if "cuda0" not in ndfuse.devices():
        pytest.skip("there is no GPU")
    check(2, "small_slice", "views", "library", "random_numbers", "files", "programs,5", device="mpi:cuda")


RESUMING = """
import os
import numpy as np
state = np.load("state.npy") if os.path.exists("state.npy") else np.arange(1001.0)
state[1:] += state[:-1]
np.save("state.npy", state)
print(state.device)
"""


def test_a_plain_script_resumes_on_other_ranks(tmp_path):
    (tmp_path / "script.py").write_text(RESUMING)
    want = numpy.arange(1001.0)
    for ranks in (3, 2):
        job = launch(python(ranks, "-m", "ndfuse", "script.py"), cwd=tmp_path)
        assert (job.returncode, job.stdout) == (0, "mpi:cpu\n") and "collecting" not in job.stderr
        want[1:] += want[:-1]
        assert numpy.array_equal(numpy.load(tmp_path / "state.npy"), want)


def test_a_job_that_mpi4py_has_started():
    source = "from mpi4py import MPI; import ndfuse as np; print(np.arange(100).sum())"
    job = launch(python(2, "-c", source))
    assert (job.returncode, job.stdout) == (0, "4950\n"), job.stderr


FAILING = """
import os, resource, signal, sys
rank = int(os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["PMI_RANK"])
if sys.argv[1] == "killed" and rank == 1:
    # The system kills this rank in the middle of the second save, which is the longer.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (12 << 20, 12 << 20))
import ndfuse as np
np.save("state.npy", np.arange(1000.0))
if sys.argv[1] == "raises":
    raise RuntimeError("the model has diverged")
np.save("state.npy", np.ones(2**21))
"""


@pytest.mark.parametrize(("fate", "words"), [("raises", "the model has diverged"), ("killed", "signal 25")])
def test_a_failure_ends_the_job_and_leaves_the_last_file(tmp_path, fate, words):
    job = launch(python(2, "-c", FAILING, fate), cwd=tmp_path)
    assert job.returncode != 0 and words in job.stderr + job.stdout
    assert numpy.array_equal(numpy.load(tmp_path / "state.npy"), numpy.arange(1000.0))


# All that one release can expect of another.
OTHER_RELEASE = """
import time
from mpi4py import MPI
comm = MPI.COMM_WORLD.Dup()
comm.Split_type(MPI.COMM_TYPE_SHARED, comm.rank).Free()
greetings = bytearray(b"ndfuse 99.0.0".ljust(128, bytes(1)) * comm.size)
comm.Iallgatherv(MPI.IN_PLACE, [greetings, [128] * comm.size, MPI.BYTE]).Wait()
time.sleep(1000)
"""


def test_ranks_of_different_versions():
    job = launch([*python(1, "-c", "import ndfuse; print('ran')"), ":", *python(1, "-c", OTHER_RELEASE)])
    assert job.returncode != 0 and "ran\n" not in job.stdout
    assert "different versions" in job.stderr and "rank 1 has ndfuse 99.0.0" in job.stderr


def test_a_device_that_does_not_start():
    job = launch(python(2, "-c", "import ndfuse"), device="mpi:absent")
    assert job.returncode != 0 and "'mpi:absent' does not start" in job.stderr


@pytest.mark.parametrize("device", ["mpi", "mpi:", "mpi:mpi:cpu"])
def test_bad_strings(device):
    with pytest.raises(ValueError, match="mpi:<device>"):
        ndfuse.use(device)


def test_without_a_launcher_there_is_one_rank():
    child = run_python("import ndfuse as np; np.use('mpi:cpu'); a = np.arange(10**5); print(a.device, a.sum())")
    assert (child.returncode, child.stdout) == (0, "mpi:cpu 4999950000\n"), child.stderr
