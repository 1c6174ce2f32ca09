# Sourced after setup.sh by build-wheel and check-wheel: what they take from conda-forge.
manylinux=build/manylinux
platform=manylinux_2_28_x86_64

# conda_once NAME ARGUMENT...: makes $manylinux/NAME, unless it was made with these arguments.
conda_once() {
  local folder=$manylinux/$1
  [ -f "$folder/made-with" ] && [ "$(< "$folder/made-with")" = "${*:2}" ] && return
  rm -rf "$folder"
  conda_create "$folder" "${@:2}"
  echo "${*:2}" > "$folder/made-with"
}

# The C and C++ libraries of Red Hat 8, the oldest system that the wheels are for.
install_old_system() {
  conda_once system --no-deps sysroot_linux-64=2.28 kernel-headers_linux-64=4.18 \
    libstdcxx-ng=8.5 libgcc-ng=8.5
}

# install_conda_python VERSION: sets $python to it.
install_conda_python() {
  conda_once "python$1" "python=$1" pip
  python=$PWD/$manylinux/python$1/bin/python
}
