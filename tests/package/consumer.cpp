#include <anymetal/anymetal.h>

#include <iostream>
#include <vector>

int main() try {
  const anymetal::Library library = anymetal::Device::open("cpu").compile(R"(
      kernel void scale(device int* x, constant int& a, uint i [[thread_position_in_grid]]) {
        x[i] *= a;
      })");
  std::vector<int> x = {3, -1, 4};
  library.kernel("scale").run({.grid = {3}, .threadgroup = {32}}, {{"x", std::span(x)}, {"a", 5}});
  return x == std::vector{15, -5, 20} ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
