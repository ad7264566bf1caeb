#!/bin/bash
# Unpacks Debian's Performance Co-Pilot under "$RHEOTEST_TOOLS"/pcp, for the tests
# that read a real pmcd. Installing it would start services, so nothing is installed.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/pcp
[ -d "$dir" ] && exit 0
mkdir -p "$RHEOTEST_TOOLS"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download pcp pcp-conf libpcp3 libpcp-pmda3 libsasl2-2
for deb in *.deb; do dpkg -x "$deb" root; done
chmod a+rx root
mv root "$dir"
