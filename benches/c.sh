#!/usr/bin/env bash
# Times the C interface: one instruction, then the heat stencil from C against the same from Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --locked --quiet --release -p ndfuse-c -p ndfuse --lib --example heat
built=$(realpath "${CARGO_TARGET_DIR:-target}")/release
link=(-O2 -Iffi/c/include -L"$built" -lndfuse -Wl,-rpath,"$built")
"${CC:-cc}" benches/record.c "${link[@]}" -o "$built/record-c"
"${CC:-cc}" examples/c/heat.c "${link[@]}" -o "$built/heat-c"

"$built/record-c"
printf '\n%-24s %8s %8s %9s\n' 'heat, least ms of 7 runs' C Rust 'C / Rust'
for size in '16 40000' '100 10000' '1000 200'; do
    for _ in {1..7}; do
        for program in heat-c examples/heat; do
            start=${EPOCHREALTIME/[.,]/}
            "$built/$program" $size >/dev/null
            printf '%s ' $((${EPOCHREALTIME/[.,]/} - start))
        done
        echo
    done | awk -v size="${size/ /^2,} steps" '
        NR == 1 || $1 < c { c = $1 }
        NR == 1 || $2 < rust { rust = $2 }
        END { printf "%-24s %8.1f %8.1f %9.2f\n", size, c / 1000, rust / 1000, c / rust }'
done
