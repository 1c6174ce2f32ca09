// `stark fft DEVICE [COLUMNS]` times the circle FFT of 2^20 rows against a dispatch for each stage
// and, on cpu, with one thread, against a loop in C++ that the compiler vectorises.
// `stark commit DEVICE...` times commits from an archive, and checks that all get the same roots.

#include "anymetal/stark.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>

namespace am = anymetal;
namespace stark = anymetal::stark;

namespace {

using Words = std::vector<std::uint32_t>;

constexpr int kLogSize = 20;
constexpr std::int64_t kSize = 1 << kLogSize;
constexpr int kColumns = 100;
constexpr int kRounds = 5;

constexpr std::string_view kStageSource = R"(
#include <metal_stdlib>
using namespace metal;
constant uint P = 0x7fffffff;

kernel void fft_stage(const device uint* source, device uint* result, const device uint* twiddles,
                      constant uint& stage, constant uint& size,
                      uint2 at [[thread_position_in_grid]]) {
  const uint row = at.x + (at.x >> stage << stage);
  const uint first = at.y * size + row, second = first + (1u << stage);
  const uint a = source[first], b = source[second];
  const uint twiddle = 2 * twiddles[(size + row) >> (stage + 1)];
  uint term = mulhi(b, twiddle) + (b * twiddle >> 1);
  term = min(term, term - P);
  result[first] = min(a + term, a + term - P);
  result[second] = min(a - term, a - term + P);
})";

std::uint32_t reduce_once(std::uint32_t x) { return std::min(x, x - stark::kPrime); }

std::uint32_t multiply(std::uint32_t a, std::uint32_t b) {
  const std::uint64_t product = std::uint64_t{a} * b;
  return reduce_once((product & stark::kPrime) + (product >> 31));
}

/// For each stage, from the top one, a twiddle for each block of rows.
Words twiddles_of(const stark::Domain& domain) {
  const Words points = domain.points().read<std::uint32_t>();
  Words twiddles(kSize);
  for (std::int64_t row = 0; row < kSize; row += 2) {
    twiddles[(kSize + row) / 2] = points[kSize + row];
    std::uint32_t x = points[row];
    for (int stage = 1; stage < kLogSize && row % (2 << stage) == 0; ++stage) {
      twiddles[(kSize + row) >> (stage + 1)] = x;
      x = reduce_once(multiply(2, multiply(x, x)) + stark::kPrime - 1);
    }
  }
  return twiddles;
}

void looped_fft(std::uint32_t* values, const Words& twiddles) {
  for (std::int64_t half = kSize / 2, node = 1; half > 0; half /= 2) {
    for (std::int64_t block = 0; block < kSize; block += 2 * half) {
      const std::uint32_t twiddle = twiddles[node++];
      for (std::int64_t row = block; row < block + half; ++row) {
        const std::uint32_t term = multiply(values[row + half], twiddle);
        values[row + half] = reduce_once(values[row] + stark::kPrime - term);
        values[row] = reduce_once(values[row] + term);
      }
    }
  }
}

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The least seconds that each took. They take turns, and the first round warms them up.
std::vector<double> time_in_turns(const std::vector<std::function<void()>>& ways, int rounds) {
  std::vector<double> least(ways.size(), 1e9);
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t i = 0; i < ways.size(); ++i) {
      least[i] = std::min(least[i], seconds_for(ways[i]));
    }
  }
  return least;
}

/// A full table of field elements that costs the host two columns.
am::Array random_trace(const am::Device& device, int columns, int log_rows) {
  std::mt19937 random(log_rows);
  Words seeds(std::size_t{2} << log_rows);
  std::ranges::generate(seeds, [&] { return random() % stark::kPrime; });
  return stark::wide_fibonacci_trace(am::reshape(am::asarray(seeds, {.device = device}), {2, -1}),
                                     columns);
}

void require(bool condition, const char* failure) {
  if (!condition) {
    throw am::Error(failure);
  }
}

