#include "anymetal/line_profile.h"

#include <gtest/gtest.h>

#include "anymetal/error.h"

namespace anymetal {
namespace {

std::vector<LineCost> sample() {
  return {{.kernel = "b", .file = "a.metal", .line = 2, .text = "\"x\"", .lanes = 3},
          {.kernel = "a", .file = "a.metal", .line = 2, .text = "\"x\"", .lanes = 4},
          {.kernel = "b", .file = "a.metal", .line = 2, .text = "\"x\"", .lanes = 5},
          {.kernel = "a", .file = "b\nDA:9,9", .line = 1}};
}

TEST(LineProfile, MergesTheSameLineOfTheSameKernel) {
  const std::vector<LineCost> merged = merge_lines(sample());
  ASSERT_EQ(merged.size(), 3);
  EXPECT_EQ(merged.front().lanes, 4);
  EXPECT_EQ(merged.back().lanes, 8);
}

TEST(LineProfile, CoverageAddsUpKernelsAndKeepsNamesOnTheirLines) {
  EXPECT_EQ(to_lcov(sample()),
            "TN:\nSF:a.metal\nDA:2,12\nLF:1\nLH:1\nend_of_record\n"
            "TN:\nSF:b DA:9,9\nDA:1,0\nLF:1\nLH:0\nend_of_record\n");
}

TEST(LineProfile, ReadsItsOwnJsonAndNoOther) {
  const std::string text = to_json(sample());
  EXPECT_EQ(to_json(lines_from_json(text)), text);
  for (const char* other : {"", "{}", "[1]", R"([{"kernel": "k"}])"}) {
    EXPECT_THROW(lines_from_json(other), Error) << other;
  }
}

}  // namespace
}  // namespace anymetal
