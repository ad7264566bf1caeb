#!/bin/bash
# Unpacks Debian's Prometheus for the test of the fleet dashboard. Nothing is installed.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/prometheus
[ -x "$dir/prometheus" ] && exit 0
mkdir -p "$dir"
cd "$dir"
apt-get download prometheus
dpkg -x prometheus_*.deb root
mv root/usr/bin/prometheus prometheus
rm -r root prometheus_*.deb
