#include <sstream>

#include "anymetal/tile.h"
#include "support/scratch.h"

namespace anymetal::tile {
namespace {

using testing::HasSubstr;

constexpr int kLength = 96;

// y += 1. A candidate with a `width` of 0 does nothing, which is fast and wrong.
class TileTune : public testing::TestWithParam<std::string> {
 protected:
  static Program increment(const Integers& parameters) {
    const auto width = static_cast<int>(parameters.at("width"));
    Builder k("increment", static_cast<int>(parameters.at("threads")));
    const Value n = k.size("n");
    const Tensor y = k.output("y", DataType::Int32, {n});
    if (width > 0) {
      const Value first = k.let("first", k.grid(ceil_div(n, width)).x * width);
      k.parallel({width}, [&](auto& i) { k.assign(y(first + i), y(first + i) + 1); });
    }
    return k.finish();
  }

  Scratch scratch;
  ScopedVariable cache{"ANYMETAL_CACHE_DIR", scratch / "cache"};
  Device device = Device::open(GetParam());
  std::vector<int> fives = std::vector(kLength, 5);
  Buffer y = device.buffer(std::span(fives), Storage::Private);
  std::ostringstream progress;
  int checks = 0;
  Tuning tuning{.candidates = combinations({{"threads", {32, 4096}}, {"width", {64, 0}}}),
                .build = increment,
                .sizes = {{"n", kLength}},
                .arguments = {{"y", y}},
                .check =
                    [this] {
                      ++checks;
                      return y.read<int>() == std::vector(kLength, 6);
                    },
                .progress = &progress};
};

TEST_P(TileTune, TakesARightCandidateAndRemembersIt) {
  const Tuned tuned = tune(device, tuning);
  EXPECT_EQ(tuned.parameters, (Integers{{"threads", 32}, {"width", 64}}));
  EXPECT_FALSE(tuned.remembered);
  EXPECT_EQ(y.read<int>(), fives);
  EXPECT_THAT(progress.str(), HasSubstr("[2/4] threads=32 width=0: wrong result"));
  EXPECT_THAT(progress.str(), HasSubstr("1 to 1024 threads, not 4096"));

  const Tuned again = tune(device, tuning);
  EXPECT_TRUE(again.remembered);
  EXPECT_EQ(again.program.source(), tuned.program.source());
  EXPECT_EQ(checks, 2);

  const Device other = Device::open(GetParam() == "cpu" ? "sanitize" : "cpu");
  y = other.buffer(std::span(fives));
  tuning.arguments = {{"y", y}};
  EXPECT_FALSE(tune(other, tuning).remembered);
}

TEST_P(TileTune, SaysWhenNothingWorks) {
  tuning.candidates = {{{"threads", 32}, {"width", 0}}};
  EXPECT_REFUSED(tune(device, tuning), Error, "none of the 1 candidates", "wrong result");
  tuning.arguments = {};
  EXPECT_REFUSED(tune(device, tuning), BindingError, "needs a Buffer", "'y'");
}

INSTANTIATE_TEST_SUITE_P(Devices, TileTune, testing::ValuesIn(devices()),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace anymetal::tile
