// Writes a softmax over rows in the tile language, and runs it: example_tile_softmax [DEVICE]

#include "softmax.h"

#include <cstdio>

namespace am = anymetal;
using namespace anymetal::tile;

int main(int argc, char** argv) try {
  const Program program = softmax(3);
  const am::Device device = am::Device::open(argc > 1 ? argv[1] : "");
  std::vector<float> x = {1, 2, 3}, y(3);
  program.run(device, {{"rows", 1}, {"X", std::span(x)}, {"Y", std::span(y)}});
  std::printf("%.3f %.3f %.3f\n", y[0], y[1], y[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
