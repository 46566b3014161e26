#!/bin/bash
# Runs a GoogleTest program on Debian's kernel in QEMU: in_qemu.sh PROGRAM [ARGUMENTS].
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
[[ -v TEST_SRCDIR ]] && here=tests/kernel
kernel=$("$here/fetch_kernel.sh" --path)
if [[ ! -f $kernel/vmlinuz ]]; then
  echo "There is no kernel in $kernel: run tests/kernel/fetch_kernel.sh first." >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/root/bin"
cp "$here/guest_init.sh" "$work/root/init"
cp -r "$kernel/modules" "$work/root/"
cp "$1" "$work/root/bin/tests"
cp "$(command -v busybox)" "$(command -v rdma)" "$work/root/bin/"
{ ldd "$work"/root/bin/{tests,rdma}; } | grep -o '[[:space:]]/[^ ]*' | sort -u |
  xargs cp --parents -t "$work/root"
(cd "$work/root" && find . | busybox cpio -o -H newc) >"$work/initramfs"

shift
qemu-system-x86_64 -accel tcg -m 512 -nic none -display none -serial stdio -no-reboot \
  -kernel "$kernel/vmlinuz" -initrd "$work/initramfs" \
  -append "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check -- $*" \
  </dev/null | tr -d '\r' | tee "$work/output"
grep -qx 'exit status: 0' "$work/output"
