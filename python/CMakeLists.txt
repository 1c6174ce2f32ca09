find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

set(package ${PROJECT_BINARY_DIR}/python/anymetal)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS binding/*.cpp)
# STABLE_ABI takes effect in a wheel for Python 3.12 or later.
nanobind_add_module(anymetal_python STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(anymetal_python PRIVATE anymetal::anymetal fmt::fmt)
target_include_directories(anymetal_python PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(anymetal_python anymetal_read_air)
target_precompile_headers(anymetal_python PRIVATE
  <nanobind/nanobind.h> <nanobind/stl/filesystem.h> <nanobind/stl/optional.h>
  <nanobind/stl/string.h> <nanobind/stl/string_view.h> <nanobind/stl/vector.h> <fmt/format.h>
  <functional> <map> <mutex> <span> <variant>)
set_target_properties(anymetal_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# With links to the sources, build/python is importable and an edit needs no rebuild.
file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/anymetal CONFIGURE_DEPENDS
  anymetal/*.py anymetal/*.pyi anymetal/*.typed anymetal/*.metal)
foreach(name IN LISTS files)
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(RELATIVE_PATH original ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/anymetal/${name})
  file(CREATE_LINK ${original} ${package}/${name} SYMBOLIC)
endforeach()
