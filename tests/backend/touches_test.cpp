#include "backend/touches.h"

#include <gtest/gtest.h>

#include <random>

namespace anymetal::backend {
namespace {

TEST(ByteSet, HasTheLongestRunsOfWhatWasAdded) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it should repeat.
  for (const std::size_t longest : {1, 7, 64, 200, 40000}) {
    ByteSet set;
    std::vector<bool> expected(200000);
    for (std::size_t i = 0; i < 1 + 50000 / longest; ++i) {
      const std::size_t offset = random() % 100000;
      const std::size_t length = random() % (longest + 1);
      set.add(offset, length);
      std::fill_n(expected.begin() + static_cast<std::ptrdiff_t>(offset), length, true);
    }
    std::vector<bool> found(expected.size());
    std::size_t least = 0;
    for (const auto [begin, end] : set.runs()) {
      ASSERT_TRUE(least <= begin && begin < end);
      std::fill_n(found.begin() + static_cast<std::ptrdiff_t>(begin), end - begin, true);
      least = end + 1;
    }
    EXPECT_TRUE(found == expected) << longest;
  }
}

}  // namespace
}  // namespace anymetal::backend
