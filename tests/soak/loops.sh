#!/bin/bash
# Random loop nests, compiled against uncompiled and against NumPy, in two processes. SEED is the first program's.
# A process takes a chunk of seeds, so that a crash names a few thousand.
set -euo pipefail
cd "$(dirname "$0")/../.."
export NDFUSE_DEVICE=cpu NDFUSE_THREADS=2 OPENBLAS_NUM_THREADS=1
first=${SEED:-0} end=$((${SEED:-0} + ${PROGRAMS:-200000})) chunk=2000

for ((seed = first; seed < end; seed += chunk)); do
    echo "$seed $((end - seed < chunk ? end - seed : chunk))"
done | xargs -P 2 -L 1 python -m ndfuse tests/python/random_loops.py
