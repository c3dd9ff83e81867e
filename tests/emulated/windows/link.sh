#!/bin/bash
# Takes the place of Microsoft's linker for a DLL: Rust's own LLD, with MinGW's startup code and import libraries.
# The folder WINDOWS_RUNTIME has what windows.sh adds to those.
set -euo pipefail
mingw() { x86_64-w64-mingw32-gcc -print-file-name="$1"; }
arguments=()
for argument; do
    case $argument in
        legacy_stdio_definitions.lib | /defaultlib:* | /DEBUG) ;;
        /*) arguments+=("$argument") ;;
        *.lib) arguments+=("$(mingw "lib${argument%.lib}.a")") ;;
        *) arguments+=("$argument") ;;
    esac
done
for file in dllcrt2.o libmingw32.a libucrt.a libmingwex.a libgcc.a libkernel32.a; do
    arguments+=("$(mingw $file)")
done
exec "$(rustc --print sysroot)"/lib/rustlib/*/bin/rust-lld -flavor link /lldmingw /nodefaultlib \
    /entry:DllMainCRTStartup /alternatename:__image_base__=__ImageBase /alternatename:__chkstk=___chkstk_ms \
    /include:___chkstk_ms /include:_tls_used "$WINDOWS_RUNTIME"/{startup.o,math.a} "${arguments[@]}"
