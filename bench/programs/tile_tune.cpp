// Tunes the example GEMM for square matrices: tile_tune DEVICE float16|float32 SIZE
// Prints the candidates to standard error. For tile_gemm.py, it prints the winner's tiles, the
// longest time taken to generate a kernel, its MSL, and its MSL for any size, between form feeds.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>

#include "../../examples/tile/flash_attention.h"
#include "../../examples/tile/gemm.h"

namespace {

namespace am = anymetal;
using am::tile::Integers;

constexpr int kCheckedElements = 256;

// Rows, columns, depth, threads, stages.
constexpr GemmTiles kGpuTiles[] = {
    {128, 128, 32, 128, 2}, {128, 128, 32, 256, 2}, {128, 128, 32, 128, 1}, {128, 128, 32, 256, 1},
    {128, 256, 32, 256, 1}, {256, 128, 32, 256, 1}, {128, 64, 64, 128, 1},  {64, 128, 64, 128, 1},
};
constexpr GemmTiles kCpuTiles[] = {
    {64, 64, 32, 128, 1},   {128, 64, 32, 128, 1},  {128, 128, 16, 128, 1}, {128, 128, 32, 1024, 1},
    {256, 128, 16, 512, 1}, {128, 256, 16, 256, 1}, {256, 256, 16, 512, 1}, {128, 128, 16, 128, 2},
};

GemmTiles tiles_of(const Integers& p) {
  const auto get = [&](const char* name) { return static_cast<int>(p.at(name)); };
  return {get("rows"), get("columns"), get("depth"), get("threads"), get("stages")};
}

// A square matrix on the device, and its values.
struct Matrix {
  std::vector<float> values;
  am::Buffer buffer;
};

float from_half(std::uint16_t bits) {
  const float size = std::bit_cast<float>((bits & 0x7fffU) << 13) * 0x1p112f;
  return (bits & 0x8000) != 0 ? -size : size;
}

Matrix random_matrix(const am::Device& device, am::DataType type, std::size_t n, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<std::uint16_t> halves(n * n);
  Matrix matrix{std::vector<float>(n * n)};
  for (std::size_t i = 0; i < n * n; ++i) {
    halves[i] = (random() & 0x8fff) | 0x3000;  // From 1/8 to 2, of either sign.
    matrix.values[i] = from_half(halves[i]);
  }
  matrix.buffer = type == am::DataType::Float32
                      ? device.buffer(std::span(matrix.values), am::Storage::Private)
                      : device.buffer(std::span(halves), am::Storage::Private).as(type);
  return matrix;
}

// A sample of the product; tile_gemm.py checks all of the winner's.
bool is_product(const Matrix& a, const Matrix& b, const am::Buffer& c, std::size_t n) {
  const bool is_float = c.length() == n * n * sizeof(float);
  const auto floats = is_float ? c.read<float>() : std::vector<float>();
  const auto halves = is_float ? std::vector<std::uint16_t>() : c.read<std::uint16_t>();
  for (std::size_t sample = 0; sample < kCheckedElements; ++sample) {
    const std::size_t at = (sample * 2654435761U + n * n - 1) % (n * n);
    double sum = 0;
    for (std::size_t k = 0; k < n; ++k) {
      sum += a.values[at / n * n + k] * b.values[k * n + at % n];
    }
    if (!(std::abs((is_float ? floats[at] : from_half(halves[at])) - sum) < 0.01 * std::sqrt(n))) {
      return false;
    }
  }
  return true;
}

double seconds_to_generate(const std::function<am::tile::Program()>& generate) {
  double least = INFINITY;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    generate();
    least = std::min(
        least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    throw std::runtime_error("usage: tile_tune DEVICE float16|float32 SIZE");
  }
  const am::Device device = am::Device::open(argv[1]);
  const am::DataType type = am::data_type_named(argv[2]).value();
  const int n = std::stoi(argv[3]);
  const Matrix a = random_matrix(device, type, n, 1), b = random_matrix(device, type, n, 2);
  const am::Buffer c = device.buffer(a.buffer.length(), am::Storage::Private);

  am::tile::Tuning tuning{
      .build = [&](const Integers& p) { return gemm(type, tiles_of(p), std::gcd(n, 256)); },
      .sizes = {{"M", n}, {"N", n}, {"K", n}},
      .arguments = {{"A", a.buffer}, {"B", b.buffer}, {"C", c}},
      .check = [&] { return is_product(a, b, c, n); },
  };
  using Tiles = std::span<const GemmTiles>;
  for (const GemmTiles& t : device.name() == "cpu" ? Tiles(kCpuTiles) : Tiles(kGpuTiles)) {
    tuning.candidates.push_back({{"rows", t.rows},
                                 {"columns", t.columns},
                                 {"depth", t.depth},
                                 {"threads", t.threads},
                                 {"stages", t.stages}});
  }
  const am::tile::Tuned tuned = am::tile::tune(device, tuning);
  const GemmTiles t = tiles_of(tuned.parameters);
  const double seconds =
      std::max(seconds_to_generate([&] { return gemm(type, t); }),
               seconds_to_generate([&] { return flash_attention(type, 64, true, {}); }));
  std::cout << t.rows << ' ' << t.columns << ' ' << t.depth << ' ' << t.threads << ' ' << t.stages
            << '\f' << seconds << '\f' << tuned.program.source() << '\f' << gemm(type, t).source();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
