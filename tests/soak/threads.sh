#!/bin/bash
# The CPU backend's thread pool under loom, which models the weak ordering of memory that ARM has.
set -euo pipefail
cd "$(dirname "$0")/../.."
RUSTFLAGS="--cfg loom" cargo test --locked --manifest-path tests/loom/Cargo.toml --target-dir target/loom
