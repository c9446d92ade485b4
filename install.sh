#!/bin/sh
# Installs, upgrades or removes ockit's binaries, man pages and shell completions.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [--prefix DIR] [--git URL [--ref NAME] | --archive FILE [--sha256 HEX] | --uninstall]

  --prefix DIR     install in DIR/bin and DIR/share (default: ~/.local)
  --git URL        build from a repository; needs git and Go
  --ref NAME       the branch or tag to build
  --archive FILE   unpack a release archive; needs no Go
  --sha256 HEX     the archive's checksum (default: from checksums.txt beside it)
  --uninstall      remove what was installed; your notes and ockit's state stay

With neither --git nor --archive, it installs the checkout or the unpacked archive that holds this script.
END
}

die() { echo "install.sh: $1" >&2 && exit "${2:-1}"; }
need() { command -v "$1" >/dev/null || die "$1 is not installed; $2"; }

prefix='' url='' ref='' archive='' sha256='' uninstall=''
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    --uninstall) uninstall=yes && shift && continue ;;
    --*=*) name=${1%%=*} value=${1#*=} && shift ;;
    *) name=$1 value=${2-} && shift && { [ $# -eq 0 ] || shift; } ;;
  esac
  case $name in
    --prefix) prefix=$value ;;
    --git) url=$value ;;
    --ref) ref=$value ;;
    --archive) archive=$value ;;
    --sha256) sha256=$value ;;
    *) die "unknown argument $name; see install.sh --help" 2 ;;
  esac
  [ -n "$value" ] || die "$name needs a value" 2
done
case ${url:+x}${archive:+x}${uninstall:+x} in
  xx*) die "give only one of --git, --archive and --uninstall" 2 ;;
esac
[ -z "$ref" ] || [ -n "$url" ] || die "--ref needs --git" 2
[ -z "$sha256" ] || [ -n "$archive" ] || die "--sha256 needs --archive" 2
case ${prefix:=\~/.local} in
  \~ | \~/*) prefix=$HOME${prefix#\~} ;;
esac

# The receipt lists the installed files, so that an upgrade or a removal touches no other.
receipt=$prefix/share/ockit/installed
remove() { while IFS= read -r file; do rm -f "$prefix/$file"; done; }

if [ -n "$uninstall" ]; then
  [ -f "$receipt" ] || die "ockit is not installed in $prefix; name another with --prefix"
  remove <"$receipt"
  rm "$receipt"
  rmdir "${receipt%/*}" 2>/dev/null || true
  echo "removed ockit from $prefix"
  exit
fi

verify() {
  sums=$(dirname "$archive")/checksums.txt
  if [ -z "$sha256" ] && [ -f "$sums" ]; then
    sha256=$(tr -d '\r*' <"$sums" | NAME=${archive##*/} awk '$2 == ENVIRON["NAME"] { print $1 }')
  fi
  [ -n "$sha256" ] || die "no checksum for $archive; put the release's checksums.txt beside it, or pass --sha256"
  if command -v sha256sum >/dev/null; then set -- sha256sum; else set -- shasum -a 256; fi
  found=$("$@" <"$archive" | cut -d ' ' -f 1)
  [ "$found" = "$(printf %s "$sha256" | tr A-F a-f)" ] || die "$archive has the checksum $found, not $sha256"
}

build() {
  need go "install Go 1.26 or later, or use --archive"
  [ -f "$1/scripts/build" ] || die "$1 is not a checkout of ockit; use --git or --archive"
  sh "$1/scripts/build" "$stage/bin"
  sh "$1/scripts/build-share" "$stage"
}

# The stage is beside the binaries, so that each is replaced in one step, even while it runs.
mkdir -p "$prefix/bin"
stage=$(mktemp -d "$prefix/bin/.ockit-install.XXXXXX")
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM

here=$(dirname "$0")
if [ -n "$archive" ]; then
  [ -f "$archive" ] || die "$archive is not a file"
  verify
  tar -xzof - -C "$stage" --strip-components 1 <"$archive" || die "$archive is not a .tar.gz archive"
elif [ -n "$url" ]; then
  need git "it is needed for --git"
  git clone --quiet ${ref:+--branch "$ref"} -- "$url" "$stage/source"
  build "$stage/source"
elif [ -d "$here/share/man" ] && [ ! -d "$here/cmd" ]; then
  cp -R "$here/bin" "$here/share" "$stage"
else
  build "$here"
fi

[ -f "$stage/bin/oc-gateway" ] || die "${archive:-$here} holds no ockit binaries"
version=$("$stage/bin/oc-gateway" --version 2>/dev/null) || die "these binaries do not run on $(uname -sm)"
(cd "$stage" && find bin share -type f) >"$stage/files"

# Recorded first, so that --uninstall also cleans up after an install that was interrupted.
mkdir -p "${receipt%/*}"
cat "$stage/files" >>"$receipt"
while IFS= read -r file; do
  mkdir -p "$prefix/${file%/*}"
  mv -f "$stage/$file" "$prefix/$file"
done <"$stage/files"
grep -vxFf "$stage/files" "$receipt" | remove
mv -f "$stage/files" "$receipt"

echo "installed ockit ${version#* } in $prefix"
case :$PATH: in
  *:"$prefix/bin":*) ;;
  *) echo "install.sh: hint: add $prefix/bin to your PATH" >&2 ;;
esac
