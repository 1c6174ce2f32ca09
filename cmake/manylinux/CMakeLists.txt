# Links a self-contained tree for older systems than the one that compiles it. No compile flag
# changes, so the objects of an ordinary build serve. See docs/internals/wheels.md.
set(ANYMETAL_MANYLINUX "" CACHE PATH
  "The folder of old system libraries that scripts/build-wheel prepares, to link against")

add_library(anymetal_manylinux STATIC newer_glibc.cpp terminate.cpp)
set(libraries anymetal_manylinux ${CMAKE_DL_LIBS})
set(options "")

if(ANYMETAL_MANYLINUX)
  set(system ${ANYMETAL_MANYLINUX}/system)
  set(sysroot ${system}/x86_64-conda-linux-gnu/sysroot)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
    OUTPUT_VARIABLE archive OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET archive PARENT_PATH gcc)

  # As in Red Hat's toolsets, libstdc++ stays the system's, and only what the old one lacks is
  # linked in. List no member with state that a process has to share, such as that of locales,
  # streams, error categories or exceptions in flight.
  set(members cow-stdexcept.o eh_ptr.o floating_from_chars.o fs_dir.o fs_ops.o fs_path.o
    functexcept.o memory_resource.o snprintf_lite.o sstream-inst.o lt5-sstream-inst.o)
  set(folder ${CMAKE_CURRENT_BINARY_DIR})
  file(REMOVE ${folder}/libstdc++_nonshared.a)
  foreach(arguments "x;${archive}" "rcs;libstdc++_nonshared.a")
    execute_process(COMMAND ${CMAKE_AR} ${arguments} ${members}
      WORKING_DIRECTORY ${folder} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/libstdc++.so
    CONTENT "INPUT(\"${system}/lib/libstdc++.so.6\" libstdc++_nonshared.a)\n")
  file(CREATE_LINK ${system}/lib/libgcc_s.so.1 ${folder}/libgcc_s.so.1 SYMBOLIC)

  # The tree carries these two, and Debian's builds of them need a newer glibc.
  file(REAL_PATH ${ANYMETAL_MANYLINUX}/carried/lib/libfmt.so fmt)
  file(REAL_PATH ${ANYMETAL_MANYLINUX}/carried/lib/libpng16.so png)
  set_target_properties(fmt::fmt PROPERTIES IMPORTED_LOCATION_NONE ${fmt})
  set_target_properties(PNG::PNG PROPERTIES IMPORTED_LOCATION_RELEASE ${png})
  set(PNG_LIBRARY_RELEASE ${png} PARENT_SCOPE)

  # Before glibc 2.34 threads have a library of their own.
  list(APPEND libraries pthread rt)
  set(options --sysroot=${sysroot} --gcc-install-dir=${gcc} -L${folder}
    -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64
    LINKER:--exclude-libs,libstdc++_nonshared.a LINKER:--gc-sections)
  # LLVM names libraries of this system, such as Z3, that nothing here uses.
  list(APPEND options LINKER:--as-needed,--allow-shlib-undefined)
endif()

function(anymetal_link_for_older_systems directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|SHARED|MODULE")
      target_link_libraries(${target} PRIVATE ${libraries})
      target_link_options(${target} BEFORE PRIVATE ${options})
    endif()
    if(type MATCHES SHARED)
      # Else a symbol that the old libraries lack would be left for the loader to miss.
      target_link_options(${target} PRIVATE LINKER:-z,defs)
    endif()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    anymetal_link_for_older_systems(${subdirectory})
  endforeach()
endfunction()
anymetal_link_for_older_systems(${PROJECT_SOURCE_DIR})
