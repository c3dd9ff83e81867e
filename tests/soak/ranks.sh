#!/bin/bash
# MPI over TCP between two network namespaces that the test makes, with a killed rank. It needs root and Open MPI.
# The `python` on the path must have ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
env -u NDFUSE_DEVICE -u NDFUSE_EAGER_BELOW NDFUSE_TEST_NETWORK=1 python -m pytest -q tests/python/test_mpi_network.py
