#include "anymetal/linalg.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace {

namespace am = anymetal;
using testing::FloatNear;
using testing::Pointwise;

class Linalg : public testing::TestWithParam<std::string> {
 protected:
  static void expect_near(const am::Array& found, const std::vector<float>& expected) {
    EXPECT_THAT(found.read<float>(), Pointwise(FloatNear(1e-5), expected));
  }

  am::Device device = am::Device::open(GetParam());
  am::Array a = am::reshape(am::asarray(std::vector{5, 2, 2, 2}, {.device = device}), {2, 2});
};

INSTANTIATE_TEST_SUITE_P(On, Linalg, testing::ValuesIn(am::devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Linalg, TakesTracesAndCrossProducts) {
  expect_near(am::linalg::trace(a * 1.0), {7});
  expect_near(am::linalg::trace(a * 1.0, 1), {2});
  const am::Array u = am::asarray(std::vector{1.F, 2.F, 3.F}, {.device = device});
  expect_near(am::linalg::cross(u, u * u), {6, -6, 2});
  EXPECT_THROW(am::linalg::cross(a, a), am::OperandError);
}

TEST_P(Linalg, SolvesAndDecomposes) {
  expect_near(am::linalg::solve(a, a[0] + a[1] * 3), {1, 3});
  expect_near(am::linalg::det(a), {6});
  expect_near(am::linalg::eigh(a).eigenvalues, {1, 6});
  const auto [u, s, vh] = am::linalg::svd(a);
  expect_near(am::matmul(u * s, vh), {5, 2, 2, 2});
  expect_near(am::linalg::matrix_rank(a, 0.5), {1});
}

TEST_P(Linalg, ReportsAnIndefiniteMatrixEitherWay) {
  EXPECT_THAT([&] { am::linalg::cholesky(a - 2); },
              testing::ThrowsMessage<am::LinAlgError>(testing::HasSubstr("its pivot 1 ")));
  EXPECT_EQ(am::linalg::cholesky_ex(a - 2).info.item().as<int>(), 2);
}

}  // namespace
