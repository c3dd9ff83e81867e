#!/bin/bash
# Random loop nests, compiled against uncompiled and against NumPy. SEED is the first program's.
set -euo pipefail
cd "$(dirname "$0")/../.."
NDFUSE_DEVICE=cpu NDFUSE_THREADS=2 python -m ndfuse tests/python/random_loops.py "${SEED:-0}" "${PROGRAMS:-200000}"
