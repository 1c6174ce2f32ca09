# The command uses the public API alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(anymetal_cli ${sources})
set_target_properties(anymetal_cli PROPERTIES OUTPUT_NAME anymetal)
target_link_libraries(anymetal_cli PRIVATE anymetal::anymetal anymetal_internal anymetal_png CLI11::CLI11)
add_dependencies(anymetal_cli anymetal_read_air)
target_precompile_headers(anymetal_cli PRIVATE
  <CLI/CLI.hpp> <filesystem> <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp> <span> <variant>)
# Its time is the library's, and CLI11 is slow to optimise.
target_compile_options(anymetal_cli PRIVATE -O0)
# But these read every file of a project, and need no CLI11.
file(GLOB readers CONFIGURE_DEPENDS project/*.cpp)
set_source_files_properties(${readers} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(anymetal_cli SYSTEM PRIVATE ${ANYMETAL_TOML})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
target_compile_definitions(anymetal_cli PRIVATE ANYMETAL_LIB_TO_INCLUDE="${lib_to_include}")
