#!/bin/bash
# Builds the C++ example in a Bazel workspace of its own, which gets this repository's HEAD by git.
set -euo pipefail

root=$PWD
work=$(mktemp -d)
trap 'cd /; rm -rf "$work"' EXIT
mkdir "$work/theirs"
cd "$work/theirs"
cp "$root/examples/orchestrator.cc" .

# Only a machine without a network needs the stand-ins for Bazel's own downloads.
sed -e '/^workspace/d' -e "s|\"third_party/|\"$root/third_party/|" "$root/WORKSPACE" >WORKSPACE
cat >>WORKSPACE <<END
load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")

git_repository(
    name = "ibfab",
    commit = "$(git -C "$root" rev-parse HEAD)",
    remote = "file://$root",
)
END
cat >BUILD.bazel <<'END'
cc_binary(
    name = "orchestrator",
    srcs = ["orchestrator.cc"],
    deps = ["@ibfab//client:paths"],
)
END
bazel --batch --output_base="$work/output" build --cxxopt=-std=c++20 --noshow_progress \
  --nosandbox_debug :orchestrator
{ IBFAB_SERVER=unix:$work/nobody bazel-bin/orchestrator 1 2>&1 || true; } | grep "cannot reach ibfabd"
