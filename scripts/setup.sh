#!/usr/bin/env bash
# Installs what is missing and configures build/. Quick when nothing is.
#
#   scripts/setup.sh build   what building needs
#   scripts/setup.sh test    that, and what tests, linters and benchmarks need
set -euo pipefail
cd "$(dirname "$0")/.."

lists=scripts/requirements
venv=$PWD/build/venv

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

explain_manual_setup() {
  cat >&2 <<MESSAGE
error: $1
Install LLVM and MLIR 22 with their headers and tools (FileCheck among them),
clang, clang-format, clang-tidy and lld 22, g++, CMake, Ninja, ccache, and
Python 3.11 or later with venv. On Debian these are:
  $(debian_packages | xargs)
Elsewhere, conda-forge has them:
  micromamba create -n nvfp4 -c conda-forge mlir=22 llvmdev=22 clangxx=22 \\
    clang-tools=22 lld=22 gxx cmake ninja ccache python
Then run this again with NVFP4_SKIP_APT=1. CMAKE_ARGS is passed to CMake, as in
  CMAKE_ARGS="-DCMAKE_PREFIX_PATH=\$CONDA_PREFIX -DCMAKE_CXX_COMPILER=clang++"
MESSAGE
  exit 1
}

debian_packages() { grep -v '^#' $lists/debian.txt; }

install_system_packages() {
  [[ -z ${NVFP4_SKIP_APT:-} ]] || return 0
  command -v apt-get >/dev/null || explain_manual_setup "this system has no apt"

  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
  for package in $(debian_packages); do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      explain_manual_setup "installing ${missing[*]} needs root or sudo"
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}"
  "${apt[@]}" update -qq &&
    "${apt[@]}" install -y -qq --no-install-recommends "${missing[@]}" ||
    explain_manual_setup "apt could not install ${missing[*]}"
}

# install_python_packages LIST [PIP OPTION...]
install_python_packages() {
  local list=$lists/$1.txt installed=$venv/installed-$1.txt
  ! cmp -s "$list" "$installed" || return 0
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  echo "Installing the Python packages in $list"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
    --no-compile --requirement "$list" "${@:2}"
  cp "$list" "$installed"
}

# Whether a directory holds a whole toolkit that is new enough.
is_toolkit() {
  [[ -f $1/include/cuda.h && -f $1/nvvm/libdevice/libdevice.10.bc ]] &&
    [[ $("$1/bin/ptxas" --help 2>&1) == *sm_103a* ]]
}

find_or_install_toolkit() {
  for cuda_root in "${CUDA_ROOT:-}" "${CUDA_HOME:-}" "${CUDA_PATH:-}" \
    /usr/local/cuda; do
    ! is_toolkit "$cuda_root" || return 0
  done
  install_python_packages cuda
  cuda_root=$(echo "$venv"/lib/python3*/site-packages/nvidia/cu13)
  is_toolkit "$cuda_root" || fail "$cuda_root is incomplete; remove $venv"
  # nvcc looks for its libraries where a toolkit has them.
  ln -sfn lib "$cuda_root/lib64"
}

configure() {
  local settings="$cuda_root ${CMAKE_ARGS:-}"
  [[ -f build/build.ninja && $(cat build/settings.txt 2>&1) == "$settings" ]] &&
    return 0
  # shellcheck disable=SC2086  # CMAKE_ARGS holds several arguments.
  cmake --preset default "-DNVFP4_CUDA_ROOT=$cuda_root" ${CMAKE_ARGS:-}
  echo "$settings" >build/settings.txt
}

[[ ${1:-} == build || ${1:-} == test ]] || fail "usage: $0 build|test"
install_system_packages
if [[ $1 == test ]]; then
  install_python_packages tools
  install_python_packages headers --no-deps
fi
find_or_install_toolkit
configure
