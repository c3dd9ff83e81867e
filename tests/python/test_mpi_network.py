"""Ranks in two network namespaces, which reach each other only over TCP.

`make test` runs the first test where it may make namespaces. With `NDFUSE_TEST_NETWORK=1` all of them must run.
"""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy
import pytest

from support import MPIRUN
from test_mpi import ANSWERS, CHECKS, job_of, launch, python
from test_mpi import pytestmark as pytestmark

IS_REQUIRED = "NDFUSE_TEST_NETWORK" in os.environ
slow = pytest.mark.skipif(not IS_REQUIRED, reason="tests/soak/ranks.sh runs it")

# The corner of the grid, which no step reads, counts the steps. So one file is the whole checkpoint.
STEPS = """
import os, sys
with open(f"rank-{os.environ['OMPI_COMM_WORLD_RANK']}", "w") as file:
    file.write(str(os.getpid()))
import ndfuse as np

u = np.load("state.npy")
print("from step", first := int(u[0, 0]), flush=True)
for step in range(first + 1, int(sys.argv[1]) + 1):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    if step % 10 == 0:
        u[0, 0] = step
        np.save("state.npy", u)
"""


class Network:
    """Two namespaces, joined by one cable and by nothing else."""

    def __init__(self, folder):
        self.here, self.there = self.names = [f"ndfuse-{os.getpid()}-{side}" for side in (1, 2)]
        # It stands for ssh, and gives the far side a host name of its own.
        agent = folder / "agent"
        agent.write_text(f'#!/bin/sh\nshift\nexec ip netns exec {self.there} unshare --uts sh -c "hostname far; $*"\n')
        agent.chmod(0o755)
        variables = {"OMPI_MCA_plm_rsh_agent": str(agent), "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
        self.options = {"prefix": ["ip", "netns", "exec", self.here], "variables": variables}

    def python(self, ranks, *arguments):
        """Rank 0 is here, and the others are there."""
        return ["--host", f"192.0.2.1,192.0.2.2:{ranks - 1}", "--bind-to", "none", *python(ranks, *arguments)]

    def bytes_from_there(self):
        command = ["ip", "netns", "exec", self.there, "cat", "/sys/class/net/wire/statistics/tx_bytes"]
        return int(subprocess.check_output(command))

    def processes(self, name):
        return subprocess.check_output(["ip", "netns", "pids", name], text=True).split()


@pytest.fixture
def network(tmp_path):
    def ip(*words):
        return subprocess.run(["ip", *words], capture_output=True).returncode == 0

    made, give_up = Network(tmp_path), pytest.fail if IS_REQUIRED else pytest.skip
    if "Open" not in subprocess.run([MPIRUN, "--version"], capture_output=True, text=True).stdout:
        give_up("the launcher's options are Open MPI's")
    cable = ["link", "add", "wire", "netns", made.here, "type", "veth", "peer", "name", "wire", "netns", made.there]
    try:
        if not (shutil.which("ip") and all(ip("netns", "add", name) for name in made.names) and ip(*cable)):
            give_up("this machine does not allow network namespaces")
        for side, name in enumerate(made.names, 1):
            assert ip("-n", name, "address", "add", f"192.0.2.{side}/24", "dev", "wire")
            assert ip("-n", name, "link", "set", "wire", "up") and ip("-n", name, "link", "set", "lo", "up")
        yield made
    finally:
        for name in made.names if shutil.which("ip") else ():
            ip("netns", "delete", name)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_halos_and_views_cross_the_cable(network):
    job = launch(network.python(2, CHECKS, "halos", "views"), **network.options)
    assert (job.returncode, job.stdout) == (0, "2 checks passed on 2 ranks\n"), job.stderr
    assert network.bytes_from_there() > 8 * 1498 * 8


@slow
def test_answers_on_three_ranks(network):
    job = launch(network.python(3, CHECKS, *ANSWERS, "programs,30"), **network.options)
    assert job.returncode == 0 and job.stdout.endswith(f"{len(ANSWERS) + 1} checks passed on 3 ranks\n"), job.stderr


@slow
@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_ends_the_job_which_resumes_from_its_checkpoint(network, tmp_path, victim):
    grid, state = numpy.random.default_rng(victim).random((400, 300)), tmp_path / "state.npy"
    grid[0, 0] = 0
    numpy.save(state, grid)
    (script := tmp_path / "steps.py").write_text(STEPS)

    command, environment = job_of(network.python(3, script, 10**9), **network.options)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **streams) as job:
        try:
            wait_until(lambda: numpy.load(state)[0, 0] >= 30 or job.poll() is not None)
            assert job.poll() is None, job.stdout.read()
            process = Path(tmp_path, f"rank-{victim}").read_text()
            assert process in network.processes(network.there if victim else network.here)
            os.kill(int(process), signal.SIGKILL)
            message = job.communicate(timeout=60)[0]
        finally:
            job.terminate()
    assert job.returncode not in (0, 124) and f"rank {victim}" in message and "signal 9" in message, message
    wait_until(lambda: not any(map(network.processes, network.names)))

    saved = int(numpy.load(state)[0, 0])
    resumed = launch(network.python(2, script, saved + 20), cwd=tmp_path, **network.options)
    assert (resumed.returncode, resumed.stdout) == (0, f"from step {saved}\n"), resumed.stderr
    for _ in range(saved + 20):
        grid[1:-1, 1:-1] = 0.25 * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2])
    grid[0, 0] = saved + 20
    assert numpy.load(state).tobytes() == grid.tobytes()
