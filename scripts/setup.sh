# Sourced by the other scripts. Installs what is missing, says so first, and builds into build/.
#
# The toolchain is LLVM 22: Debian's where apt has it, else Homebrew's on a Mac, else conda-forge's
# in .toolchain/. Python packages go into .venv/, or the environment that $ANYMETAL_VENV names.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '\033[1m==> %s\033[0m\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Installs the Debian packages that are missing. Fails if apt does not have LLVM 22.
from_apt() {
  has apt-get || return 1
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} = 0 ] && return
  say "Looking for these with apt, and installing them if it has LLVM 22: ${missing[*]}"
  as_root apt-get update -qq || return 1
  apt-cache show llvm-22-dev >/dev/null 2>&1 || return 1
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null || exit
}

from_homebrew() {
  local packages=(llvm@22 cmake ninja ccache fmt nlohmann-json cli11 googletest zstd libpng
    tomlplusplus python@3.12)
  say "Installing with Homebrew: ${packages[*]}"
  brew install --quiet "${packages[@]}"
}

# conda_create FOLDER ARGUMENT...
conda_create() {
  local manager
  manager=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "This needs packages from conda-forge: ${*:2}" >&2
    echo "Install micromamba (or conda) and run it again." >&2
    exit 1
  }
  say "Installing from conda-forge into $1/: ${*:2}"
  "$manager" create -q -y -p "$PWD/$1" --override-channels -c conda-forge "${@:2}" >&2
}

from_conda_forge() {
  [ -x .toolchain/bin/clang++ ] && return
  local packages=(clangxx=22 clangdev=22 llvmdev=22 clang-tools=22 lld=22 cmake ninja ccache fmt
    nlohmann_json cli11 gtest gmock zlib zstd bzip2 libffi libpng libxml2-devel tomlplusplus
    python=3.12)
  conda_create .toolchain "${packages[@]}"
}

install_toolchain() {
  if [ "${ANYMETAL_TOOLCHAIN:-}" != conda-forge ] &&
    from_apt clang-22 llvm-22-dev libclang-22-dev libclang-cpp22-dev libpolly-22-dev lld-22 \
      llvm-22-tools clang-format-22 clang-tidy-22 g++ cmake ninja-build ccache libfmt-dev \
      nlohmann-json3-dev libcli11-dev libgtest-dev libgmock-dev zlib1g-dev libzstd-dev libffi-dev \
      libbz2-dev libpng-dev libtomlplusplus-dev python3-dev python3-venv libvulkan1 \
      mesa-vulkan-drivers; then
    prefix=/usr/lib/llvm-22
  elif [ "$(uname)" = Darwin ] && has brew; then
    from_homebrew
    prefix=$(brew --prefix llvm@22)
    PATH=$(brew --prefix python@3.12)/libexec/bin:$PATH
  else
    from_conda_forge
    prefix=$PWD/.toolchain
    PATH=$prefix/libexec/llvm:$PATH # Where llvmdev has FileCheck.
  fi
  export PATH=$prefix/bin:$PATH CC=clang CXX=clang++ CMAKE_PREFIX_PATH=$prefix
}

# The debuggers and the browser that tests drive. Where apt lacks one, those tests are skipped.
install_test_tools() {
  has apt-get && [ "$prefix" = /usr/lib/llvm-22 ] || return 0
  local tools=(gdb lldb-22)
  if grep -qx ID=debian /etc/os-release; then
    tools+=(chromium-headless-shell fonts-dejavu-core)
  fi
  from_apt "${tools[@]}" || say "Without them, their tests are skipped"
}

# Whether Arm is emulated here: on x86-64 with apt's toolchain, where a missing package is an error.
install_arm_emulator() {
  [ "$prefix" = /usr/lib/llvm-22 ] && [ "$(uname -m)" = x86_64 ] || return 1
  from_apt qemu-user libstdc++-12-dev-arm64-cross || exit
}

# install_python [EXTRA...]: the package's requirements and those of these extras in pyproject.toml.
install_python() {
  local venv=${ANYMETAL_VENV:-$PWD/.venv} requirements
  [ -x "$venv/bin/python" ] || python3 -m venv "$venv"
  export PATH=$venv/bin:$PATH
  requirements=$(python scripts/requirements.py "$@")
  say "Python packages in $venv: ${requirements//$'\n'/ }"
  python -m pip install --quiet --no-compile --disable-pip-version-check -r /dev/stdin <<<"$requirements"
}

# build [TARGET...]
build() {
  say "Building in build/"
  cmake -B build -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$(command -v python)" \
    ${ANYMETAL_WERROR:+"-DANYMETAL_WERROR=$ANYMETAL_WERROR"}
  cmake --build build --parallel "$(getconf _NPROCESSORS_ONLN)" ${1:+--target "$@"}
  export PATH=$PWD/build/bin:$PATH PYTHONPATH=$PWD/build/python
}
