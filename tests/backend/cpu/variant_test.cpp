#include "backend/cpu/variant.h"

#include <gtest/gtest.h>

namespace anymetal::backend::cpu {
namespace {

TEST(Specialization, SurvivesEncoding) {
  Specialization known = Specialization::of(Grid{{2048, 3, 1}, {1024, 1, 1}});
  known.buffer_bits = 41;
  known.distinct_buffers = true;
  const Specialization decoded = Specialization::decode(known.encode());
  EXPECT_EQ(decoded.threadgroup, (Extent{1024, 1, 1}));
  EXPECT_EQ(decoded.whole, (std::array{true, true, true}));
  EXPECT_EQ(decoded.buffer_bits, 41U);
  EXPECT_TRUE(decoded.distinct_buffers && decoded.long_rows);
  EXPECT_EQ(Specialization().encode(), kGeneric);
}

TEST(Specialization, OddSizesShareOneVariant) {
  const auto variant = [](std::uint64_t size) {
    return Specialization::of(Grid{{size}, {size}}).encode();
  };
  EXPECT_EQ(variant(77), variant(1000));
  EXPECT_NE(variant(64), variant(128));
}

}  // namespace
}  // namespace anymetal::backend::cpu
