#!/usr/bin/env bash
# Tries every way of installing the last commit, as a newcomer would: from a clone,
# with the main job run outside it. It installs nothing on this machine.
# ARCHES is as for build.sh, and must include this machine's.
set -euo pipefail

source=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
arch=$(go env GOHOSTARCH)
version=9.8.7-check.1

fail() {
	echo "check.sh: $*" >&2
	exit 1
}

# try_program PROGRAM VERSION runs the built-in example in an empty directory.
try_program() (
	cd "$(mktemp -d -p "$work")"
	[[ $("$1" --version) == *"$2"* ]] || fail "$1 is $("$1" --version), not $2"
	# An empty sysfs keeps the run off this machine's power limits.
	"$1" run --json --out run --local-cpu 1 --local-sysfs "$PWD" >summary.json 2>log || fail "$1: $(cat log)"
	grep -q '"tasks_finished": [1-9]' summary.json && test -s run/report.html || fail "$1 left no result"
	echo "ok: ${1#"$work"/} is $2 and runs the example"
)

# try_tree USR checks what comes with the program.
try_tree() (
	cd "$(mktemp -d -p "$work")"
	try_program "$1/bin/rheostat" "$version"
	bash -n "$1/share/bash-completion/completions/rheostat"
	test -s "$1/share/zsh/vendor-completions/_rheostat" -a -s "$1/share/fish/vendor_completions.d/rheostat.fish" || fail "$1 lacks a completion"
	"$1/bin/rheostat" run "$1/share/doc/rheostat/configs/examples/simulated.yaml" --out run >log 2>&1 || fail "$1: $(cat log)"
)

git clone --quiet "file://$source" "$work/clone"
cd "$work/clone"
GOBIN=$work/go/bin go install -buildvcs=true ./cmd/rheostat
installed=$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null || git rev-parse --short=12 HEAD)
DIST=$work/dist packaging/build.sh "$version"
CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -trimpath -o "$work/darwin" ./cmd/rheostat
echo "ok: it compiles for macOS"
cd "$work"
rm -rf clone
(cd dist && sha256sum --check --quiet SHA256SUMS)

for each in ${ARCHES:-amd64 arm64}; do
	tar -xzf "dist/rheostat-$version-linux-$each.tar.gz"
	package=dist/rheostat_${version//-/\~}_$each.deb
	dpkg-deb --raw-extract "$package" "deb-$each"
	[[ $(dpkg-deb --field "$package" Architecture) == "$each" ]] || fail "$package is for another architecture"
	cmp "deb-$each/usr/bin/rheostat" "rheostat-$version-linux-$each/bin/rheostat"
	settings=$(go version -m "deb-$each/usr/bin/rheostat")
	[[ $settings == *CGO_ENABLED=0* && $settings == *"GOARCH=$each"* ]] || fail "the program for $each is not a static one for it"
	for service in agent serve govern; do
		test -s "deb-$each/lib/systemd/system/rheostat-$service.service" || fail "$package has no unit for $service"
		grep -qx "/etc/rheostat/$service.yaml" "deb-$each/DEBIAN/conffiles" || fail "$package has no settings for $service"
	done
	for script in postinst prerm postrm; do sh -n "deb-$each/DEBIAN/$script"; done
	echo "ok: the $each tarball and package are whole"
done

try_program "$work/go/bin/rheostat" "$installed"
try_tree "$work/rheostat-$version-linux-$arch"
try_tree "$work/deb-$arch/usr"
