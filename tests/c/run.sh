#!/usr/bin/env bash
# Installs the C interface in a temporary folder and tests that copy: run.sh [PROFILE [GPU]].
# The cargo profile is dev and the GPU is opencl0:0, unless others are given.
set -Eeuo pipefail
cd "$(dirname "$0")/../.."
gpu=${2:-opencl0:0}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
unset NDFUSE_DEVICE GPUARRAY_DEVICE NDFUSE_EAGER_BELOW

# It is staged and then moved, as a package would be.
prefix=$work/prefix
PROFILE=${1:-dev} PREFIX=$prefix DESTDIR=$work/stage ffi/c/install.sh
mv "$work/stage$prefix" "$prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
"$prefix/bin/ndfuse" devices | grep "$gpu" >/dev/null

echo "The header and the library"
header=$prefix/include/ndfuse.h
strict=(-Wall -Wextra -Wpedantic -Werror)
cc -std=c99 "${strict[@]}" -Wconversion -fsyntax-only -xc "$header"
c++ -std=c++11 "${strict[@]}" -Wconversion -fsyntax-only -xc++ "$header"
declared=$(cc -E -P "$header" | grep -v '^static' | grep -o '\bndf_[a-z_]*(' | tr -d '(' | sort)
diff <(echo "$declared") <(nm --dynamic --defined-only --format=just-symbols "$prefix/lib/libndfuse.so" | sort)
objdump -p "$prefix/lib/libndfuse.so" | grep "SONAME *libndfuse.so.$(pkg-config --modversion ndfuse | cut -d. -f1)$"

echo "The tests"
read -ra shared <<<"$(pkg-config --cflags --libs ndfuse) -Wl,-rpath,$prefix/lib"
read -ra static <<<"$(pkg-config --cflags --libs ndfuse-static)"
cc -std=c99 "${strict[@]}" tests/c/*.c "${shared[@]}" -pthread -ldl -lm -o "$work/tests"
diff <(echo "$declared") <(nm --undefined-only --format=just-symbols "$work/tests" | grep ^ndf_ | sort)
"$work/tests" 2>&1 | diff /dev/null -
NDFUSE_EAGER_BELOW=0 "$work/tests" instructions composed memory loans threads fuzz
NDFUSE_DEVICE=$gpu "$work/tests" functions composed memory loans kernels sharing

echo "The header of release 0.1"
version=$(cc -E -P -include "$header" -xc - <<<NDF_API_VERSION | tail -1)
cc -std=c99 "${strict[@]}" -I tests/api/0.1/include -DLIBRARY_VERSION="$version" tests/c/*.c "${shared[@]}" \
    -pthread -ldl -lm -o "$work/earlier"
"$work/earlier" functions instructions errors memory loans config profile

echo "The examples"
mkdir "$work/pkg-config"
cc -std=c99 "${strict[@]}" examples/c/heat.c "${shared[@]}" -o "$work/pkg-config/heat"
cc examples/c/heat.c "${static[@]}" -o "$work/pkg-config/heat_static"
c++ -std=c++11 "${strict[@]}" examples/cpp/circle.cpp "${shared[@]}" -o "$work/pkg-config/circle"
gfortran -std=f2018 -Wall -Werror -J "$work" examples/fortran/distances.f90 "${shared[@]}" -o "$work/pkg-config/distances"
cmake -S examples -B "$work/cmake" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$work/cmake" --parallel 2 >/dev/null

side=80 steps=20
heat=$(awk -v n=$side -v steps=$steps 'BEGIN {
    for (j = 0; j < n; j++) t[j] = 100
    for (step = 0; step < steps; step++) {
        for (k = n; k < n * n - n; k++) u[k] = k % n && (k + 1) % n ? (t[k - n] + t[k + n] + t[k - 1] + t[k + 1]) / 4 : 0
        for (k in u) t[k] = u[k]
    }
    for (k in t) sum += t[k]
    printf "mean temperature after %d steps: %.4f", steps, sum / n / n
}')
# The command succeeds, and its output matches the pattern before it.
prints() {
    local output
    output=$("${@:2}")
    [[ $output == $1 ]] || { echo "${*:2} on $NDFUSE_DEVICE printed '$output', not '$1'" >&2 && exit 1; }
}
for built in "$work/pkg-config" "$work/cmake"; do
    [[ $(objdump -p "$built/heat") == *libndfuse* && $(objdump -p "$built/heat_static") != *libndfuse.so* ]]
    for device in cpu "$gpu"; do
        export NDFUSE_DEVICE=$device
        prints "$heat?$device ran *" "$built/heat" $side $steps
        prints "$heat?$device ran *" "$built/heat_static" $side $steps
        prints 'area: 3.14159265?kernels: 1' "$built/circle"
        prints 'farthest: 35000.0?unlike norm2: 0' "$built/distances"
    done
done

echo "Valgrind"
export NDFUSE_DEVICE=cpu
valgrind=(valgrind --quiet --error-exitcode=1 --leak-check=full)
prints "$heat*" "${valgrind[@]}" "$work/cmake/heat" $side $steps
# This size starts the worker threads, and glibc's table for a thread that is alive at exit counts as possibly lost.
NDFUSE_THREADS=2 "${valgrind[@]}" --{show,errors-for}-leak-kinds=definite,indirect "$work/cmake/heat" 700 2 >/dev/null
echo "The C interface passed"
