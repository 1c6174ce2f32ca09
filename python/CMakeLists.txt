find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

set(package ${PROJECT_BINARY_DIR}/python/anymetal)
file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(anymetal_python NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(anymetal_python PRIVATE anymetal::anymetal fmt::fmt)
target_include_directories(anymetal_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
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
