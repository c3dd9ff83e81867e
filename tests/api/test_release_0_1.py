"""The Python package and the commands still have what the documentation of release 0.1 shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ndfuse

STUBS = Path(__file__).parent / "0.1/stubs"
COMMAND = ["-c", "import sys; from ndfuse._command import main; sys.exit(main())"]
LIMITS = "--max-memory --max-work"
FLAGS = {
    "-m ndfuse": "--check --compare --include --no-clock-flush --profile --version",
    "-m ndfuse.bench": "--conformance --device --seconds --sizes",
    "bench": f"-d --device --devices --repeat --size {LIMITS}",
    "conformance": "-d --device --list --only --quick --ulps",
    "convert": LIMITS,
    "devices": "--help",
    "diff": f"-d --devices --ulps {LIMITS}",
    "explain": f"-d --device --eager-below {LIMITS}",
    "run": f"-d --device --check --full {LIMITS}",
}
SETTINGS = """
    cache_dir clock_flush device eager_below fallback fusion include log machine_code memory_limit nvidia_wheels
    plugin_path split_from threads trace
"""
STATS = """
    allocations compilations device eager_kernels fallbacks kernels library_calls machine_code_kernels peak_bytes
    transfers used_bytes
"""


def test_the_signatures_are_the_stubs_and_a_change_is_found(tmp_path):
    stubs = shutil.copytree(STUBS, tmp_path / "stubs")
    with open(stubs / "ndfuse/pool.pyi", "a") as stub:
        stub.write("def planted(): ...\n")
    command = [sys.executable, "-m", "mypy.stubtest", "--concise", "--ignore-missing-stub", "--ignore-disjoint-bases"]
    command += ["--allowlist", STUBS / "private.txt"]
    environment = os.environ | {"MYPYPATH": str(stubs)}
    found = subprocess.run([*command, "ndfuse"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert found.stdout == "ndfuse.pool.planted is not present at runtime\n", found.stdout + found.stderr


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_has_its_flags(command):
    start = command.split() if command.startswith("-m") else [*COMMAND, command]
    text = subprocess.run([sys.executable, *start, "--help"], capture_output=True, text=True, check=True).stdout
    assert set(FLAGS[command].split()) <= set(re.findall(r"--?[\w-]+", text))


def test_the_settings_and_the_statistics_have_their_names():
    assert set(SETTINGS.split()) <= set(ndfuse.configure())
    assert set(STATS.split()) <= set(ndfuse.stats())
