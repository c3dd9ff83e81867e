#!/bin/bash
# Random programs against the reference and against NumPy, and the conformance suite between guard pages.
# SEED is the first program's. PYTHON has ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
export NDFUSE_TEST_SEED=${SEED:-0}
python=${PYTHON:-.venv/bin/python}

engine() {
    cargo test --locked --workspace --exclude ndfuse-python --test engine -- --nocapture "$@"
}

# With this glibc fills most new memory with junk, so that a run does not find another's results there.
GLIBC_TUNABLES=glibc.malloc.perturb=165 NDFUSE_TEST_PROGRAMS=1000000 engine every_way_of_running
NDFUSE_TEST_LARGE=1 NDFUSE_TEST_PROGRAMS=3000 engine every_way_of_running
engine --ignored guarded
# The programs are short, since each new kernel takes about half a second to build.
NDFUSE_TEST_DEVICE=opencl0:0 NDFUSE_TEST_STATEMENTS=3 NDFUSE_TEST_PROGRAMS=300 engine every_way_of_running

against_numpy() {
    NDFUSE_DEVICE=cpu "$python" tests/python/random_programs.py $((NDFUSE_TEST_SEED + $1)) 10000
}
NDFUSE_MACHINE_CODE=off NDFUSE_EAGER_BELOW=0 NDFUSE_THREADS=1 against_numpy 0
NDFUSE_MACHINE_CODE=always NDFUSE_EAGER_BELOW=0 NDFUSE_THREADS=2 against_numpy 10000
against_numpy 20000
