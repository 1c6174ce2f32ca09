# A component is a folder under src/: its sources become part of the one shared library.

# What every component compiles against.
add_library(anymetal_internal INTERFACE)
target_include_directories(anymetal_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(anymetal_internal INTERFACE
  fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# Defines `anymetal_pch_<name>`, a precompiled header that targets share through anymetal_use_pch.
function(anymetal_pch name)
  set(source ${PROJECT_BINARY_DIR}/pch/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(anymetal_pch_${name} OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(anymetal_pch_${name} PRIVATE anymetal_internal anymetal_llvm)
  target_precompile_headers(anymetal_pch_${name} PRIVATE ${ARGN})
endfunction()

function(anymetal_use_pch target name)
  target_precompile_headers(${target} REUSE_FROM anymetal_pch_${name})
endfunction()

set(std_headers
  <algorithm> <array> <atomic> <chrono> <condition_variable> <filesystem> <functional> <map>
  <memory> <mutex> <optional> <span> <string> <thread> <unordered_map> <variant> <vector>
  <fmt/format.h>)
set(llvm_headers
  <llvm/Analysis/LoopInfo.h> <llvm/IR/Dominators.h> <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h>
  <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <llvm/IR/PassManager.h> <llvm/IR/PatternMatch.h>
  <llvm/Transforms/Utils/BasicBlockUtils.h> <llvm/Transforms/Utils/Local.h>)
set(clang_headers
  <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/DeclTemplate.h> <clang/AST/ExprCXX.h>
  <clang/Frontend/CompilerInstance.h> <clang/Lex/Preprocessor.h> <clang/Parse/Parser.h>
  <clang/Sema/Sema.h>)
anymetal_pch(std ${std_headers})
anymetal_pch(llvm ${std_headers} ${llvm_headers})
anymetal_pch(clang ${std_headers} ${clang_headers} <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
anymetal_pch(test ${std_headers} <random> <gmock/gmock.h> <gtest/gtest.h>)

# anymetal_component(<folder> [USES llvm|clang] [EXCEPT <subfolder>...])
# Compiles the .cpp files in the folder and its subfolders as `anymetal_<folder>`.
function(anymetal_component folder)
  cmake_parse_arguments(arg "" USES EXCEPT ${ARGN})
  string(MAKE_C_IDENTIFIER anymetal_${folder} target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  foreach(subfolder IN LISTS arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX /${folder}/${subfolder}/)
  endforeach()
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE anymetal_internal)
  if(arg_USES)
    target_link_libraries(${target} PRIVATE anymetal_${arg_USES})
    anymetal_use_pch(${target} ${arg_USES})
  else()
    anymetal_use_pch(${target} std)
  endif()
  set_property(GLOBAL APPEND PROPERTY anymetal_objects $<TARGET_OBJECTS:${target}>)
endfunction()

# anymetal_embed(<target> <function> <folder> <pattern>...)
# Gives the target `std::span<const EmbeddedFile> anymetal::<function>()`; see support/embedded.h.
function(anymetal_embed target function folder)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(source ${PROJECT_BINARY_DIR}/embedded/${function}.cpp)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${files}"
            -DOUTPUT=${source} -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()

# anymetal_library_copy(<target> <folder> <library>...)
# Links the library again for the tests, with more in it. A program takes this copy if lib/<folder>
# is in its LD_LIBRARY_PATH.
function(anymetal_library_copy target folder)
  set(path ${PROJECT_BINARY_DIR}/lib/${folder})
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE anymetal_objects ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME anymetal LIBRARY_OUTPUT_DIRECTORY ${path})
  # These are looked for beside the library.
  file(MAKE_DIRECTORY ${path})
  foreach(name anymetal-read-air apple-runtime apple-tools)
    file(CREATE_LINK ../${name} ${path}/${name} SYMBOLIC)
  endforeach()
endfunction()

# anymetal_programs(<folder> [PREFIX <prefix>])
# Builds each .cpp file in the folder as a program on the public API.
function(anymetal_programs folder)
  cmake_parse_arguments(arg "" PREFIX "" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${arg_PREFIX}${name} ${source})
    target_link_libraries(${arg_PREFIX}${name} PRIVATE anymetal::anymetal ${CMAKE_DL_LIBS})
  endforeach()
endfunction()
