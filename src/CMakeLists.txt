# A folder includes only the folders listed above it.
anymetal_component(support)
anymetal_embed(anymetal_support stdlib_files ${PROJECT_SOURCE_DIR}/stdlib *)
target_link_libraries(anymetal_support PRIVATE anymetal_llvm)
set_property(SOURCE support/build_id.cpp
  PROPERTY COMPILE_DEFINITIONS ANYMETAL_VERSION="${PROJECT_VERSION}")
anymetal_component(ir USES llvm)
anymetal_component(frontend USES clang EXCEPT msl/precompile air/reader)
add_subdirectory(frontend/msl/precompile)
anymetal_component(backend EXCEPT host cpu cuda sanitize apple)
anymetal_component(backend/host USES llvm)
anymetal_component(backend/cpu USES llvm)
anymetal_component(backend/cuda USES llvm)
anymetal_component(backend/sanitize USES llvm)
anymetal_component(render)
anymetal_embed(anymetal_render render_files ${CMAKE_CURRENT_SOURCE_DIR}/render/msl *)
anymetal_component(runtime)
anymetal_embed(anymetal_runtime texture_files ${CMAKE_CURRENT_SOURCE_DIR}/runtime/textures *.metal)
anymetal_component(tile)
anymetal_component(kernels)
anymetal_embed(anymetal_kernels kernels_files ${CMAKE_CURRENT_SOURCE_DIR}/kernels *.metal)
anymetal_component(array)
anymetal_embed(anymetal_array array_files ${CMAKE_CURRENT_SOURCE_DIR}/array/msl *.metal)
anymetal_component(stark)
anymetal_embed(anymetal_stark stark_files ${CMAKE_CURRENT_SOURCE_DIR}/stark *.metal)
anymetal_component(nn)
anymetal_embed(anymetal_nn nn_files ${CMAKE_CURRENT_SOURCE_DIR}/nn *.metal)

get_property(objects GLOBAL PROPERTY anymetal_objects)

# The same objects with their internal symbols in reach, for the tests.
add_library(anymetal_objects INTERFACE)
target_sources(anymetal_objects INTERFACE ${objects})
target_link_libraries(anymetal_objects INTERFACE anymetal_internal anymetal_clang)

add_library(anymetal SHARED)
add_library(anymetal::anymetal ALIAS anymetal)
add_subdirectory(frontend/air/reader)
target_link_libraries(anymetal PRIVATE anymetal_objects)
target_compile_features(anymetal PUBLIC cxx_std_20)
target_include_directories(anymetal PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(NOT APPLE)
  # PyTorch, Triton and PoCL bring their own LLVM into the same process.
  target_link_options(anymetal_objects INTERFACE LINKER:--exclude-libs,ALL)
  target_link_options(anymetal PRIVATE LINKER:--gc-sections LINKER:--as-needed)
  # The disk cache and archives tell builds apart by it.
  target_link_options(anymetal_objects INTERFACE LINKER:--build-id=sha1)
endif()
