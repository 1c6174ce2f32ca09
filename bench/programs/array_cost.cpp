// Host time of one small array operation: array_cost [DEVICE]

#include <anymetal/array.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>

namespace am = anymetal;

namespace {

/// The median over rounds, with the submissions that the operations cause and without the last
/// wait.
double microseconds(const am::Device& device, const std::function<void()>& operation) {
  constexpr int kRepeats = 1024;
  std::vector<double> rounds;
  for (int round = 0; round < 31; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRepeats; ++i) {
      operation();
    }
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    rounds.push_back(time.count() / kRepeats);
    am::synchronize(device);
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

}  // namespace

int main(int argc, char** argv) try {
  const am::Device device = am::Device::open(argc > 1 ? argv[1] : "");
  const am::Array a = am::random::normal({16, 16}, {1}, {.device = device}).eval();
  const am::Array b = am::random::normal({16, 16}, {2}, {.device = device}).eval();
  const std::pair<const char*, std::function<void()>> operations[] = {
      {"a + b", [&] { (a + b).eval(); }},
      {"a += b", [&] { a += b; }},
      {"sum(a, 0)", [&] { am::sum(a, 0); }},
      {"tanh(a * b + 1) * 2", [&] { (am::tanh(a * b + 1) * 2).eval(); }},
  };
  std::printf("| On %s, 16 x 16 floats | Host time (us) |\n|---|--:|\n", device.name().c_str());
  for (const auto& [name, operation] : operations) {
    std::printf("| `%s` | %.2f |\n", name, microseconds(device, operation));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
