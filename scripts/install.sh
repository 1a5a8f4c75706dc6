# shellcheck shell=bash
# Functions that install missing dependencies. Source this file from the project root.

die() {
  printf 'dev: %s\n' "$@" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null; }

run_as_root() {
  if ((EUID == 0)); then
    "$@"
  elif has_command sudo; then
    sudo "$@"
  else
    die "this step requires root, and sudo is not installed. Run it as root, then retry:" "  ${*@Q}"
  fi
}

# install_packages LIST...: installs the Debian packages in each scripts/packages/LIST.txt.
install_packages() {
  local list package required=() missing=()
  for list; do
    while read -r package; do required+=("$package"); done <"scripts/packages/$list.txt"
  done
  has_command apt-get || die "apt-get is not installed. The required Debian 12 packages:" \
    "  ${required[*]}" \
    "Install their equivalents and see docs/operations.md, or use Docker:" \
    "  docker build -t minrisk ."

  for package in "${required[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>&1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}" >&2
  # Ignore a failed update: one source may be unreachable while the others have the packages.
  run_as_root sh -c "apt-get update -qq; DEBIAN_FRONTEND=noninteractive \
apt-get install -qq --no-install-recommends ${missing[*]} >/dev/null"
}

# use_conda_package PACKAGE VERSION REQUIREMENT: installs a conda-forge package under build/tools,
# once, and prepends its bin directory to PATH. REQUIREMENT is its name in messages.
use_conda_package() {
  local prefix=$PWD/build/tools/$1-$2
  if [[ ! -e $prefix/installed ]]; then
    has_command micromamba ||
      die "$3 is required: put it on PATH, or install micromamba to have it fetched from conda-forge."
    echo "Installing $3 from conda-forge" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1=$2"
    touch "$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}

# use_conda_tool COMMAND VERSION [PACKAGE]: installs COMMAND unless it is already on PATH.
use_conda_tool() {
  has_command "$1" || use_conda_package "${3:-$1}" "$2" "$1 $2"
}

use_buf() { use_conda_tool buf 1.66.0; }

# has_version MIN_VERSION COMMAND...: succeeds if the first version COMMAND prints is >=
# MIN_VERSION.
has_version() {
  [[ $("${@:2}" 2>/dev/null) =~ [0-9]+(\.[0-9]+)* ]] &&
    printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort --version-sort --check=quiet
}

use_conda_cmake() {
  use_conda_package cmake 4.4 "CMake 4.4"
  # CMake searches its own prefix, and would link the c-ares there instead of the system's.
  local packages=${PATH%%:*}/../lib/cmake
  [[ ! -d $packages ]] || rm -r "$packages"
}

# Puts conda-forge's GCC on PATH as cc and c++, configured to build against the system's libraries.
use_conda_gcc() {
  use_conda_package gxx_impl_linux-64 16 "GCC 16"
  local bin=${PATH%%:*} name
  [[ ! -x $bin/c++ ]] || return 0
  # Its specs would write this directory into the RPATH of every program, installed ones too.
  sed --in-place 's/%{!static:-rpath [^}]*}//' "$bin"/../lib/gcc/*/*/specs
  for name in cc c++; do
    # shellcheck disable=SC2016  # The wrapper script expands $0 and $@.
    printf '#!/bin/sh\nexec "${0%%/*}"/x86_64-conda-linux-gnu-%s --sysroot=/ "$@"\n' "$name" |
      install /dev/stdin "$bin/$name"
  done
}

# Installs the C++ libraries, and puts GCC 16 and CMake 4.4 on PATH unless they are already on it.
use_toolchain() {
  has_version 4.4 cmake --version || use_conda_cmake
  has_version 16 c++ -dumpversion || use_conda_gcc
  install_packages build
}

# Installs GCC and CMake in build/tools regardless of PATH, for tests that copy them to a chroot.
install_portable_toolchain() {
  has_command micromamba || die "micromamba is required to fetch GCC and CMake from conda-forge."
  (use_conda_cmake && use_conda_gcc)
}

# Prints the directory of GCC 16's standard library for clang, which defaults to the system GCC's.
get_gcc_install_directory() { dirname "$(c++ -print-libgcc-file-name)"; }

use_test_venv() { use_venv test tests/requirements.txt; }

# use_venv NAME REQUIREMENTS [PYTHON_VERSION]: prepends a virtual environment with REQUIREMENTS
# installed to PATH. PYTHON_VERSION defaults to the version in .python-version.
use_venv() {
  local venv=$PWD/build/venv-$1 version=${3:-$(<.python-version)}
  local stamp=$venv/requirements-$version.txt
  if ! cmp --silent "$2" "$stamp"; then
    (
      has_version "$version" "python$version" --version ||
        use_conda_package python "$version" "Python $version"
      "python$version" -m venv --clear "$venv"
    )
    "$venv/bin/pip" install --quiet --no-compile --requirement "$2" ||
      die "pip could not install $2."
    cp "$2" "$stamp"
  fi
  # Compiling bytecode on import is much faster than having pip compile every module.
  unset PYTHONDONTWRITEBYTECODE
  PATH=$venv/bin:$PATH
}
