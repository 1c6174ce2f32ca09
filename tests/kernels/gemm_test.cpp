#include "kernels/gemm/gemm.h"

#include <gmock/gmock.h>

#include "kernels/views.h"

namespace anymetal::kernels {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class Products : public OnViews {
 protected:
  /// Also that nothing around the result changes.
  void check(Padded a, Padded b, Padded c, float alpha, float beta, bool is_lower = false) {
    Padded expected = c;
    run(Gemm{a.view, b.view, c.view, alpha, beta, {}, false, is_lower});
    c.download();
    for (int z = 0; z < c.view.count; ++z) {
      for (int i = 0; i < c.view.rows; ++i) {
        for (int j = 0; j < c.view.columns; ++j) {
          double sum = 0;
          for (int k = 0; k < a.view.columns; ++k) {
            sum += double{a.at(z, i, k)} * b.at(z, k, j);
          }
          float& cell = expected.at(z, i, j);
          cell = is_lower && j > i ? c.at(z, i, j) : static_cast<float>(alpha * sum + beta * cell);
        }
      }
    }
    EXPECT_THAT(c.cells, Pointwise(FloatNear(2e-4), expected.cells));
  }
};

INSTANTIATE_TEST_SUITE_P(On, Products, testing::ValuesIn(OnViews::names()),
                         [](const auto& info) { return info.param; });

TEST_P(Products, AccumulateIntoPaddedRows) {
  check(random(2, 53, 19), random(2, 19, 71), random(2, 53, 71), -1, 1);
  check(random(2, 53, 19), random(1, 19, 71), random(2, 53, 71), 0.5, -2);
  check(random(1, 3, 40), random(1, 40, 135), random(1, 3, 135), 2, 3);
}

TEST_P(Products, TakeTransposedViews) {
  check(random(2, 9, 11, true), random(2, 11, 7), random(2, 9, 7), 2, 0);
  check(random(1, 2, 70), random(1, 70, 9, true), random(1, 2, 9), 2, 1);
  check(random(1, 9, 11, true), random(1, 11, 7, true), random(1, 9, 7, true), -1, 1);
}

TEST_P(Products, JoinSplitsIntoPaddedRows) {
  check(random(1, 13, 3000), random(1, 3000, 7), random(1, 13, 7), -1, 1);
}

TEST_P(Products, MaySkipWhatLiesAboveTheDiagonal) {
  check(random(1, 135, 5), random(1, 5, 135), random(1, 135, 135), -1, 1, true);
}

TEST_P(Products, OfNoTermsOnlyScale) {
  check(random(1, 4, 0), random(1, 0, 5), random(1, 4, 5), 1, 3);
}

TEST_P(Products, ConvertIntegersAndNarrowTheResult) {
  const std::vector<std::int8_t> numbers = {1, -2, 3, 4};
  const Matrices a{device.buffer(std::span(numbers)), DataType::Int8, 2, 2};
  const Matrices halves{device.buffer(8), DataType::Float16, 2, 2};
  const Matrices floats{device.buffer(16), DataType::Float32, 2, 2};
  run(Gemm{a, a, halves});
  run(Gemm{halves, halves.transposed(), floats});
  EXPECT_THAT(floats.buffer.read<float>(), testing::ElementsAre(125, -175, -175, 325));
}

TEST_P(Products, CopiesTransposeScaleAndKeepATriangle) {
  for (const int side : {5, 37}) {
    Padded from = random(2, side, side + 1, true);
    Padded to = random(2, side, side + 1);
    Padded expected = to;
    for (int z = 0; z < 2; ++z) {
      for (int i = 0; i < side; ++i) {
        for (int j = 0; j <= i; ++j) {
          expected.at(z, i, j) = 2 * from.at(z, i, j);
        }
      }
    }
    run(Copy{from.view, to.view, 2, Part::Lower});
    to.download();
    EXPECT_EQ(to.cells, expected.cells);
  }
}

}  // namespace
}  // namespace anymetal::kernels
