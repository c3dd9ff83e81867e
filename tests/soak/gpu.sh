#!/bin/bash
# The GPU backends without a GPU. Name parts to run only those:
#   12, 13     all of conformance, the Python tests and the random programs on `cuda0`, with that release of NVRTC
#   intel      all of conformance on Intel's OpenCL runtime for processors
#   libraries  the fakes of cuFFT and cuSOLVER against NVIDIA's headers, and the loading of the real libraries
# The `python` on the path must have ndfuse and NVRTC installed. The last two parts install about 4 GB into target/gpu-soak.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=${TOOLS:-$PWD/target/gpu-soak}
wheels=$(python -c "import site; print(site.getsitepackages()[0])")
ndfuse=(python -c "import sys; from ndfuse._command import main; sys.exit(main())")

# Makes an environment of some packages, once.
install() {
    [ -e "$tools/$1/done" ] && return
    python -m venv "$tools/$1"
    "$tools/$1/bin/pip" install --quiet --no-compile "${@:2}"
    touch "$tools/$1/done"
}

# Builds the fake driver of a release of CUDA, with any further flags, and prints its folder.
driver() {
    local folder=$tools/driver$1${2:-}
    mkdir -p "$folder"
    [ -e target/debug/deps/libndfuse_ptx.so ] || make interpreted-cuda >&2
    cp target/debug/deps/libndfuse_ptx.so "$folder"
    cc -shared -fPIC "-DVERSION=${1}000" -DDEVICES=1 -DMEBIBYTES=4096 "${@:2}" -o "$folder/libcuda.so.1" \
        tests/gpu/fakes/cuda.c "$folder/libndfuse_ptx.so"
    echo "$folder"
}

on_interpreter() (
    export NDFUSE_NVIDIA_WHEELS=$wheels
    LD_LIBRARY_PATH=$(driver "$1" -DCHECKS_READS) "${ndfuse[@]}" conformance --device cuda0
    LD_LIBRARY_PATH=$(driver "$1")
    export LD_LIBRARY_PATH
    python -m pytest -q -k cuda0 $(grep -l cuda0 tests/python/test_*.py | grep -v 'gpu_kit\|sharing_')
    # The tests of NumPy's functions that take their device from the environment.
    NDFUSE_DEVICE=cuda0 python -m pytest -q tests/python/test_{index_arrays,indexing,methods,products,selections,shapes}.py \
        -k "not warn"  # A GPU gives no warnings.
    NDFUSE_DEVICE=cuda0 NDFUSE_EAGER_BELOW=0 python tests/python/random_programs.py "${SEED:-0}" "${PROGRAMS:-300}" 10
)

on_intel() {
    install intel intel-opencl-rt intel-cmplr-lib-rt
    mkdir -p "$tools/intel/vendors"
    echo "$tools/intel/lib/libintelocl.so" > "$tools/intel/vendors/intel.icd"
    OCL_ICD_VENDORS=$tools/intel/vendors LD_LIBRARY_PATH=$tools/intel/lib NDFUSE_LOG=info \
        "${ndfuse[@]}" conformance --device opencl0:0 2>&1 | tee "$tools/intel/log"
    grep -q '^ndfuse: using opencl0:0: .*(Intel(R) OpenCL)' "$tools/intel/log"
}

# The real libraries cannot start on the fake driver. So they must load, refuse, and leave the work to ndfuse's kernels.
with_libraries() {
    install "nvidia$1" "${@:2}"
    local packages
    packages=$(echo "$tools/nvidia$1"/lib/python*/site-packages)
    for fake in cufft cusolver; do
        cc -fsyntax-only -DWITH_HEADERS $(printf -- '-isystem %s ' "$packages"/nvidia/*/include) "tests/gpu/fakes/$fake.c"
    done
    LD_LIBRARY_PATH=$(driver "$1") NDFUSE_NVIDIA_WHEELS=$packages:$wheels NDFUSE_DEVICE=cuda0 python - "$packages" <<'END'
import sys, numpy, ndfuse as np
a = numpy.random.default_rng(0).random((64, 64)) + 64 * numpy.eye(64)
for name in "fft.fft", "linalg.inv":
    numpy.testing.assert_allclose(eval(f"np.{name}")(np.array(a)), eval(f"numpy.{name}")(a), atol=1e-12)
loaded = [line.split()[-1] for line in open("/proc/self/maps") if sys.argv[1] in line]
assert all(any(f"/lib{name}.so." in path for path in loaded) for name in ("cufft", "cusolver")), set(loaded)
print("The headers agree, and the libraries load from", sys.argv[1])
END
}

parts=("$@")
[ $# -gt 0 ] || parts=(12 13 intel libraries)
for part in "${parts[@]}"; do
    case $part in
        12 | 13) on_interpreter "$part" ;;
        intel) on_intel ;;
        libraries)
            with_libraries 12 nvidia-{cufft,cusolver,cuda-runtime,cuda-nvcc,cuda-cccl}-cu12
            with_libraries 13 nvidia-{cufft,cusolver}'>=12,<13' nvidia-{cublas,nvjitlink,cuda-runtime,cuda-crt,cuda-cccl}'>=13,<14'
            ;;
        *) echo "there is no part named '$part'" >&2; exit 2 ;;
    esac
done
