#!/bin/bash
# Random programs against the reference and against NumPy, and the conformance suite between guard pages.
# SEED is the first program's. The `python` on the path must have ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
export NDFUSE_TEST_SEED=${SEED:-0}

tests=$(tests/soak/engine_tests)
hunt=("$tests" every_way_of_running --nocapture)

# With this glibc fills most new memory with junk, so that a run does not find another's results there.
GLIBC_TUNABLES=glibc.malloc.perturb=165 NDFUSE_TEST_PROGRAMS=1000000 "${hunt[@]}"
NDFUSE_TEST_LARGE=1 NDFUSE_TEST_PROGRAMS=30000 "${hunt[@]}"
"$tests" --ignored guarded
# The programs are short, since each new kernel takes about half a second to build.
NDFUSE_TEST_DEVICE=opencl0:0 NDFUSE_TEST_STATEMENTS=3 NDFUSE_TEST_PROGRAMS=300 "${hunt[@]}"
make interpreted-cuda
for order in forwards backwards shuffled; do
    NDFUSE_NVIDIA_WHEELS=$(python -c "import site; print(site.getsitepackages()[0])") LD_LIBRARY_PATH=target/cuda \
        FAKE_CUDA_ORDER=$order NDFUSE_TEST_DEVICE=cuda0 NDFUSE_TEST_PROGRAMS=300 "${hunt[@]}"
done

against_numpy() {
    NDFUSE_DEVICE=cpu python tests/python/random_programs.py $((NDFUSE_TEST_SEED + $1)) 10000
}
NDFUSE_MACHINE_CODE=off NDFUSE_EAGER_BELOW=0 NDFUSE_THREADS=1 against_numpy 0
NDFUSE_MACHINE_CODE=always NDFUSE_EAGER_BELOW=0 NDFUSE_THREADS=2 against_numpy 10000
against_numpy 20000
