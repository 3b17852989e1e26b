#!/bin/sh
# Usage: tests/nfs/run.sh [BUILD]
# Checks the library in BUILD (default: build) against Linux's own NFS client and server, in an
# emulated x86-64 machine without a network. It needs no root, and these Debian packages:
#   qemu-system-x86 busybox-static nfs-kernel-server cpio kmod linux-image-amd64
# KERNEL_ROOT   the folder with boot/ and lib/modules/ (default: /); `dpkg-deb -x` makes one
# ROUNDS        of eight files on each kind of mount (default: 2)
set -eu
PATH=$PATH:/usr/sbin
here=$(cd "$(dirname "$0")" && pwd)
build=${1:-build}
kernel_root=${KERNEL_ROOT:-/}
kernel=$(find "$kernel_root/boot" -name 'vmlinuz-*' | sort -V | tail -n 1)
version=${kernel##*/vmlinuz-}
: "${version:?no kernel was found; set KERNEL_ROOT}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

for folder in busybox dev etc export modules proc sys test tmp usr/bin; do
    mkdir -p "$root/$folder"
done
for folder in bin sbin lib lib64; do ln -s usr/$folder "$root/$folder"; done
(cd /etc && cp -a alternatives ld.so.cache netconfig protocols rpc services "$root/etc/")
printf '%s\n' root:x:0:0::/:/bin/sh _rpc:x:1:1::/:/bin/sh >"$root/etc/passwd"
echo 127.0.0.1 localhost >"$root/etc/hosts"
cp "$(command -v busybox)" "$root/busybox/"
for tool in sh mount insmod mkdir ln touch ip hostname poweroff; do
    ln -s busybox "$root/busybox/$tool"
done
cp "$here/guest.sh" "$build/librowgemm.so.0" "$root/test/"
mpicc -O2 -I"$here/../../include" -o "$root/test/write" "$here/write.c" "$build/librowgemm.so.0"

[ -e "$kernel_root/lib/modules/$version/modules.dep" ] || depmod -b "$kernel_root" "$version"
modprobe -d "$kernel_root" -S "$version" --show-depends -a virtio_pci 9pnet_virtio 9p nfsd nfsv3 nfsv4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
    cp "$module" "$root/modules/"
    basename "$module"
done >"$root/modules/order"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$work/initrd"

timeout 1200 qemu-system-x86_64 -nic none -m 1024 -display none -serial stdio -no-reboot \
    -kernel "$kernel" -initrd "$work/initrd" \
    -virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on \
    -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off ROUNDS=${ROUNDS:-2} rdinit=/busybox/sh -- /test/guest.sh" \
    </dev/null | tee "$work/log"
grep -q '^Every file is right' "$work/log"
