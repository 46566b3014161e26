#!/bin/sh
# Runs the unmodified ibacm in the foreground of a lab. Arguments are lines of ibacm_opts.cfg. Its
# socket, /run/ibacm.sock, is one that only programs on this host of the lab see.
set -eu

run=${IBFAB_LAB_VIEW:?this works inside a lab}/run
printf '%s\n' \
  "log_file $run/ibacm.log" \
  "lock_file $run/ibacm.pid" \
  "provider_lib_path $IBFAB_LAB/programs/lib/ibacm" \
  "server_mode unix" \
  "acme_plus_kernel_only no" \
  "$@" >"$run/ibacm_opts.cfg"
echo "lab-mlx5_0 mlx5_0 1 default" >"$run/ibacm_addr.cfg"

LD_PRELOAD="$LD_PRELOAD $IBFAB_LAB/libibfab-verbs.so" \
  exec "$IBFAB_LAB/programs/bin/ibacm" -P -O "$run/ibacm_opts.cfg" -A "$run/ibacm_addr.cfg"
