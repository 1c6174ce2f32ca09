# Runs before project(). Unless the user names a compiler, as under a plain `pip install`, takes the
# Clang that comes with LLVM 22: it is the one that anymetal is tested with.
set(llvm_prefixes ${CMAKE_PREFIX_PATH})
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST from_environment)
# The last four are where scripts/setup.sh puts it.
list(APPEND llvm_prefixes ${from_environment} /usr/lib/llvm-22 /opt/homebrew/opt/llvm@22
  /usr/local/opt/llvm@22 ${CMAKE_CURRENT_SOURCE_DIR}/.toolchain)

foreach(prefix IN LISTS llvm_prefixes)
  if(EXISTS ${prefix}/bin/clang-22 AND EXISTS ${prefix}/bin/clang++)
    list(APPEND CMAKE_PREFIX_PATH ${prefix})
    if(NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND "$ENV{CXX}" STREQUAL "")
      set(CMAKE_C_COMPILER ${prefix}/bin/clang)
      set(CMAKE_CXX_COMPILER ${prefix}/bin/clang++)
    endif()
    break()
  endif()
endforeach()
