#!/bin/bash
# Builds the InfluxDB server that the streaming and dashboard tests run against.
# 1.8.10 is the last release that builds with Go alone.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/influxd
[ -x "$dir/influxd" ] && exit 0
mkdir -p "$dir"
cd "$dir"
CGO_ENABLED=0 GOBIN=$dir go install github.com/influxdata/influxdb/cmd/influxd@v1.8.10
