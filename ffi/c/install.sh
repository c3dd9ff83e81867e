#!/usr/bin/env bash
# Builds and installs libndfuse, its headers, its pkg-config and CMake files, and the ndfuse command.
# It reads PREFIX (/usr/local), LIBDIR (lib, relative to the prefix), DESTDIR and PROFILE (release).
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
prefix=$(realpath --canonicalize-missing --no-symlinks "${PREFIX:-/usr/local}")
libdir=${LIBDIR:-lib}
libdir=${libdir#"$prefix"/}
profile=${PROFILE:-release}
if [[ $libdir == /* ]]; then
    echo "LIBDIR must lie inside PREFIX, and $libdir is not in $prefix" >&2
    exit 1
fi

cargo=${CARGO:-cargo}
"$cargo" build --locked --manifest-path "$root/Cargo.toml" --profile "$profile" -p ndfuse-c -p ndfuse
target=$("$cargo" metadata --manifest-path "$root/Cargo.toml" --no-deps --format-version 1 |
    sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
built=$target/$([[ $profile == dev ]] && echo debug || echo "$profile")

header=$root/ffi/c/include/ndfuse.h
major=$(sed -n 's/^#define NDF_API_MAJOR //p' "$header")
version=$major.$(sed -n 's/^#define NDF_API_MINOR //p' "$header")
system_libraries=(pthread dl m rt)
top=${DESTDIR:-}$prefix
lib=$top/$libdir

install -D "$built/ndfuse" "$top/bin/ndfuse"
install -D -m 644 "$header" "$top/include/ndfuse.h"
install -D -m 644 -t "$top/include/ndfuse" "$root"/ffi/c/include/ndfuse/*.h
install -m 644 "$root/backends/plugin/include/ndfuse_plugin.h" "$top/include"
install -D -m 644 "$built/libndfuse.a" "$lib/libndfuse.a"
install "$built/libndfuse.so" "$lib/libndfuse.so.$version"
ln -sf "libndfuse.so.$version" "$lib/libndfuse.so.$major"
ln -sf "libndfuse.so.$major" "$lib/libndfuse.so"

write() { install -D -m 644 /dev/stdin "$lib/$1"; }

pkg_config() {
    write "pkgconfig/$1.pc" <<EOF
prefix=$(sed 's/[][ \\#"'\'']/\\&/g' <<<"$prefix")
libdir=\${prefix}/$libdir
includedir=\${prefix}/include

Name: $1
Description: An array runtime that fuses array operations into a few loops
Version: $version
Cflags: -I\${includedir}
Libs: $2
Libs.private: ${system_libraries[*]/#/-l}
EOF
}
pkg_config ndfuse '-L${libdir} -lndfuse'
pkg_config ndfuse-static "\${libdir}/libndfuse.a ${system_libraries[*]/#/-l}"

write cmake/ndfuse/ndfuseConfig.cmake <<EOF
if(NOT TARGET ndfuse::ndfuse)
  get_filename_component(_ndfuse_lib "\${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
  get_filename_component(_ndfuse_include "\${_ndfuse_lib}/$(realpath -ms --relative-to="$lib" "$top/include")" ABSOLUTE)
  add_library(ndfuse::ndfuse SHARED IMPORTED)
  set_target_properties(ndfuse::ndfuse PROPERTIES
    IMPORTED_LOCATION "\${_ndfuse_lib}/libndfuse.so.$version"
    IMPORTED_SONAME libndfuse.so.$major
    INTERFACE_INCLUDE_DIRECTORIES "\${_ndfuse_include}")
  add_library(ndfuse::static STATIC IMPORTED)
  set_target_properties(ndfuse::static PROPERTIES
    IMPORTED_LOCATION "\${_ndfuse_lib}/libndfuse.a"
    INTERFACE_INCLUDE_DIRECTORIES "\${_ndfuse_include}"
    INTERFACE_LINK_LIBRARIES "$(IFS=';' && echo "${system_libraries[*]}")")
  unset(_ndfuse_lib)
  unset(_ndfuse_include)
endif()
EOF
write cmake/ndfuse/ndfuseConfigVersion.cmake <<EOF
set(PACKAGE_VERSION $version)
if(PACKAGE_FIND_VERSION_MAJOR EQUAL $major AND NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
  if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
    set(PACKAGE_VERSION_EXACT TRUE)
  endif()
endif()
EOF
echo "Installed ndfuse in $top"
