#!/usr/bin/env bash
# Installs the drivers, libraries, browser and build tools that the tests need, or says which to install.
set -euo pipefail
packages=(pocl-opencl-icd ocl-icd-libopencl1 oclgrind libclblast1 binutils cmake g++ gfortran git pkg-config valgrind
    openmpi-bin iproute2 chromium)

if ! command -v dpkg-query >/dev/null; then
    echo "The tests need the likes of these Debian packages: ${packages[*]}" >&2
    exit 0
fi
missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

if ((EUID != 0)); then
    echo "The tests need these packages: sudo apt-get install ${missing[*]}" >&2
    exit 1
fi
apt-get update --quiet=2
DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --yes --no-install-recommends "${missing[@]}"
