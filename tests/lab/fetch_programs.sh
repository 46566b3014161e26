#!/bin/bash
# Unpacks OpenSM, ibacm and ibis into a cache folder, for the lab to run. They are never installed:
# Debian's opensm package starts a subnet manager on every real port.
set -euo pipefail

folder=${IBFAB_LAB_PROGRAMS:-$(getent passwd "$(id -u)" | cut -d: -f6)/.cache/ibfab/programs}
[[ -x $folder/bin/opensm ]] && exit 0

echo "Unpacking OpenSM, ibacm and ibis into $folder" >&2
mkdir -p "$(dirname "$folder")"
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
cd "$draft"
chmod 755 .
apt-get -qq -o APT::Sandbox::User="$(id -un)" download opensm ibacm ibutils libwrap0
for package in *.deb; do
  dpkg -x "$package" .
  rm "$package"
done
mkdir bin
ln -s ../usr/sbin/opensm ../usr/sbin/ibacm ../usr/bin/ib_acme ../usr/bin/ibis bin/
rm -rf lib
ln -s "$(dirname usr/lib/*/ibacm)" lib
# This fails if another run has finished first.
mv -T "$draft" "$folder" 2>/dev/null || [[ -x $folder/bin/opensm ]]
