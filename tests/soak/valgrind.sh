#!/bin/bash
# The tests of the C interface under valgrind, with small operations run at once and then queued.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset NDFUSE_DEVICE GPUARRAY_DEVICE NDFUSE_EAGER_BELOW
export FUZZ_SEEDS=${FUZZ_SEEDS:-10}

PROFILE=dev PREFIX=$work ffi/c/install.sh
cc -std=c99 -g tests/c/*.c -I"$work/include" -L"$work/lib" -Wl,-rpath,"$work/lib" -lndfuse -pthread -ldl -lm -o "$work/tests"
# glibc's table for a thread that is alive at exit counts as possibly lost.
check=(valgrind --quiet --error-exitcode=1 --leak-check=full --{show,errors-for}-leak-kinds=definite,indirect "$work/tests")
# The group `functions` is left out: it changes the rounding mode, which valgrind ignores.
"${check[@]}" instructions memory loans threads fuzz
NDFUSE_EAGER_BELOW=0 NDFUSE_MACHINE_CODE=always "${check[@]}" instructions memory loans threads fuzz
# These list the devices. With no OpenCL driver to load, glibc's loader sets off no false report.
mkdir "$work/vendors"
OCL_ICD_VENDORS=$work/vendors "${check[@]}" errors config kernels profile sharing
echo "Valgrind found nothing"
