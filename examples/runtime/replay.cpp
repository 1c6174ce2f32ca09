// Diffuses heat along a ring. The steps are recorded once as a plan, their parameters come from a
// C++ struct that is verified against its MSL twin, and an event tells the host of progress.

#include <anymetal/anymetal.h>

#include <cstdint>
#include <iostream>
#include <vector>

namespace am = anymetal;

constexpr const char* kSource = R"(
struct Ring { uint cells; float rate; };

kernel void diffuse(constant Ring& ring, const device float* from, device float* to,
                    uint i [[thread_position_in_grid]]) {
  float around = from[(i + 1) % ring.cells] + from[(i + ring.cells - 1) % ring.cells];
  to[i] = from[i] + ring.rate * (around - 2 * from[i]);
})";

struct Ring {
  std::uint32_t cells = 10;
  float rate = 0.25F;
};

int main() try {
  const am::Device device = am::Device::open();
  const am::Kernel diffuse = device.compile(kSource).kernel("diffuse");
  am::verify_layout(am::layout_of<Ring>({ANYMETAL_FIELD(Ring, cells), ANYMETAL_FIELD(Ring, rate)}),
                    diffuse.parameter("ring").type);

  const Ring ring;
  std::vector<float> heat(ring.cells);
  heat[0] = 100;
  const am::Buffer a = device.buffer(std::span(heat), am::Storage::Private);
  const am::Buffer b = device.buffer(a.length(), am::Storage::Private);

  const am::Queue queue = device.queue();
  const am::Launch launch = {.grid = {ring.cells}, .threadgroup = {32}};
  am::CommandBuffer steps = queue.commands();
  for (int i = 0; i < 25; ++i) {
    steps.dispatch(diffuse, launch, {{"ring", am::bytes_of(ring)}, {"from", a}, {"to", b}});
    steps.dispatch(diffuse, launch, {{"ring", am::bytes_of(ring)}, {"from", b}, {"to", a}});
  }
  const am::Plan plan = steps.record();

  const am::Event progress = device.event();
  for (std::uint64_t round = 1; round <= 4; ++round) {
    queue.commands().replay(plan).signal(progress, round).commit();
  }
  progress.wait(4);

  heat = a.read<float>();
  std::cout.precision(4);
  std::cout << heat[0] << ' ' << heat[5] << '\n';  // 10 10
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
