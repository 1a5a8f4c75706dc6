#!/usr/bin/env bash
# Builds and installs a clone of this checkout's last commit, and trains and decides with it.
set -euo pipefail

readonly WORKSPACE=$PWD/build/from-git
readonly CLONE=$WORKSPACE/minrisk PREFIX=$WORKSPACE/installed

rm -rf "$WORKSPACE"
git clone --quiet "file://$PWD" "$CLONE"
ln --symbolic "$PWD/../shared" "$WORKSPACE"
cd "$CLONE"
./dev install "$PREFIX"
# The example fetches and builds its own copy of the client and the core.
cmake -S examples/cpp -B build/example -G Ninja --log-level=WARNING -DMINRISK_GIT="file://$CLONE" \
  -DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=NEVER -DCMAKE_BUILD_RPATH="$PREFIX/lib/minrisk"
cmake --build build/example --target decide score_in_process
PATH=$PREFIX/bin:$PATH scripts/installed_test.sh build/example
