#include <anymetal/anymetal.h>

#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

namespace {

bool runs_a_kernel(const anymetal::Device& device) {
  const anymetal::Library library = device.compile(R"(
      kernel void scale(device int* x, constant int& a, uint i [[thread_position_in_grid]]) {
        x[i] *= a;
      })");
  std::vector<int> x = {3, -1, 4};
  library.kernel("scale").run({.grid = {3}, .threadgroup = {32}}, {{"x", std::span(x)}, {"a", 5}});
  return x == std::vector{15, -5, 20};
}

/// A wheel's library has parts of libstdc++ inside, which must agree with this program's.
bool shares_paths_and_exceptions(const anymetal::Device& device) {
  try {
    device.load(std::filesystem::path("no") / "such.metal");
  } catch (const anymetal::Error& error) {
    return std::string(error.what()).find("no/such.metal") != std::string::npos &&
           std::uncaught_exceptions() == 0;
  }
  return false;
}

}  // namespace

int main() try {
  const anymetal::Device device = anymetal::Device::open("cpu");
  return runs_a_kernel(device) && shares_paths_and_exceptions(device) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
