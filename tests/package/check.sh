#!/bin/bash
# Checks a package as an admin would meet it: check.sh FILE.deb, from the repository, as root.
# It is installed into a private overlay of the system, which ends with this script.
set -euo pipefail

[[ ${IN_OVERLAY:-} ]] || IN_OVERLAY=1 exec unshare --mount "$0" "$@"

step() { echo "== $*"; }
silent() { if grep .; then return 1; fi; }

work=$(mktemp -d)
trap 'umount --lazy "$work"; rmdir "$work"' EXIT
mount -t tmpfs tmpfs "$work"
cp "$1" "$work/ibfab.deb"
for folder in etc usr var; do
  mkdir "$work/$folder" "$work/$folder.work"
  mount -t overlay overlay "/$folder" \
    -o "lowerdir=/$folder,upperdir=$work/$folder,workdir=$work/$folder.work"
done

step lintian
lintian --allow-root --fail-on error "$work/ibfab.deb"

# Debian's prometheus package would start a server.
(cd "$work" && apt-get -qq -o APT::Sandbox::User=root download prometheus &&
  dpkg -x prometheus_*.deb prometheus)
promtool=$work/prometheus/usr/bin/promtool

step install
mount -t tmpfs tmpfs /run # Hides this machine's systemd and udev.
dpkg -i "$work/ibfab.deb"
id ibfab
man --warnings ibfab ibfabd 2>&1 >/dev/null | silent
"$promtool" check rules /usr/share/ibfab/alerts.yml
bash -c '. /usr/share/bash-completion/completions/ibfab
  COMP_WORDS=(ibfab --json cr write --dry) COMP_CWORD=4; _ibfab ibfab --dry
  [[ ${COMPREPLY[*]} == --dry-run ]]'

step the unit
systemd-analyze verify ibfabd.service 2>&1 | silent
systemd-analyze security --offline=true --threshold=25 /lib/systemd/system/ibfabd.service | tail -1

step the installed programs, with the build tree hidden
cat >"$work/in_lab.sh" <<'END'
set -euo pipefail
cd /
for tree in "${@:2}"; do mount -t tmpfs tmpfs "$tree"; done
export PATH=/usr/sbin:/usr/bin
unset IBFAB_SERVER RUNTIME_DIRECTORY STATE_DIRECTORY CONFIGURATION_DIRECTORY XDG_RUNTIME_DIR
install -d -o ibfab /run/ibfab /var/lib/ibfab
RUNTIME_DIRECTORY=/run/ibfab STATE_DIRECTORY=/var/lib/ibfab CONFIGURATION_DIRECTORY=/etc/ibfab \
  setpriv --reuid ibfab --regid ibfab --clear-groups ibfabd --allow-cr-writes --metrics-port 19469 &
ibfab status --wait
ibfab --json path node0005 | grep '"dlid":5,'
ibfab cr write 0x1000 1 --yes node0005
curl --silent --fail --noproxy '*' http://127.0.0.1:19469/metrics | "$1" check metrics
kill $! && wait $!
END
bazel-bin/tests/lab/ibfab-lab run --other-users -- unshare --mount bash "$work/in_lab.sh" \
  "$promtool" "$(readlink -f bazel-bin)" "$PWD"

step purge
dpkg --purge ibfab
[[ ! -e /usr/sbin/ibfabd && ! -e /etc/ibfab && ! -e /usr/share/ibfab ]]
grep -c cr_write /var/lib/ibfab/audit.log
