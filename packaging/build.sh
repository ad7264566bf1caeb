#!/usr/bin/env bash
# Builds a tarball and a Debian package for each architecture, and their checksums.
#
#   packaging/build.sh [VERSION]
#
# VERSION defaults to the commit's tag, or else to 0.0.0 with its date and hash.
# DIST names the output directory (dist), ARCHES the architectures (amd64 arm64),
# and MAINTAINER whoever answers for the package, as "Name <address>".
# It needs Go, git, GNU tar and dpkg-deb, and no privilege.
set -euo pipefail
umask 022

dist=$(realpath -m "${DIST:-dist}")
cd "$(dirname "$0")/.."
module=$(go list -m)

# The commit's time dates every file, so that one commit builds the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

describe() {
	git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null ||
		echo "0.0.0+git$(date -u -d "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S).$(git rev-parse --short=12 HEAD)"
}

version=${1:-$(describe)$(git diff --quiet HEAD || echo +dirty)}
version=${version#v}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
	echo "build.sh: \"$version\" is not a version; write it like 1.2.0 or 1.2.0-rc.1" >&2
	exit 2
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# compile OS ARCH FILE
compile() {
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=false \
		-ldflags "-s -w -X $module/internal/plumbing/version.release=$version" -o "$3" ./cmd/rheostat
}

# put FILE DESTINATION
put() { install -D -m 644 "$1" "$2"; }

# lay_out_shared DIR lays out, as under /usr, all that is the same on every architecture.
lay_out_shared() {
	local docs=$1/share/doc/rheostat file
	compile "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" "$stage/rheostat"
	"$stage/rheostat" completion bash | put /dev/stdin "$1/share/bash-completion/completions/rheostat"
	"$stage/rheostat" completion zsh | put /dev/stdin "$1/share/zsh/vendor-completions/_rheostat"
	"$stage/rheostat" completion fish | put /dev/stdin "$1/share/fish/vendor_completions.d/rheostat.fish"
	# These keep their places, so that the manual's links and commands hold.
	xargs git ls-files -z ':!configs/grafana/generate' <packaging/documents |
		while IFS= read -r -d '' file; do put "$file" "$docs/$file"; done
}

# tarball ARCH USR
tarball() {
	local name=rheostat-$version-linux-$1
	cp -a "$2" "$stage/$name"
	tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -cf - "$name" |
		gzip -9n >"$dist/$name.tar.gz"
	built+=("$name.tar.gz")
}

# debian_package ARCH USR
debian_package() {
	# To Debian, a tilde sorts a pre-release before its release.
	local root=$stage/deb-$1 number=${version//-/\~} file
	mkdir -p "$root/DEBIAN"
	cp -a "$2" "$root/usr"
	for file in configs/systemd/*.service; do put "$file" "$root/lib/systemd/system/${file##*/}"; done
	for file in configs/systemd/*.yaml; do
		put "$file" "$root/etc/rheostat/${file##*/}"
		echo "/etc/rheostat/${file##*/}" >>"$root/DEBIAN/conffiles"
	done
	install -m 755 packaging/debian/{postinst,prerm,postrm} "$root/DEBIAN"
	(cd "$root" && find lib usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	cat - packaging/debian/control >"$root/DEBIAN/control" <<-END
		Package: rheostat
		Version: $number
		Architecture: $1
		Maintainer: ${MAINTAINER:-none (a local build)}
		Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
	END
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/rheostat_${number}_$1.deb" >/dev/null
	built+=("rheostat_${number}_$1.deb")
}

mkdir -p "$dist"
built=()
lay_out_shared "$stage/shared"
for arch in ${ARCHES:-amd64 arm64}; do
	cp -a "$stage/shared" "$stage/$arch"
	compile linux "$arch" "$stage/$arch/bin/rheostat"
	tarball "$arch" "$stage/$arch"
	debian_package "$arch" "$stage/$arch"
done
(cd "$dist" && sha256sum "${built[@]}" | tee SHA256SUMS)
