#!/bin/bash
# Builds the sdist and the manylinux2014 wheels into dist/, and tries each wheel in a clean environment.
#
#     wheels.sh [x86_64] [aarch64]
#
# With no argument it builds for both processors. It runs on x86-64 Linux, and needs Rust's targets for them, and a
# `python` that has maturin and ziglang. Trying the wheel for AArch64 needs what tests/emulated/arm_python.sh does.
# PROFILE is cargo's, `release` by default.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
(($#)) || set -- x86_64 aarch64
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p dist
rm -f dist/ndfuse-*
python -m maturin sdist --out dist

# The wheels are built from the sdist, which shows that it is complete. Zig links them against glibc 2.17.
source=$CARGO_TARGET_DIR/sdist
rm -rf "$source"
mkdir -p "$source"
tar --extract --touch --strip-components=1 --file dist/ndfuse-*.tar.gz --directory "$source"
for processor; do
    (cd "$source" && python -m maturin build --profile "${PROFILE:-release}" --strip --zig \
        --target "$processor-unknown-linux-gnu" --compatibility manylinux2014 --out "$root/dist")
done

cp examples/demo.py "$work"
for processor; do
    wheel=$(echo "$root"/dist/ndfuse-*manylinux2014_"$processor"*.whl)
    if [ "$processor" = aarch64 ]; then
        python=$(tests/emulated/arm_python.sh "$work/arm" "$wheel")
    else
        python -m venv "$work/native"
        python=$work/native/bin/python
        env -u PYTHONPATH "$python" -m pip install --quiet --disable-pip-version-check --only-binary :all: "$wheel"
    fi
    # Nothing of the checkout, and no compiler, is within reach.
    echo "Trying $(basename "$wheel")"
    (cd "$work" && env --ignore-environment HOME="$work" PATH=/nonexistent "$python" demo.py)
done
ls -l dist
