#!/bin/bash
# NumPy's own tests with every loop compiled. Then random loop nests, compiled against uncompiled and against NumPy, in
# two processes. SEED is the first nest's, and NESTS their number. A process takes a chunk of seeds, so that a crash
# loses few.
set -euo pipefail
cd "$(dirname "$0")/../.."
export NDFUSE_DEVICE=cpu NDFUSE_THREADS=2 OPENBLAS_NUM_THREADS=1
first=${SEED:-0} end=$((${SEED:-0} + ${NESTS:-200000})) chunk=2000

python tests/numpy_suite/run.py --loops
for ((seed = first; seed < end; seed += chunk)); do
    echo "$seed $((end - seed < chunk ? end - seed : chunk))"
done | xargs -P 2 -L 1 python -m ndfuse tests/python/random_loops.py
