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
    local test=(cargo test --locked --target $triple "${profile[@]}" --package={ndfuse,ndfuse-{c,cpu,loops,math,os,tiles}})
    # The test that is skipped starts its own program, which the system cannot do without being told of qemu.
    NDFUSE_TEST_TARGETS=1 "${test[@]}" --lib --test={functions,layout,special_values,tiles} -- --skip a_panic_becomes
    # A pass of the conformance suite takes minutes here, so there is one for each tier.
    "${test[@]}" --test=conformance -- on_one_thread
    NDFUSE_TEST_PROGRAMS=${PROGRAMS:-300} "${test[@]}" --test=engine -- every_way_of_running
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
    local files=(elementwise emitted_loops one_answer reductions sum_order)
    # The emulated system has no OpenCL driver.
    "$arm" -m pytest -q -p no:cacheprovider -k 'not opencl' $(printf 'tests/python/test_%s.py ' "${files[@]}")
    # The random loop nests are left out, since an emulator is too slow for their limit on time.
    "$arm" -m pytest -q -p no:cacheprovider tests/python/test_compiled_loops.py -k 'hot_loops and cpu'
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
