#!/bin/sh
# Runs a Bazel test's program in a small lab. Bazel's own TMPDIR is too long for a socket.
TMPDIR=/tmp exec tests/lab/ibfab-lab run --hosts 4 -- "$@"
