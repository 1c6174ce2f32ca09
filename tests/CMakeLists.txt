find_package(GTest REQUIRED)

# One program holds all C++ tests; its folders mirror src/.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp ir/oracle/*.cpp)
list(FILTER sources EXCLUDE REGEX /tests/metal_cpp/)
add_library(anymetal_test_objects OBJECT ${sources})
target_include_directories(anymetal_test_objects PRIVATE .)
target_link_libraries(anymetal_test_objects PRIVATE anymetal_internal anymetal_llvm)
target_compile_options(anymetal_test_objects PRIVATE -O0)
target_compile_options(anymetal_pch_test PRIVATE -O0)
anymetal_use_pch(anymetal_test_objects test)

add_executable(anymetal_tests)
target_link_libraries(anymetal_tests PRIVATE
  anymetal_test_objects anymetal_objects GTest::gmock_main)
add_test(NAME anymetal_tests COMMAND anymetal_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# These link as a user's program does.
if(TARGET metal-cpp)
  file(GLOB sources CONFIGURE_DEPENDS metal_cpp/*_test.cpp)
  add_library(metal_cpp_test_objects OBJECT ${sources})
  target_include_directories(metal_cpp_test_objects PRIVATE .)
  target_link_libraries(metal_cpp_test_objects PUBLIC anymetal::metal-cpp PRIVATE anymetal_internal)
  target_compile_options(metal_cpp_test_objects PRIVATE -O0)
  anymetal_use_pch(metal_cpp_test_objects test)
  add_executable(metal_cpp_tests)
  target_link_libraries(metal_cpp_tests PRIVATE metal_cpp_test_objects anymetal GTest::gmock_main)
  add_test(NAME metal_cpp_tests COMMAND metal_cpp_tests)
  add_test(NAME metal_cpp_offsets_on_sanitize COMMAND metal_cpp_tests --gtest_filter=*FromAnOffset)
  set_tests_properties(metal_cpp_offsets_on_sanitize PROPERTIES ENVIRONMENT ANYMETAL_DEVICE=sanitize)
endif()

# Only Clang has Objective-C for this runtime. Files named *_manual_test.mm count references by hand.
if(TARGET objc AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS objc/*_test.mm)
  add_executable(objc_tests ${sources})
  add_executable(send_cost ${PROJECT_SOURCE_DIR}/bench/programs/send_cost.mm)
  foreach(program objc_tests send_cost)
    target_link_libraries(${program} PRIVATE anymetal::objc)
    target_compile_options(${program} PRIVATE -fobjc-runtime=macosx-10.15 -fblocks)
  endforeach()
  target_include_directories(objc_tests PRIVATE .)
  target_link_libraries(objc_tests PRIVATE anymetal GTest::gmock_main)
  target_compile_options(objc_tests PRIVATE -O0)
  list(FILTER sources EXCLUDE REGEX _manual_test.mm$)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fobjc-arc)
  add_test(NAME objc_tests COMMAND objc_tests)
  add_test(NAME mps_on_sanitize COMMAND objc_tests --gtest_filter=Mps*)
  set_tests_properties(mps_on_sanitize PROPERTIES ENVIRONMENT ANYMETAL_DEVICE=sanitize)
endif()

# A stand-in for NVIDIA's driver. A program run with its folder in LD_LIBRARY_PATH has the `cuda`
# device; nothing else finds it.
if(NOT APPLE)
  file(GLOB sources CONFIGURE_DEPENDS backend/cuda/simulator/*.cpp)
  add_library(cuda_simulator MODULE ${sources})
  target_link_libraries(cuda_simulator PRIVATE anymetal_internal)
  anymetal_use_pch(cuda_simulator std)
  set_target_properties(cuda_simulator PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cuda-simulator)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(backend/cpu/emulator EXCLUDE_FROM_ALL)
endif()
