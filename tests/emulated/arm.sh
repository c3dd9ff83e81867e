#!/bin/bash
# Builds ndfuse for AArch64 Linux, and tests it under qemu-user.
#
#     arm.sh [rust] [python] [bits]
#
# With no argument it runs all three parts. `bits` compares results with those of the `python` on the path, which must
# have ndfuse for this machine. It needs Rust's target aarch64-unknown-linux-gnu, and Debian's qemu-user-static,
# gcc-aarch64-linux-gnu and libc6-dev-arm64-cross. PROGRAMS is the number of random programs.
set -euo pipefail
cd "$(dirname "$0")/../.."
triple=aarch64-unknown-linux-gnu
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64-static -cpu neoverse-n1 -L /usr/aarch64-linux-gnu"
export PYO3_BUILD_EXTENSION_MODULE=1

# The loops are compiled as in a release, since the optimiser's vector code decides which exceptions they raise. Of the
# rest, only the crates that the tests spend their time in are optimised.
profile=(--config profile.dev.opt-level=0 --config profile.dev.package.ndfuse-ptx.opt-level=0)
for crate in math tiles; do
    for setting in opt-level=3 debug-assertions=false overflow-checks=false; do
        profile+=(--config "profile.dev.package.ndfuse-$crate.$setting")
    done
done
for crate in types core ndarray conformance cpu; do
    profile+=(--config "profile.dev.package.ndfuse-$crate.opt-level=1")
done

test_rust() {
    NDFUSE_TEST_TARGETS=1 NDFUSE_TEST_PROGRAMS=${PROGRAMS:-3000} cargo test --locked --target $triple "${profile[@]}" \
        --no-fail-fast --package={ndfuse,ndfuse-{c,cpu,loops,math,os,tiles}} \
        --lib --test={conformance,engine,functions,layout,special_values,tiles} ${RUST_TESTS:-}
}

# Makes the command `$arm`: a Python for AArch64 that has NumPy, pytest and this checkout's ndfuse.
prepare_python() {
    arm=$(tests/emulated/arm_python.sh "$target/arm-python" numpy pytest hypothesis)
    cargo build --locked --target $triple "${profile[@]}" --package ndfuse-python
    local packages=$target/arm-python/packages
    rm -rf "$packages/ndfuse"
    cp -r ffi/python/ndfuse "$packages"
    cp "$target/$triple/debug/libndfuse_python.so" "$packages/ndfuse/_native.abi3.so"
}

test_python() {
    prepare_python
    local files=(compiled_loops elementwise emitted_loops one_answer reductions sum_order ufuncs)
    "$arm" -m pytest -q -p no:cacheprovider ${PYTHON_TESTS:-$(printf 'tests/python/test_%s.py ' "${files[@]}")}
}

test_bits() {
    prepare_python
    python -m ndfuse tests/emulated/digests.py > "$target/digests-here"
    "$arm" -m ndfuse tests/emulated/digests.py | diff "$target/digests-here" -
    echo "$(wc -l < "$target/digests-here") results have the same bits on both processors"
}

(($#)) || set -- rust python bits
for part; do
    "test_$part"
done