void time_fft(const std::string& name, int columns) {
  require(columns >= 2 && columns <= 1024, "COLUMNS must be from 2 to 1024");
  const bool is_cpu = name == "cpu";
  const am::Device device = am::Device::open(name, {.threads = is_cpu ? 1u : 0u});
  const stark::Domain domain(kLogSize, device);
  const Words twiddles = twiddles_of(domain);
  const am::Array device_twiddles = am::asarray(twiddles, {.device = device});
  const am::Array coefficients = random_trace(device, columns, kLogSize);
  const am::Kernel fft_stage = device.compile(kStageSource).kernel("fft_stage");

  am::Array tiled;
  const am::Array staged = am::empty(coefficients.shape(), {.dtype = am::uint32, .device = device});
  const auto run_tiled = [&] {
    tiled = {};
    tiled = domain.evaluate(coefficients);
    am::synchronize(device);
  };
  const auto run_staged = [&] {
    for (int stage = kLogSize - 1; stage >= 0; --stage) {
      am::dispatch(fft_stage,
                   {.grid = {kSize / 2, static_cast<std::uint64_t>(columns)}, .threadgroup = {256}},
                   {{"source", (stage == kLogSize - 1 ? coefficients : staged).input()},
                    {"result", staged.output()},
                    {"twiddles", device_twiddles.input()},
                    {"stage", stage},
                    {"size", kSize}});
    }
    am::synchronize(device);
  };
  const auto run_inverse = [&] {
    domain.interpolate(tiled);
    am::synchronize(device);
  };

  run_staged();
  const std::uint64_t before = am::counters().dispatches;
  run_tiled();
  const auto passes = static_cast<int>(am::counters().dispatches - before);
  require(tiled.read<std::uint32_t>() == staged.read<std::uint32_t>(), "the two FFTs differ");
  Words column = coefficients[-1].read<std::uint32_t>();
  require(domain.interpolate(tiled[-1]).read<std::uint32_t>() == column, "no round trip");
  looped_fft(column.data(), twiddles);
  require(tiled[-1].read<std::uint32_t>() == column, "the looped FFT differs");

  // The looped FFT works on one column, which stays in the cache.
  const std::vector<double> seconds = time_in_turns(
      {run_tiled, run_inverse, run_staged, [&] { looped_fft(column.data(), twiddles); }}, kRounds);
  const auto report = [&](const char* way, double taken) {
    std::printf("| %s | %.2f | %.2fx |\n", way, taken * 1e3, taken / seconds[0]);
  };
  std::printf("FFT of 2^%d rows by %d columns on %s, in %d passes\n", kLogSize, columns,
              name.c_str(), passes);
  std::puts("| Way | ms | Times the tiled one's |\n|---|--:|--:|");
  report("tiled", seconds[0]);
  report("tiled, inverse", seconds[1]);
  report("a dispatch for each stage", seconds[2]);
  if (is_cpu) {
    report("a C++ loop", seconds[3] * columns);
  }
}

void time_commits(const std::vector<std::string>& names) {
  const std::filesystem::path archive =
      std::filesystem::temp_directory_path() / ("stark-" + std::to_string(getpid()) + ".amlib");
  std::puts("Compiling the archive...");
  std::printf("That took %.1f s.\n", seconds_for([&] { stark::save_archive(archive, names); }));
  std::puts("| Rows by 100 columns | Device | ms | Root |\n|---|---|--:|---|");
  bool agree = true;
  for (const int log_rows : {18, 20}) {
    std::vector<stark::Digest> roots;
    for (const std::string& name : names) {
      const am::Device device = am::Device::open(name);
      const am::Array trace = random_trace(device, kColumns, log_rows);
      stark::Committer committer(kColumns, log_rows, {.device = device, .archive = archive});
      const auto commit = [&] { roots.push_back(committer.commit(trace)); };
      const double seconds = time_in_turns({commit}, name == "cpu" ? 1 : kRounds)[0];
      std::printf("| 2^%d | %s | %.2f | ", log_rows, name.c_str(), seconds * 1e3);
      for (const std::uint8_t byte : roots.back()) {
        std::printf("%02x", byte);
      }
      std::puts(" |");
    }
    agree = agree && std::ranges::count(roots, roots[0]) == std::ssize(roots);
  }
  std::filesystem::remove(archive);
  require(agree, "the roots differ");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // Into a pipe, nothing would otherwise appear until the end.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (words.size() >= 2 && words[0] == "commit") {
    time_commits({words.begin() + 1, words.end()});
  } else if ((words.size() == 2 || words.size() == 3) && words[0] == "fft") {
    time_fft(words[1], words.size() == 3 ? std::stoi(words[2]) : kColumns);
  } else {
    std::fputs("usage: stark fft DEVICE [COLUMNS] | stark commit DEVICE...\n", stderr);
    return 2;
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
