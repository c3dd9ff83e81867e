#!/bin/bash
# Builds the Python module for Windows, and tests it under Wine.
#
#     windows.sh PYTHON_FOLDER [PYTEST_ARGUMENT ...]
#
# The folder holds Python 3.11 for Windows and Microsoft's ucrtbase.dll, since Wine's lacks functions that NumPy needs.
# conda-forge's has both: `micromamba create -p FOLDER --platform win-64 -c conda-forge python=3.11`.
# It also needs Rust's target x86_64-pc-windows-msvc, and Debian's wine, wine64 and gcc-mingw-w64-x86-64.
set -euo pipefail
interpreter=$(realpath "$1")/python.exe
shift
cd "$(dirname "$0")/../.."
triple=x86_64-pc-windows-msvc
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$target/windows
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d'
export WINDOWS_RUNTIME=$work PYTHONUSERBASE=Z:$work
packages=$work/Python311/site-packages

if [ ! -d "$packages" ]; then
    mkdir -p "$work"
    x86_64-w64-mingw32-gcc -c -o "$work/startup.o" tests/emulated/windows/startup.c
    # MinGW would put its own functions in place of many of Microsoft's.
    { echo EXPORTS; printf '%s\n' {acos,asin,atan,atan2,cos,cosh,exp,fmod,log,log10,pow,sin,sinh,sqrt}{,f} ldexp; } > "$work/math.def"
    x86_64-w64-mingw32-dlltool --dllname ucrtbase.dll --input-def "$work/math.def" --output-lib "$work/math.a"
    wine winecfg -v win10
    x86_64-w64-mingw32-gcc -shared -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" \
        tests/emulated/windows/bcryptprimitives.c
    python -m pip install --quiet --disable-pip-version-check --target "$packages" --only-binary :all: \
        --python-version 3.11 --platform win_amd64 numpy pytest cloudpickle colorama
fi

CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$PWD/tests/emulated/windows/link.sh CARGO_PROFILE_DEV_OPT_LEVEL=0 \
    PYO3_CROSS_PYTHON_VERSION=3.11 PYO3_BUILD_EXTENSION_MODULE=1 cargo build --locked --target $triple --package ndfuse-python
rm -rf "$packages/ndfuse"
cp -r ffi/python/ndfuse "$packages"
cp "$target/$triple/debug/ndfuse_python.dll" "$packages/ndfuse/_native.pyd"

# Under Wine, Python's standard streams must not be plain files.
run() { wine "$interpreter" "$@" < /dev/null 2>&1 | cat; }
if (($#)); then
    run -m pytest -q -p no:cacheprovider "$@"
    exit
fi
run examples/demo.py
run -m ndfuse tests/python/loops/objects.py | diff --strip-trailing-cr - <(echo 6 checks)
files=(creation crossings elementwise emitted_loops errors numerics one_answer reductions sum_order)
# Wine's OpenCL has no float64, and Microsoft's `pow` does not round as glibc's does.
run -m pytest -q -p no:cacheprovider $(printf 'tests/python/test_%s.py ' "${files[@]}") \
    -k 'not (opencl or gpu_array or power_of_an_element)'
