# `anymetal::objc`: the Objective-C runtime, and Apple's frameworks for it over `metal-cpp`.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# For NSInvocation. Where it can be, it is linked in, so that a wheel needs nothing more.
find_path(ANYMETAL_FFI_HEADERS ffi.h REQUIRED)
find_library(ANYMETAL_FFI NAMES ffi_pic ffi REQUIRED)

set(headers ${PROJECT_BINARY_DIR}/include-apple)
set(cpp_headers ${CMAKE_CURRENT_SOURCE_DIR}/../metal-cpp/include ${PROJECT_BINARY_DIR}/metal-cpp/include)
set(frameworks Foundation Metal QuartzCore AppKit MetalKit MetalPerformanceShaders
  MetalPerformanceShadersGraph)
list(TRANSFORM frameworks REPLACE ".+" ${CMAKE_CURRENT_BINARY_DIR}/\\0.cpp OUTPUT_VARIABLE thunks)
list(TRANSFORM frameworks REPLACE ".+" ${headers}/\\0/\\0.h OUTPUT_VARIABLE umbrellas)
list(TRANSFORM cpp_headers APPEND /*.hpp OUTPUT_VARIABLE cpp_patterns)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS table/*.api generator/*.py ${cpp_patterns})
add_custom_command(OUTPUT ${thunks} ${umbrellas}
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generator
          ${CMAKE_CURRENT_SOURCE_DIR}/table ${headers} ${CMAKE_CURRENT_BINARY_DIR} ${cpp_headers}
  DEPENDS ${inputs}
  COMMENT "Generating Objective-C's headers and selectors"
  VERBATIM)
# More optimising would only make them slow to compile.
set_source_files_properties(${thunks} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
# More names of headers that programs include. Each leads to its folder's whole set.
foreach(name CoreFoundation/CFBase CoreFoundation/CFDate Foundation/FoundationErrors
        Foundation/NSAutoreleasePool Foundation/NSMethodSignature Foundation/NSObject
        Foundation/NSProxy Foundation/NSZone Metal/MTLAllocation Metal/MTLCaptureScope
        Metal/MTLFunctionHandle Metal/MTLIndirectCommandEncoder Metal/MTLLinkedFunctions
        Metal/MTLParallelRenderCommandEncoder Metal/MTLPipeline Metal/MTLPixelFormat
        QuartzCore/CALayer AppKit/NSView dispatch/data dispatch/group dispatch/once dispatch/queue
        dispatch/semaphore dispatch/time)
  get_filename_component(folder ${name} DIRECTORY)
  file(CONFIGURE OUTPUT ${headers}/${name}.h CONTENT "#include <${folder}/${folder}.h>\n")
endforeach()
foreach(name MPSCore/MPSCore MPSMatrix/MPSMatrix MPSNDArray/MPSNDArray)
  file(CONFIGURE OUTPUT ${headers}/${name}.h
    CONTENT "#include <MetalPerformanceShaders/MetalPerformanceShaders.h>\n")
endforeach()
set(installed_headers ${CMAKE_INSTALL_INCLUDEDIR}/apple)
install(DIRECTORY include/ ${headers}/ DESTINATION ${installed_headers})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# The compiler service takes the flags of `metal`.
add_library(anymetal_objc_objects OBJECT ${sources} ${thunks} ../tools/invocation.cpp)
target_include_directories(anymetal_objc_objects PRIVATE . include ${cpp_headers})
target_include_directories(anymetal_objc_objects SYSTEM PRIVATE ${ANYMETAL_FFI_HEADERS})
target_link_libraries(anymetal_objc_objects PRIVATE anymetal_internal)
target_compile_options(anymetal_objc_objects PRIVATE -fno-delete-null-pointer-checks
  $<$<CXX_COMPILER_ID:GNU>:-Wno-cast-function-type> $<$<CXX_COMPILER_ID:Clang>:-Wno-cast-function-type-mismatch>)
target_precompile_headers(anymetal_objc_objects PRIVATE
  <algorithm> <atomic> <chrono> <condition_variable> <deque> <functional> <map> <memory> <mutex>
  <span> <thread> <unordered_map> <variant> <fmt/format.h>)

add_library(objc SHARED $<TARGET_OBJECTS:anymetal_objc_objects>)
add_library(anymetal::objc ALIAS objc)
set_target_properties(objc PROPERTIES OUTPUT_NAME anymetal-objc INSTALL_RPATH $ORIGIN)
target_link_libraries(objc PUBLIC metal-cpp PRIVATE anymetal fmt::fmt ${ANYMETAL_FFI})
# Its classes are referred to for good, and its own sends need not go through the PLT.
target_link_options(objc PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions
  LINKER:--exclude-libs,ALL)
target_include_directories(objc PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${headers}>
  $<INSTALL_INTERFACE:${installed_headers}>)
target_compile_options(objc INTERFACE
  $<$<COMPILE_LANGUAGE:OBJC,OBJCXX>:-fobjc-runtime=macosx-10.15 -fblocks>)
install(TARGETS objc EXPORT anymetal)
