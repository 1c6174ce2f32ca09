# ANYMETAL_SANITIZER instruments the code that manages threads and memory, and narrows
# `anymetal_tests` to the tests of that code. The compilers stay as they are, so a second build
# takes them from ccache. Build that target only: the shared library would lack the sanitizer's own.
anymetal_pch(sanitized ${std_headers} <random> <gmock/gmock.h> <gtest/gtest.h>)
foreach(target pch_sanitized support backend backend_host runtime test_objects)
  target_compile_options(anymetal_${target} PRIVATE -fsanitize=${ANYMETAL_SANITIZER} -O0)
  if(NOT target STREQUAL pch_sanitized)
    anymetal_use_pch(anymetal_${target} sanitized)
  endif()
endforeach()
foreach(program tests precompile)
  target_link_options(anymetal_${program} PRIVATE -fsanitize=${ANYMETAL_SANITIZER})
endforeach()

get_target_property(sources anymetal_test_objects SOURCES)
list(FILTER sources INCLUDE REGEX "/tests/(runtime/|support/disk_cache)")
set_property(TARGET anymetal_test_objects PROPERTY SOURCES ${sources})
