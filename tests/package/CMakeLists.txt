# A user's project, which scripts/check-install builds against an installed anymetal.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(anymetal 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE anymetal::anymetal)
add_executable(metal_cpp_consumer metal_cpp_consumer.cpp)
target_link_libraries(metal_cpp_consumer PRIVATE anymetal::metal-cpp)
