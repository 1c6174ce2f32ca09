# What lets users' builds find our libraries and headers under Apple's names.

configure_file(AppleFrameworks.cmake
  ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cmake/anymetal/AppleFrameworks.cmake COPYONLY)
install(FILES AppleFrameworks.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/anymetal)

# Linker scripts, since a wheel cannot hold links. A linker looks for their files from the script's
# own folder. That folder is in no run path, so it hides no library of the system.
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/apple-frameworks)
set(installed_folder ${CMAKE_INSTALL_LIBDIR}/apple-frameworks)
set(libraries "../libanymetal-objc.so ../libanymetal-metal-cpp.so")
foreach(name Metal MetalKit Foundation CoreFoundation CoreGraphics QuartzCore AppKit Cocoa
        MetalPerformanceShaders MetalPerformanceShadersGraph
        System objc dispatch BlocksRuntime gnustep-base)
  file(CONFIGURE OUTPUT ${folder}/lib${name}.so CONTENT "INPUT(AS_NEEDED(${libraries} -lm))\n")
  install(FILES ${folder}/lib${name}.so DESTINATION ${installed_folder})
endforeach()

# The compilers' stand-ins read the folders of headers from a list, as paths from the list's folder.
function(list_headers file from)
  set(text "")
  foreach(headers IN LISTS ARGN)
    file(RELATIVE_PATH headers ${from} ${headers})
    string(APPEND text "${headers}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
endfunction()
list_headers(${folder}/headers.txt ${folder}
  ${PROJECT_SOURCE_DIR}/frameworks/objc/include ${PROJECT_BINARY_DIR}/include-apple
  ${PROJECT_SOURCE_DIR}/frameworks/metal-cpp/include ${PROJECT_BINARY_DIR}/metal-cpp/include)
list_headers(${CMAKE_CURRENT_BINARY_DIR}/headers.txt ${CMAKE_INSTALL_FULL_LIBDIR}/apple-frameworks
  ${CMAKE_INSTALL_FULL_INCLUDEDIR}/apple ${CMAKE_INSTALL_FULL_INCLUDEDIR}/metal-cpp)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/headers.txt DESTINATION ${installed_folder})
