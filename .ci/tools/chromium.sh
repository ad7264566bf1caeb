#!/usr/bin/env bash
# Puts Chromium, in which the report's pages are tested, at
# "$RHEOTEST_TOOLS"/chromium, and beside it pdftotext, which reads the charts that
# they save. Liberation is the typeface that charts are laid out in.
set -euo pipefail

if ! command -v chromium >/dev/null || ! command -v pdftotext >/dev/null; then
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium fonts-liberation poppler-utils
fi
mkdir -p "$RHEOTEST_TOOLS"
ln -sfn "$(command -v chromium)" "$RHEOTEST_TOOLS/chromium"
ln -sfn "$(command -v pdftotext)" "$RHEOTEST_TOOLS/pdftotext"
