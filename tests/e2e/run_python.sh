#!/bin/sh
# Runs a test with the system's Python, for which Debian's grpcio is built.
PYTHONPATH=$PWD:$PWD/proto PYTHONDONTWRITEBYTECODE=1 exec /usr/bin/python3 "$@"
