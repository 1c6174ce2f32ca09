# The `apple` device. On a Mac it joins the library, built with Apple's metal-cpp. Elsewhere it is
# built for the tests alone, on our own metal-cpp, into a second copy of the library: a program run
# with that copy's folder in LD_LIBRARY_PATH has the device.
set(ANYMETAL_METAL_CPP_DIR "$ENV{ANYMETAL_METAL_CPP_DIR}" CACHE PATH
  "On a Mac, the folder of Apple's metal-cpp")
if(APPLE AND NOT ANYMETAL_METAL_CPP_DIR)
  message(WARNING "Building without the apple device: set ANYMETAL_METAL_CPP_DIR to have it")
  return()
elseif(NOT APPLE AND NOT ANYMETAL_TESTS)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backend/apple/*.cpp)
add_library(anymetal_backend_apple OBJECT ${sources})
target_link_libraries(anymetal_backend_apple PRIVATE anymetal_internal)
anymetal_use_pch(anymetal_backend_apple std)

if(APPLE)
  target_include_directories(anymetal_backend_apple SYSTEM PRIVATE ${ANYMETAL_METAL_CPP_DIR})
  target_link_libraries(anymetal PRIVATE
    anymetal_backend_apple "-framework Metal" "-framework Foundation")
else()
  target_link_libraries(anymetal_backend_apple PRIVATE anymetal_metal_cpp_objects)
  anymetal_library_copy(anymetal_with_apple with-apple
    anymetal_backend_apple anymetal_metal_cpp_objects)
endif()
