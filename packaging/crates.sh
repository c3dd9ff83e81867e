#!/bin/bash
# Packages every crate that can be published into target/package, and checks that the packages hold all that they need.
# It needs cargo 1.90 or later.
set -euo pipefail
cd "$(dirname "$0")/.."
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf "$CARGO_TARGET_DIR/package"
cargo package --locked --workspace --exclude=ndfuse-{c,ptx,python} --allow-dirty --no-verify

# Cargo's own verification builds each crate apart. This checks them as one workspace, with their tests.
cp Cargo.lock "$work"
printf '[workspace]\nresolver = "3"\nmembers = ["crates/*"]\n\n[patch.crates-io]\n' > "$work/Cargo.toml"
mkdir "$work/crates"
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do
    tar --extract --touch --file "$crate" --directory "$work/crates"
    folder=$(basename "$crate" .crate)
    echo "${folder%-*}.path = \"crates/$folder\"" >> "$work/Cargo.toml"
done
cargo check --manifest-path "$work/Cargo.toml" --workspace --all-targets
ls -l "$CARGO_TARGET_DIR"/package/*.crate
