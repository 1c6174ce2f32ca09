# Finds third-party libraries and wraps LLVM and Clang as `anymetal_llvm` and `anymetal_clang`.
find_package(Threads REQUIRED)
# Linked, not header-only, which would double the time to compile most files.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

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
target_link_libraries(anymetal_clang INTERFACE ${clang_libraries} anymetal_llvm)
