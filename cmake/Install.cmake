# What `cmake --install` and the wheel hold. The tree can be moved as a whole, and the build folder
# has the same shape, so `find_package(anymetal)` works with either.
include(CMakePackageConfigHelpers)

set(origin $ORIGIN)
if(APPLE)
  set(origin @loader_path)
endif()
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/anymetal)
set(built_package_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cmake/anymetal)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(anymetal_cli PROPERTIES INSTALL_RPATH ${origin}/${bin_to_lib})
# A shared LLVM may lie where the loader does not look.
set_target_properties(anymetal anymetal_read_air PROPERTIES INSTALL_RPATH ${origin})
if(NOT ANYMETAL_STATIC_LLVM)
  set_property(TARGET anymetal APPEND PROPERTY INSTALL_RPATH ${LLVM_LIBRARY_DIR})
endif()

install(TARGETS anymetal EXPORT anymetal)
install(TARGETS anymetal_cli)
install(TARGETS anymetal_read_air DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/ TYPE INCLUDE)
get_target_property(fmt_type fmt::fmt TYPE)
if(ANYMETAL_STATIC_LLVM AND fmt_type STREQUAL SHARED_LIBRARY)
  # A self-contained tree carries fmt too, as one file, since a wheel cannot hold links.
  install(FILES $<TARGET_FILE:fmt::fmt> TYPE LIB RENAME $<TARGET_SONAME_FILE_NAME:fmt::fmt>)
endif()
if(ANYMETAL_STATIC_LLVM AND NOT APPLE)
  # And bzip2, whose static library is not built for use in a shared one, and libpng. Every Mac has
  # the first, and there the command has the second inside.
  foreach(library ${BZIP2_LIBRARY_RELEASE} ${PNG_LIBRARY_RELEASE})
    file(REAL_PATH ${library} library)
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
    if(headers MATCHES "SONAME +([^\n]+)")
      install(FILES ${library} TYPE LIB RENAME ${CMAKE_MATCH_1})
    endif()
  endforeach()
endif()
if(SKBUILD)
  set_target_properties(anymetal_python PROPERTIES INSTALL_RPATH ${origin}/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS anymetal_python DESTINATION .)
endif()

# The public headers need no other package, so the exported targets are the whole configuration.
install(EXPORT anymetal NAMESPACE anymetal:: DESTINATION ${package_folder} FILE anymetalTargets.cmake)
export(EXPORT anymetal NAMESPACE anymetal:: FILE ${built_package_folder}/anymetalTargets.cmake)
file(CONFIGURE OUTPUT ${built_package_folder}/anymetalConfig.cmake @ONLY
  CONTENT "include(\${CMAKE_CURRENT_LIST_DIR}/anymetalTargets.cmake)\n")
write_basic_package_version_file(${built_package_folder}/anymetalConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${built_package_folder}/anymetalConfig.cmake
  ${built_package_folder}/anymetalConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
file(CREATE_LINK ${headers} ${PROJECT_BINARY_DIR}/include SYMBOLIC)
