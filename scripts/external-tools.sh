#!/bin/sh
# Installs the programs that tests/external/ runs, on Debian. Starts no service.
# Needs root (or sudo) for Debian's packages, and micromamba for the rest, which go in .tools/.
set -eu

DEBIAN_PACKAGES="prometheus prometheus-alertmanager prometheus-node-exporter mosquitto
  mosquitto-clients chromium fonts-inter buildah debootstrap busybox"
CONDA_PACKAGES="docker-compose kubernetes-helm kubernetes-server etcd"
TOOLS="$(cd "$(dirname "$0")/.." && pwd)/.tools"

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
  # Debian starts a daemon on installing it, unless policy-rc.d answers 101.
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin $policy
    trap 'as_root rm $policy' EXIT
  fi
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends $DEBIAN_PACKAGES
}

dpkg -s $DEBIAN_PACKAGES >/dev/null 2>&1 || install_debian_packages
[ -x "$TOOLS/bin/etcd" ] || micromamba create -q -y -p "$TOOLS" -c conda-forge $CONDA_PACKAGES
