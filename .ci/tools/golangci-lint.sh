#!/usr/bin/env bash
# Installs the linter as "$RHEOTEST_TOOLS"/golangci-lint/bin/golangci-lint: ready
# built where there is micromamba, which saves several minutes of compiling.
set -euo pipefail

version=2.12.2
dir=${RHEOTEST_TOOLS:?names the directory for test tools}/golangci-lint
[ -x "$dir/bin/golangci-lint" ] && exit 0
if command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$dir" --channel conda-forge "golangci-lint=$version"
else
  GOBIN=$dir/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
