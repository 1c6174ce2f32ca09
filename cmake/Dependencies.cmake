# Finds third-party libraries and wraps LLVM and Clang as `anymetal_llvm` and `anymetal_clang`.
find_package(Threads REQUIRED)
find_package(LLVM 22.1 QUIET CONFIG HINTS ${llvm_prefixes})
find_path(clang_headers_folder clang/Basic/Version.h PATHS ${LLVM_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
# Linked, not header-only, which would double the time to compile most files.
find_package(fmt QUIET)
find_package(nlohmann_json QUIET)
find_package(CLI11 QUIET)
# Only its headers, so that the command needs no library for it.
find_path(ANYMETAL_TOML toml++/toml.h)
# For the source that Apple's tools embed in a library.
find_package(BZip2 QUIET)
find_package(PNG QUIET)

set(missing "")
if(NOT LLVM_FOUND OR NOT clang_headers_folder)
  list(APPEND missing "LLVM 22 with Clang's libraries")
endif()
if(NOT ANYMETAL_TOML)
  list(APPEND missing toml++)
endif()
foreach(package fmt nlohmann_json CLI11 BZip2 PNG)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "anymetal did not find: ${missing}.\n"
    "scripts/demo, in a checkout, installs all that it needs from apt, Homebrew or conda-forge. "
    "To use a copy elsewhere, such as the .toolchain folder that the script makes from conda-forge, "
    "name its folder in the environment variable CMAKE_PREFIX_PATH.")
endif()

add_library(anymetal_llvm INTERFACE)
target_include_directories(anymetal_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
add_library(anymetal_clang INTERFACE)

if(ANYMETAL_STATIC_LLVM)
  llvm_map_components_to_libnames(llvm_libraries
    core bitreader bitwriter irreader linker passes coroutines orcjit native NVPTX
    coverage frontenddriver frontendhlsl frontendopenmp lto option plugins windowsdriver extensions)
  # LLVM names the shared zstd, which is not among the libraries that a wheel may count on.
  if(TARGET zstd::libzstd_static)
    list(PREPEND llvm_libraries zstd::libzstd_static)
  endif()
  set(clang_names
    CodeGen Frontend Driver Options Parse Serialization Sema APINotes AnalysisLifetimeSafety
    Analysis ASTMatchers Edit AST Lex Support Basic)
  list(TRANSFORM clang_names REPLACE ".+" "${LLVM_LIBRARY_DIR}/libclang\\0.a"
       OUTPUT_VARIABLE clang_libraries)
else()
  set(llvm_libraries LLVM)
  find_library(clang_libraries clang-cpp HINTS ${LLVM_LIBRARY_DIR} NO_CACHE REQUIRED)
endif()
target_link_libraries(anymetal_llvm INTERFACE ${llvm_libraries})
target_link_libraries(anymetal_clang INTERFACE ${clang_libraries} anymetal_llvm BZip2::BZip2)
