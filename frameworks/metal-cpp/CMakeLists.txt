# `anymetal::metal-cpp`: the classes of Metal, Foundation and Metal Performance Shaders, and a few
# of AppKit, MetalKit and QuartzCore.

# Programs may include any of metal-cpp's headers by name; each of ours leads to the whole set.
set(headers ${PROJECT_BINARY_DIR}/metal-cpp/include)
foreach(name Array AutoreleasePool Bundle Data Date Dictionary Enumerator Error Lock Number Object
        ProcessInfo Range Set SharedPtr String Types URL)
  file(CONFIGURE OUTPUT ${headers}/Foundation/NS${name}.hpp
    CONTENT "#include \"Foundation/Foundation.hpp\"\n")
endforeach()
foreach(name Argument ArgumentEncoder BinaryArchive BlitCommandEncoder BlitPass Buffer CaptureManager
        CaptureScope CommandBuffer CommandEncoder CommandQueue ComputeCommandEncoder ComputePass
        ComputePipeline Counters Device Event Fence FunctionConstantValues FunctionDescriptor
        FunctionHandle FunctionLog Heap IOCommandBuffer IOCommandQueue IndirectCommandBuffer
        IndirectCommandEncoder Library LinkedFunctions LogState Pipeline ResidencySet Resource Types
        VisibleFunctionTable DepthStencil Drawable ParallelRenderCommandEncoder PixelFormat
        RenderCommandEncoder RenderPass RenderPipeline Sampler Texture VertexDescriptor)
  file(CONFIGURE OUTPUT ${headers}/Metal/MTL${name}.hpp CONTENT "#include \"Metal/Metal.hpp\"\n")
endforeach()
foreach(name QuartzCore/CAMetalDrawable QuartzCore/CAMetalLayer MetalKit/MTKView AppKit/NSApplication
        AppKit/NSMenu AppKit/NSMenuItem AppKit/NSRunningApplication AppKit/NSView AppKit/NSWindow)
  get_filename_component(folder ${name} DIRECTORY)
  file(CONFIGURE OUTPUT ${headers}/${name}.hpp CONTENT "#include \"${folder}/${folder}.hpp\"\n")
endforeach()

# MTL::PixelFormat names the runtime's formats, and those that are refused.
set(pixel_formats "")
foreach(table ${PROJECT_SOURCE_DIR}/include/anymetal/pixel_formats.def
        ${CMAKE_CURRENT_SOURCE_DIR}/src/metal/textures/refused_formats.def)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(STRINGS ${table} rows REGEX "^ANYMETAL_")
  list(TRANSFORM rows REPLACE "^[A-Z_]+\\(([A-Za-z0-9_]+), ([a-z][A-Za-z0-9_]*, )?([0-9]+).*"
    "  PixelFormat\\1 = \\3,\n")
  string(APPEND pixel_formats ${rows})
endforeach()
configure_file(pixel_format.hpp.in ${headers}/Metal/detail/pixel_format.hpp @ONLY)

set(installed_headers ${CMAKE_INSTALL_INCLUDEDIR}/metal-cpp)
install(DIRECTORY include/ ${headers}/ DESTINATION ${installed_headers})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(anymetal_metal_cpp_objects OBJECT ${sources})
target_include_directories(anymetal_metal_cpp_objects PUBLIC include ${headers} PRIVATE src)
target_link_libraries(anymetal_metal_cpp_objects PRIVATE anymetal_internal anymetal_png)
# Programs call methods on null, as Objective-C lets them.
target_compile_options(anymetal_metal_cpp_objects PRIVATE -fno-delete-null-pointer-checks)
target_precompile_headers(anymetal_metal_cpp_objects PRIVATE
  <atomic> <filesystem> <functional> <map> <memory> <mutex> <span> <variant> <fmt/format.h>)

add_library(metal-cpp SHARED $<TARGET_OBJECTS:anymetal_metal_cpp_objects>)
add_library(anymetal::metal-cpp ALIAS metal-cpp)
set_target_properties(metal-cpp PROPERTIES OUTPUT_NAME anymetal-metal-cpp INSTALL_RPATH $ORIGIN)
target_link_libraries(metal-cpp PRIVATE anymetal_png anymetal fmt::fmt)
target_compile_features(metal-cpp PUBLIC cxx_std_17)
target_include_directories(metal-cpp PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${headers}>
  $<INSTALL_INTERFACE:${installed_headers}>)
install(TARGETS metal-cpp EXPORT anymetal)
