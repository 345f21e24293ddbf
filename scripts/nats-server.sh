#!/bin/sh
# Puts a nats-server at the path given: the one installed, or else the package manager's.
# With a Debian release as second argument (such as `trixie`), fetches that release's build.
# Needs no root on Debian or Ubuntu, and starts no service.
set -eu

target=$1
release=${2:-}
mkdir -p "$(dirname "$target")"

from_apt() {
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  mkdir -p "$work/lists/partial" "$work/cache"
  set -- -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" \
    -o "APT::Sandbox::User=$(id -un)"
  if [ -n "$release" ]; then
    apt-get "$@" update
    mirror=$(apt-get "$@" indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    echo "deb $mirror $release main" >"$work/sources.list"
    set -- "$@" -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/cache"
  fi
  apt-get "$@" update
  (cd "$work" && apt-get "$@" download nats-server && dpkg -x nats-server_*.deb unpacked)
  cp "$work/unpacked/usr/sbin/nats-server" "$target"
}

if [ -z "$release" ] && installed=$(PATH="$PATH:/usr/sbin" command -v nats-server); then
  ln -sf "$installed" "$target"
elif command -v apt-get >/dev/null; then
  from_apt
elif command -v brew >/dev/null; then
  brew install nats-server
  ln -sf "$(command -v nats-server)" "$target"
else
  echo "Install nats-server (2.9.10 or later) with your package manager, and run make again." >&2
  exit 1
fi
