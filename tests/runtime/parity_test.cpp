#include "anymetal/parity.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/scratch.h"

namespace anymetal {
namespace {

TEST(Parity, ArraysThatOverlapStayOneMemoryForTheKernelAndTheReference) {
  const Program program = Program::compile(
      "kernel void chain(device int* a, device int* b) { a[4] = 7; b[1] = b[0] + 1; }");
  std::vector<int> values(12, 1);
  const std::vector<Argument> arguments = {{"a", std::span(values).first(8)},
                                           {"b", std::span(values).subspan(4)}};
  const auto with = [&](int last) {
    const auto reference = [last](Arguments copies) {
      auto* a = static_cast<int*>(std::get<HostArray>(copies[0].value.held).data);
      a[4] = 7;
      a[5] = last;
    };
    return check_parity(program, "chain", {.grid = {1}}, arguments, {.reference = reference});
  };
  EXPECT_TRUE(with(8)) << with(8).report();
  EXPECT_THAT(with(9).report(), testing::HasSubstr("first: b[1] is 8, expected 9"));
  EXPECT_THAT(values, testing::Each(1));
}

TEST(Parity, ArraysMustBeAlike) {
  std::array<float, 2> floats = {1, 2};
  std::array<int, 2> integers = {1, 2};
  EXPECT_REFUSED(compare(HostArray::of(std::span(floats)), HostArray::of(std::span(integers))),
                 BindingError, "float32", "int32");
}

}  // namespace
}  // namespace anymetal
