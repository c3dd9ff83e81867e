#!/bin/bash
# Random programs on three ranks. Then MPI over TCP between two network namespaces that the test makes, with a killed
# rank. It needs root and Open MPI, and crawls beside other work. The `python` on the path must have ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
    NDFUSE_TEST_SEED=${SEED:-0} NDFUSE_TEST_DEVICE=mpi:cpu NDFUSE_SPLIT_FROM=4 NDFUSE_TEST_PROGRAMS=10000 \
    mpirun -n 3 "$(tests/soak/engine_tests)" every_way_of_running --nocapture
env -u NDFUSE_DEVICE -u NDFUSE_EAGER_BELOW NDFUSE_TEST_NETWORK=1 python -m pytest -q tests/python/test_mpi_network.py
