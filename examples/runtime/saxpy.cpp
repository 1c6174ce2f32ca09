#include <anymetal/anymetal.h>

#include <iostream>
#include <vector>

namespace am = anymetal;

int main() try {
  const am::Device device = am::Device::open();
  const am::Library library = device.compile(R"(
    kernel void saxpy(const device float* x, device float* y, constant float& a,
                      uint i [[thread_position_in_grid]]) {
      y[i] += a * x[i];
    })");
  const am::Kernel saxpy = library.kernel("saxpy");
  const am::Launch launch = {.grid = {3}, .threadgroup = {256}};

  // Blocks, and updates the vector in place.
  std::vector<float> xs = {1, 2, 3};
  std::vector<float> ys = {10, 20, 30};
  saxpy.run(launch, {{"x", std::span(xs)}, {"y", std::span(ys)}, {"a", 2}});

  // Keeps the data on the device, and runs two dispatches while the host goes on.
  const am::Buffer x = device.buffer(std::span(xs), am::Storage::Private);
  const am::Buffer y = device.buffer(std::span(ys), am::Storage::Private);
  am::CommandBuffer commands = device.queue().commands();
  commands.dispatch(saxpy, launch, {{"x", x}, {"y", y}, {"a", 0.5}});
  commands.dispatch(saxpy, launch, {{"x", y}, {"y", y}, {"a", 1}});
  commands.commit().wait();

  const std::vector<float> result = y.read<float>();
  std::cout << result[0] << ' ' << result[1] << ' ' << result[2] << '\n';  // 25 50 75
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
