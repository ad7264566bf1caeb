#!/bin/bash
# Unpacks Debian's prometheus-node-exporter, the baseline of the agent's benchmark,
# under "$RHEOTEST_TOOLS"/node-exporter. Installing it would start a service.
set -euo pipefail

target=${RHEOTEST_TOOLS:?names the directory for test tools}/node-exporter
[ -d "$target" ] && exit 0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && apt-get download prometheus-node-exporter)
dpkg -x "$scratch"/*.deb "$scratch/root"
install -D "$scratch/root/usr/bin/prometheus-node-exporter" "$target/prometheus-node-exporter"
