#!/bin/bash
# Packs what Bazel has built into dist/, and prints the package's path. Run it with ./run package.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(bazel-bin/client/ibfab --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source=$work/ibfab
mkdir -p "$source/completions" dist

cp -r --no-preserve=mode deploy/{debian,ibfabd.toml,alerts.yml} README.md docs proto \
  examples/orchestrator.{cc,py} bazel-bin/deploy/{ibfab.1,ibfabd.8} "$source"
install bazel-bin/daemon/ibfabd bazel-bin/client/ibfab "$source"
install deploy/debian/rules "$source/debian"
install -m 644 deploy/ibfabd.service "$source/debian/ibfab.ibfabd.service"
install -m 644 bazel-bin/deploy/ibfab.bash "$source/completions/ibfab"
ln -s ibfab "$source/completions/ibfabd"
rm "$source/proto/ibfab/v1/BUILD.bazel"
cat >"$source/debian/changelog" <<END
ibfab ($version) unstable; urgency=medium

  * Build of version $version.

 -- $(sed -n 's/^Maintainer: //p' deploy/debian/control)  $(date -R)
END

(cd "$source" && DEB_BUILD_OPTIONS=noautodbgsym dpkg-buildpackage --build=binary --no-sign) \
  >"$work/log" 2>&1 || { cat "$work/log" >&2 && exit 1; }
package=$(basename "$work"/*.deb)
mv "$work/$package" dist/
echo "$PWD/dist/$package"
