#!/bin/bash
# Runs inside a lab: starts the daemon, shows what it does, and on a terminal leaves a shell open.
set -euo pipefail

log=$IBFAB_LAB/ibfabd.log
ibfabd --allow-cr-writes 2>"$log" &
daemon=$!
trap 'kill "$daemon" 2>/dev/null; wait "$daemon"' EXIT

# Prints a command and the start of its output.
show() {
  printf '\n$ %s\n' "$*"
  "$@" | awk 'NR <= 11; END { if (NR > 11) print "... and " NR - 11 " more" }'
}

show ibfab status --wait
show ibfab path all:adapters
show ibfab cr id all:switches || (($? == 1)) # The lab has no CR-space for other makers' switches.
[[ -t 0 && -t 1 ]] || exit 0

lid=$(ibfab path --json all:adapters | tail -n 1 | grep -o '"dlid":[0-9]*' | cut -d: -f2)
cat <<END

This shell is on the simulated fabric, and the daemon is running. Try:

  ibfab path --from $lid all:switches
  ibfab sa nodes
  ibfab cr read 0xf0014 all:adapters --json
  ibfab-lab unplug $lid; sleep 2; ibfab events; ibfab path $lid
  ibfab-lab plug $lid
  saquery NR

The daemon's log is $log. Leave with exit.

END
PS1='(ibfab lab) \$ ' bash --norc -i || true
