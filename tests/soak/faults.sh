#!/bin/bash
# A failure or a stop at every call of a backend, damaged settings, and the wait for Ctrl-C.
# SEED is that of the settings. PYTHON has ndfuse installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-.venv/bin/python}

NDFUSE_TEST_PROGRAMS=300 cargo test --locked --workspace --exclude ndfuse-python --test engine -- --nocapture failures::everywhere
"$python" tests/python/fuzz_settings.py "${SEED:-0}" 100000 500
"$python" benches/interrupts.py
