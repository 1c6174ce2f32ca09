# ANYMETAL_SANITIZER instruments the code that manages threads and memory, and narrows
# `anymetal_tests` to the tests of that code. The compilers stay as they are, so a second build
# takes them from ccache. Build that target only: the shared library would lack the sanitizer's own.
foreach(target support backend backend_host runtime test_objects)
  target_compile_options(anymetal_${target} PRIVATE
    -fsanitize=${ANYMETAL_SANITIZER} -O1 -fno-omit-frame-pointer -gline-tables-only)
  set_property(TARGET anymetal_${target} PROPERTY DISABLE_PRECOMPILE_HEADERS ON)
endforeach()
target_link_options(anymetal_tests PRIVATE -fsanitize=${ANYMETAL_SANITIZER})

get_target_property(sources anymetal_test_objects SOURCES)
list(FILTER sources INCLUDE REGEX "/tests/(runtime/|support/disk_cache)")
set_property(TARGET anymetal_test_objects PROPERTY SOURCES ${sources})
