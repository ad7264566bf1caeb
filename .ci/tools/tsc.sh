#!/usr/bin/env bash
# Installs the TypeScript compiler, which checks the JSDoc types of the report's
# script, as "$RHEOTEST_TOOLS"/tsc/node_modules/.bin/tsc.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/tsc
[ -x "$dir/node_modules/.bin/tsc" ] && exit 0
if ! command -v npm >/dev/null; then
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends nodejs npm
fi
mkdir -p "$dir"
npm install --prefix "$dir" --no-audit --no-fund typescript@5.9.3
