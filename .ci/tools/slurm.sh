#!/bin/bash
# Unpacks Debian's Slurm, munge and MariaDB under "$RHEOTEST_TOOLS"/slurm, for the tests
# that start a real cluster. Installing them would start services, so nothing is installed.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/slurm
command -v ip ss >/dev/null || apt-get install -qq -y --no-install-recommends iproute2
[ -d "$dir" ] && exit 0
mkdir -p "$RHEOTEST_TOOLS"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

apt-get download slurmctld slurmd slurmdbd slurm-client slurm-wlm-basic-plugins slurm-wlm-mysql-plugin \
	munge libmunge2 libhwloc15 liblua5.1-0 libjson-c5 libyaml-0-2 libnuma1 libdbus-1-3 \
	libmariadb3 libaio1 liburing2 mariadb-server-core
for deb in *.deb; do dpkg -x "$deb" root; done
# Slurm checks the name that it runs under, and slurmctld-wlm crashes.
for daemon in slurmctld slurmd slurmstepd; do mv "root/usr/sbin/$daemon-wlm" "root/usr/sbin/$daemon"; done
chmod a+rx root
mv root "$dir"
