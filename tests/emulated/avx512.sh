#!/bin/bash
# Runs test programs on an emulated Ice Lake processor, for machines without AVX-512: Bochs boots Linux and runs them.
#
#     avx512.sh KERNEL ['[NAME=VALUE ...] PROGRAM [ARGUMENT ...]' ...]
#
# KERNEL is a Linux image, such as /boot/vmlinuz-* of Debian's linux-image-cloud-amd64. With no programs, it builds and
# runs the tests of the emitter and of the vector functions' widths. It needs Debian's bochs, bochs-term,
# bochsbios, vgabios, isolinux, syslinux-common, genisoimage, cpio and busybox-static.
#
# Tests that use float16 fail there: Bochs 2.7 rounds the tie 2401 up to 2402, where processors give 2400.
set -euo pipefail
kernel=$(realpath "$1")
shift
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

built() {
    cargo test --locked --no-run --message-format=json "$@" | grep -o '"executable":"[^"]*/deps/[^"]*' | cut -d '"' -f 4
}
if [ $# = 0 ]; then
    set -- "$(built -p ndfuse-cpu --lib) jit" "$(built -p ndfuse-math --test layout)"
fi

mkdir -p "$work"/root/{dev,proc,tmp} "$work/disc"
cp /bin/busybox "$work/root"
{
    echo '#!/busybox sh'
    echo '/busybox mount -t proc proc /proc; /busybox mount -t devtmpfs dev /dev; set -e'
    echo "trap '/busybox sleep 1; /busybox poweroff -f' EXIT"
    echo 'export NDFUSE_TEST_TARGETS=2'
    printf '%s\n' "$@" 'echo Every program passed'
} > "$work/root/init"
chmod +x "$work/root/init"
for word in $*; do
    [[ $word != /* ]] || cp --parents -L "$word" $(ldd "$word" | grep -o '/[^ ]*') "$work/root"
done
(cd "$work/root" && find . | cpio --quiet -o -H newc) > "$work/disc/root"
cp "$kernel" "$work/disc/linux"
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 "$work/disc"
# Bochs 2.7 misreports the size of the compact XSAVE area, and Linux would then turn AVX off.
options='console=ttyS0,115200 quiet mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm'
echo "default /linux initrd=/root $options" > "$work/disc/isolinux.cfg"
genisoimage -quiet -o "$work/disc.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table "$work/disc"

cat > "$work/bochsrc" <<END
cpu: model=corei7_icelake_u, ips=200000000
megs: 1024
clock: sync=none
ata0-master: type=cdrom, path=$work/disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=$work/console
display_library: term
speaker: enabled=0
sound: driver=dummy
log: $work/log
panic: action=fatal
END
# Debian's build starts in its debugger.
echo continue > "$work/commands"
TERM=vt100 bochs -q -f "$work/bochsrc" -rc "$work/commands" < /dev/null > "$work/screen" 2>&1 || true
cat "$work/console" || tail "$work/screen" "$work/log"
grep -q 'Every program passed' "$work/console"
