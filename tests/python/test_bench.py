"""The benchmark command works from the installed package. Its times are not judged here."""

import subprocess
import sys


def bench(*arguments):
    return subprocess.run([sys.executable, "-m", "ndfuse.bench", *arguments], capture_output=True, text=True)


def test_it_runs_the_conformance_suite_and_a_program():
    child = bench("--device", "cpu", "--conformance", "small_loop")
    assert child.returncode == 0, child.stderr
    assert "cases passed" in child.stdout
    assert "| small_loop |" in child.stdout and "x numpy" in child.stdout


def test_it_names_a_wrong_program_or_device():
    assert "no such program: quicksort" in bench("quicksort").stderr
    assert "'opencl' is not a device string" in bench("--device", "opencl").stderr
