#!/bin/sh
# Checks on a nats-server's data folder, for the compose file and the chart. Needs only BusyBox.
#
#   checks.sh layout FOLDER SERVERS   fails if the folder was written by the other kind of server
#   checks.sh writes FOLDER PORT      fails if the server needs a restart to store again
set -eu
FREE_KIB_MIN=65536

# A cluster does not take over a single server's streams, nor the reverse: they start out empty.
layout() {
  [ -d "$1/jetstream/COLLECTIVE/streams" ] || return 0
  was="a single server" is="a single server"
  if [ -d "$1/jetstream/\$SYS/_js_/_meta_" ]; then was="a cluster"; fi
  if [ "$2" -gt 1 ]; then is="a cluster"; fi
  [ "$was" != "$is" ] || return 0
  echo "$1 holds the data of $was, which $is would not keep. Change nats.replicas back," \
    "take a backup, and restore it into a new release." >&2
  return 1
}

# After a failed write, a stream stores nothing until the server restarts. That helps only once the
# disk has room. wget would not show the body of the 503 that says so.
writes() {
  health=$(printf 'GET /healthz HTTP/1.0\r\n\r\n' | busybox nc -w 4 127.0.0.1 "$2") || return 0
  case $health in
  *"write error"*) [ "$(df -Pk "$1" | awk 'END { print $4 }')" -lt $FREE_KIB_MIN ] ;;
  esac
}

"$@"
