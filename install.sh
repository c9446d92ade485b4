#!/bin/sh
# Installs ockit's binaries in PREFIX/bin.
set -eu

usage() {
  cat <<'END'
Usage: install.sh [--prefix DIR] [--git URL [--ref NAME] | --archive FILE]

  --prefix DIR     install in DIR/bin (default: ~/.local)
  --git URL        build from a repository; needs git and Go
  --ref NAME       the branch or tag to build
  --archive FILE   unpack an archive that scripts/release made; needs no Go

With neither --git nor --archive, it builds the checkout that holds this script, which needs Go.
END
}

die() { echo "install.sh: $1" >&2 && exit "${2:-1}"; }
need() { command -v "$1" >/dev/null || die "$1 is not installed; $2"; }

prefix='' url='' ref='' archive=''
while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    --*=*) name=${1%%=*} value=${1#*=} && shift ;;
    *) name=$1 value=${2-} && shift && { [ $# -eq 0 ] || shift; } ;;
  esac
  case $name in
    --prefix) prefix=$value ;;
    --git) url=$value ;;
    --ref) ref=$value ;;
    --archive) archive=$value ;;
    *) die "unknown argument $name; see install.sh --help" 2 ;;
  esac
  [ -n "$value" ] || die "$name needs a value" 2
done
[ -z "$url" ] || [ -z "$archive" ] || die "give --git or --archive, not both" 2
[ -z "$ref" ] || [ -n "$url" ] || die "--ref needs --git" 2
case ${prefix:=\~/.local} in
  \~ | \~/*) prefix=$HOME${prefix#\~} ;;
esac

# The stage is beside the binaries, so that each is replaced in one step, even while it runs.
mkdir -p "$prefix/bin"
stage=$(mktemp -d "$prefix/bin/.ockit-install.XXXXXX")
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM

if [ -n "$archive" ]; then
  [ -f "$archive" ] || die "$archive is not a file"
  tar -xzof - -C "$stage" --strip-components 1 <"$archive" || die "$archive is not a .tar.gz archive"
else
  need go "install Go 1.26 or later, or use --archive"
  source=$(dirname "$0")
  if [ -n "$url" ]; then
    need git "it is needed for --git"
    source=$stage/source
    git clone --quiet ${ref:+--branch "$ref"} -- "$url" "$source"
  fi
  [ -f "$source/scripts/build" ] || die "$source is not a checkout of ockit; use --git or --archive"
  sh "$source/scripts/build" "$stage/bin"
fi

set -- "$stage"/bin/oc-*
[ -f "$1" ] || die "$archive holds no ockit binaries"
"$1" --version >/dev/null 2>&1 || die "these binaries do not run on $(uname -sm)"
for binary; do
  mv -f "$binary" "$prefix/bin/"
  echo "installed $prefix/bin/${binary##*/}"
done
case :$PATH: in
  *:"$prefix/bin":*) ;;
  *) echo "install.sh: hint: add $prefix/bin to your PATH" >&2 ;;
esac
