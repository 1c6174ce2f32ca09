cmake_minimum_required(VERSION 3.25)
project(anymetal VERSION 0.1.0 LANGUAGES C CXX)

option(ANYMETAL_STATIC_LLVM "Link LLVM and Clang statically, with their symbols hidden" OFF)
option(ANYMETAL_PYTHON "Build the Python binding" ON)
option(ANYMETAL_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ANYMETAL_WERROR "Treat warnings as errors" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)

add_subdirectory(src)
if(ANYMETAL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
