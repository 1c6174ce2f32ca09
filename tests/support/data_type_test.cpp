#include "anymetal/data_type.h"

#include <gtest/gtest.h>

namespace anymetal {
namespace {

TEST(DataType, IsFoundByEitherName) {
  EXPECT_EQ(data_type_named("half"), DataType::Float16);
  EXPECT_EQ(data_type_named("bfloat16"), DataType::BFloat16);
  EXPECT_EQ(data_type_named("ulong"), DataType::UInt64);
  EXPECT_EQ(data_type_named("float64"), std::nullopt);
}

TEST(DataType, HasMetalsSizes) {
  EXPECT_EQ(size_of(DataType::Bool), 1U);
  EXPECT_EQ(size_of(DataType::BFloat16), 2U);
  EXPECT_EQ(size_of(DataType::Int64), 8U);
}

}  // namespace
}  // namespace anymetal
