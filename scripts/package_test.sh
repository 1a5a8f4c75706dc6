#!/usr/bin/env bash
# Installs the Debian packages in a minimal chroot, and trains and decides there. Requires root.
set -euo pipefail

readonly PACKAGES=$PWD/build/release/packages PUBLIC_TABLE=../shared/data/hmeq.csv
# shellcheck disable=SC2016  # mmdebstrap passes the chroot path to each hook as $1.
hooks=(
  'mkdir -p "$1/shared/data"'
  "copy-in $PWD/scripts $PWD/examples $(echo "$PACKAGES"/*.deb) /srv"
)
[[ ! -f $PUBLIC_TABLE ]] || hooks+=("upload $(realpath $PUBLIC_TABLE) /shared/data/hmeq.csv")
# Test the binaries before installing other packages, which could mask a missing dependency.
# shellcheck disable=SC2016
hooks+=(
  'chroot "$1" sh -ec "cd /srv
    apt-get install --yes --quiet=2 --no-install-recommends ./minrisk_*.deb >/dev/null
    setpriv --reuid=nobody scripts/installed_test.sh"'
  "copy-in $(echo "$PWD"/build/tools/{cmake,gxx}*) /opt"
  'chroot "$1" sh -ec "cd /srv
    apt-get install --yes --quiet=2 --no-install-recommends ./libminrisk-dev_*.deb \
      make systemd >/dev/null
    systemd-analyze verify --recursive-errors=no minrisk.service
    PATH=\$(printf %s: /opt/*/bin)\$PATH
    cmake -S examples/cpp -B build -DCMAKE_BUILD_RPATH=/usr/lib/minrisk
    cmake --build build
    setpriv --reuid=nobody scripts/installed_test.sh build"'
)
mmdebstrap --variant=minbase --format=null "${hooks[@]/#/--customize-hook=}" bookworm
