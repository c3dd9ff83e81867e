#!/bin/bash
# Programs at ten times their usual size, and an array of more than 2^31 elements. It needs 8 GB of memory.
# PYTHON has ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}

"$python" benches/growth.py
"$python" tests/python/huge_array.py
