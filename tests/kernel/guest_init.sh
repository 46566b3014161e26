#!/bin/busybox sh
# shellcheck shell=dash
# The virtual machine's only process: makes a software RoCE port, which has a real umad device, and
# runs the tests on it.

/bin/busybox --install -s /bin
export PATH=/bin

main() {
  mkdir -p /proc /sys /dev /tmp
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  mount -t devtmpfs devtmpfs /dev
  for module in /modules/*; do insmod "$module" || return; done
  # The port's first GID is the link's own IPv6 address. With IPv4 the kernel fails to match ACKs.
  echo 0 >/proc/sys/net/ipv6/conf/dummy0/accept_dad
  ip link set lo up
  ip link set dummy0 up
  rdma link add rxe0 type rxe netdev dummy0 || return
  uname -r
  /bin/tests --gtest_color=no "$@"
}

main "$@"
echo "exit status: $?"
poweroff -f
