#!/usr/bin/env bash
# Builds and tests against the newest libraries and compiler on conda-forge, which are unpinned on
# purpose. Delete build/conda-newest to fetch them again.
set -euo pipefail
source scripts/install.sh

readonly PREFIX=$PWD/build/conda-newest BUILD=$PWD/build/newest
readonly PACKAGES=(cli11 cmake eigen fast_float gmock gtest gxx_linux-64 libboost-devel libgrpc
  libhwy libpq libutf8proc pkg-config prometheus-cpp rapidcheck simdjson spdlog sqlitecpp tbb-devel
  zlib)

has_command micromamba || die "micromamba is required to fetch packages from conda-forge."
[[ -d $PREFIX ]] ||
  micromamba create --quiet --yes --prefix "$PREFIX" --channel conda-forge "${PACKAGES[@]}"
micromamba list --prefix "$PREFIX" '^(libgrpc|libprotobuf|libabseil|eigen|libhwy|gxx_linux-64)$'

micromamba run --prefix "$PREFIX" cmake --preset release -B "$BUILD" --log-level=WARNING \
  -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_CXX_FLAGS_RELEASE='-O1 -DNDEBUG'
"$PREFIX/bin/cmake" --build "$BUILD" -- -k 0
"$PREFIX/bin/ctest" --test-dir "$BUILD" --parallel "$(nproc)" --output-on-failure --no-tests=error
# test_installed.py would mix these libraries with the system's compiler.
MINRISK_BIN=$BUILD/bin pytest --ignore tests/e2e/test_installed.py
