"""A CMake project written for a Mac builds against anymetal with no edit."""

import subprocess

LISTS = """cmake_minimum_required(VERSION 3.20)
project(mac_only CXX)
set(CMAKE_CXX_STANDARD 17)
find_library(METAL Metal REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app ${METAL} "-framework Foundation" objc)
"""

MAIN = """#define MTL_PRIVATE_IMPLEMENTATION
#include <Metal/MTLDevice.hpp>
// On a Mac these need no include of their own.
std::chrono::microseconds elapsed;
std::unordered_map<int, std::shared_ptr<std::atomic<int>>> counts;
std::vector<std::array<char, CHAR_BIT>> names;
int main() { std::printf("%zu", MTL::CreateSystemDefaultDevice()->maxThreadgroupMemoryLength()); }
"""


def test_frameworks_resolve_to_anymetal(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(LISTS)
    (tmp_path / "main.cpp").write_text(MAIN)
    folder = subprocess.check_output(["anymetal", "config", "--cmake-dir"], text=True).strip()
    include = f"-DCMAKE_PROJECT_INCLUDE={folder}/AppleFrameworks.cmake"
    subprocess.run(["cmake", "-B", "build", include], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "build" / "app"], text=True) == "32768"
