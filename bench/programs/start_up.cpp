// The whole life of a process that compiles and runs one short kernel, with an empty disk cache and
// with a full one: `start_up [DEVICE]`.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "anymetal/anymetal.h"

namespace am = anymetal;

extern "C" char** environ;

namespace {

constexpr std::string_view kSource = R"(
#include <metal_stdlib>
using namespace metal;

kernel void norm(const device float* x, device float* y, constant uint& n,
                 uint lane [[thread_index_in_simdgroup]]) {
  float sum = 0;
  for (uint i = lane; i < n; i += 32) sum += x[i] * x[i];
  sum = simd_sum(sum);
  if (lane == 0) *y = precise::sqrt(sum);
})";

bool child_succeeds(const char* device, std::string_view cache) {
  std::array x = {3.0F, 4.0F};
  std::array y = {0.0F};
  am::Device::open(device).compile(kSource).kernel("norm").run(
      {.grid = {32}, .threadgroup = {32}}, {{"x", std::span(x)}, {"y", std::span(y)}, {"n", 2}});
  const am::Counters counters = am::counters();
  return y[0] == 5 && (counters.parses + counters.compilations == 0) == (cache == "full");
}

double milliseconds_of(std::string program, std::string device, std::string cache) {
  const std::array<char*, 4> words = {program.data(), device.data(), cache.data(), nullptr};
  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  int status = 1;
  if (posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0) {
    throw am::Error("the run with the " + cache + " cache failed");
  }
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

int main(int argc, char** argv) try {
  const char* device = argc > 1 ? argv[1] : "cpu";
  if (argc > 2) {
    return child_succeeds(device, argv[2]) ? 0 : 1;
  }
  const auto folder =
      std::filesystem::temp_directory_path() / ("anymetal-start-up-" + std::to_string(getpid()));
  setenv("ANYMETAL_CACHE_DIR", folder.c_str(), 1);
  for (const std::string cache : {"empty", "full"}) {
    std::array<double, 5> times{};
    for (double& time : times) {
      if (cache == "empty") {
        std::filesystem::remove_all(folder);
      }
      time = milliseconds_of(argv[0], device, cache);
    }
    std::ranges::sort(times);
    std::printf("%s, %s cache: median %.0f ms, least %.0f ms\n", device, cache.c_str(), times[2],
                times[0]);
  }
  std::filesystem::remove_all(folder);
} catch (const std::exception& error) {
  std::fprintf(stderr, "start_up: %s\n", error.what());
  return 1;
}
