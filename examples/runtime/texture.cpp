#include <anymetal/anymetal.h>

#include <array>
#include <iostream>

namespace am = anymetal;

int main() try {
  const am::Device device = am::Device::open();
  const am::Library library = device.compile(R"(
    #include <metal_stdlib>
    using namespace metal;
    kernel void stretch(texture2d<float> from, sampler how, texture2d<float, access::write> to,
                        uint2 at [[thread_position_in_grid]]) {
      to.write(from.sample(how, (float2(at) + 0.5) / float2(to.get_width(), to.get_height())), at);
    })");

  const std::array<float, 2> ends = {0, 8};
  const am::Texture from = device.texture({.format = am::PixelFormat::R32Float, .size = {2, 1}});
  const am::Texture to = device.texture({.format = am::PixelFormat::R32Float, .size = {4, 1}});
  from.write(std::as_bytes(std::span(ends)));

  const am::Sampler linear = {.min_filter = am::Sampler::Filter::Linear,
                              .mag_filter = am::Sampler::Filter::Linear};
  library.kernel("stretch").run({.grid = to.size(), .threadgroup = {8, 8}},
                                {{"from", from}, {"how", linear}, {"to", to}});

  std::array<float, 4> row = {};
  to.read(std::as_writable_bytes(std::span(row)));
  std::cout << row[0] << ' ' << row[1] << ' ' << row[2] << ' ' << row[3] << '\n';  // 0 2 6 8
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
