# The target `anymetal_on_arm` is a copy of the library that compiles kernels for AArch64 and runs
# them under QEMU. It needs Clang, lld and a C++ library for AArch64.
add_library(arm_emulator OBJECT cohabitant.cpp emulated_code.cpp emulator.cpp machine.cpp)
target_link_libraries(arm_emulator PRIVATE anymetal_internal anymetal_llvm ${ANYMETAL_FFI})
target_include_directories(arm_emulator SYSTEM PRIVATE ${ANYMETAL_FFI_HEADERS})
anymetal_use_pch(arm_emulator std)
anymetal_library_copy(anymetal_on_arm on-arm arm_emulator)

# arm_program(<name> <source>...)
function(arm_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${name} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_compile_options(${name} PRIVATE --target=aarch64-linux-gnu)
  target_link_options(${name} PRIVATE --target=aarch64-linux-gnu -static-pie)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/on-arm EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(anymetal_on_arm ${name})
endfunction()

arm_program(arm-guest guest.cpp ${PROJECT_SOURCE_DIR}/src/backend/host/guard.cpp)

set(objc ${PROJECT_SOURCE_DIR}/frameworks/objc)
arm_program(arm-sends sends.cpp
  ${objc}/runtime/sends/cache.cpp ${objc}/runtime/sends/send_aarch64.cpp
  ${objc}/runtime/lock.cpp)
target_include_directories(arm-sends PRIVATE ${objc} ${objc}/include)
