#!/bin/bash
# Unpacks Debian's kernel and its RDMA modules into a cache folder, for QEMU to boot, and prints the
# folder. Nothing is installed. With --path it only prints.
set -euo pipefail

folder=${IBFAB_TEST_KERNEL:-$(getent passwd "$(id -u)" | cut -d: -f6)/.cache/ibfab/kernel}
echo "$folder"
[[ ${1:-} == --path || -f $folder/vmlinuz ]] && exit 0

# In the order in which they are loaded.
modules=(crc32_generic udp_tunnel ip6_udp_tunnel dummy ib_core ib_uverbs ib_umad rdma_rxe)

package=$(apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9].*')
echo "Unpacking $package" >&2
mkdir -p "$(dirname "$folder")"
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
cd "$draft"
apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
wanted=("${modules[@]/#/*/}")
dpkg --fsys-tarfile ./*.deb | tar -x --wildcards '*/vmlinuz-*' "${wanted[@]/%/.ko*}"
mkdir -p kernel/modules
mv boot/vmlinuz-* kernel/vmlinuz
for i in "${!modules[@]}"; do
  file=$(find . -name "${modules[i]}.ko*")
  mv "$file" "kernel/modules/$i-${file##*/}"
done
# This fails if another run has finished first.
mv -T kernel "$folder" 2>/dev/null || [[ -f $folder/vmlinuz ]]
