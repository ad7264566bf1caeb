#!/bin/bash
# Unpacks OpenIPMI's emulator of a BMC, and ipmitool, under "$RHEOTEST_TOOLS"/ipmi-sim.
# Installing them would load kernel modules.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/ipmi-sim
[ -d "$dir" ] && exit 0
mkdir -p "$RHEOTEST_TOOLS"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download openipmi libopenipmi0 libpopt0 ipmitool libfreeipmi17 libreadline8
for deb in *.deb; do dpkg -x "$deb" root; done
chmod a+rx root
mv root "$dir"
