#include "anymetal/array.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "anymetal/array/numeric.h"
#include "support/scratch.h"

namespace {

namespace am = anymetal;
using testing::ElementsAre;
using testing::FloatNear;

class Arrays : public testing::TestWithParam<std::string> {
 protected:
  am::Device device = am::Device::open(GetParam());
  am::Array x = am::asarray(std::vector{1.0F, -2.0F, 3.0F, -4.0F}, {.device = device});
};

INSTANTIATE_TEST_SUITE_P(On, Arrays, testing::ValuesIn(am::devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Arrays, OperatorsViewsAndReductions) {
  const am::Array m = am::reshape(x, {2, 2});
  m[1] += 10;
  EXPECT_THAT(am::sum(am::relu(m) * 2, 0).read<float>(), ElementsAre(28, 12));
  EXPECT_THAT(am::matmul(m, am::matrix_transpose(m)).read<int>(), ElementsAre(5, 1, 1, 205));
  am::assign(x, {x > 5}, 0);
  EXPECT_EQ(am::to_string(am::subscript(x, {am::Slice{.step = -1}})), "[ 0,  0, -2,  1]");
}

TEST_P(Arrays, NumPysFunctions) {
  const am::Array m = am::reshape(x, {2, 2});
  EXPECT_THAT(am::einsum("ij,kj->ki", {m, am::diag(m[0])}).read<int>(), ElementsAre(1, 3, 4, 8));
  EXPECT_THAT(am::pad(m[0], {{2, 1}}, am::PadMode::Edge).read<int>(), ElementsAre(1, 1, 1, -2, -2));
  EXPECT_THAT(am::topk(x, 2).indices.read<int>(), ElementsAre(2, 0));
  EXPECT_EQ(am::median(x).item().as<float>(), -0.5F);
  EXPECT_THAT(am::histogram(x, 2).counts.read<int>(), ElementsAre(2, 2));
  EXPECT_THAT(am::bincount(x > 2, x).read<int>(), ElementsAre(-5, 3));
  EXPECT_TRUE(am::allclose(am::split(x, 2)[1], m[1] + 0.01, {.atol = 0.02}));
  const auto longer = [](const auto& a, const auto& b) { return where(abs(b) > abs(a), b, a); };
  EXPECT_THAT(am::scan(am::roll(x, {2}), longer, 0).read<int>(), ElementsAre(3, -4, -4, -4));
  EXPECT_THAT(am::scan(x, am::Operator::named("maximum"), -9).read<int>(), ElementsAre(1, 1, 3, 3));
}

TEST_P(Arrays, GenericLambdasBecomeOneKernel) {
  const auto f = [](const auto& a, const auto& b) { return a * exp(b / 4) + 1; };
  const std::uint64_t before = am::counters().dispatches;
  EXPECT_THAT(am::map(f, x, x[0]).read<float>()[1], FloatNear(f(-2.0, 1.0), 1e-6));
  const auto square = [](const auto& a) { return a * a; };
  const auto plus = [](const auto& a, const auto& b) { return a + b; };
  EXPECT_EQ(am::map_reduce(square, plus, 0, {}, x).item().as<float>(), 30);
  EXPECT_EQ(am::counters().dispatches - before, 2);
}

TEST_P(Arrays, AUsersOperator) {
  const am::Operator axpy = am::Operator::define({
      .name = "axpy",
      .source = R"(struct axpy_functor {
        template <typename T> T operator()(T a, T b, T alpha) { return a + alpha * b; }
      };)",
      .arity = 2,
      .types = am::kNumbers,
      .alpha = 1,
  });
  axpy({x, am::flip(x)}, {.alpha = 2, .out = x});
  EXPECT_THAT(x.read<float>(), ElementsAre(-7, 4, -1, -2));
  EXPECT_REFUSED(am::Operator::named("axpi"), am::Error, "did you mean 'axpy'");
}

TEST_P(Arrays, HandWrittenKernelsJoinTheBatch) {
  const am::Kernel kernel = device
                                .compile(R"(kernel void f(const device float* x, device float* y,
                                    uint i [[thread_position_in_grid]]) { y[i] += x[i]; })")
                                .kernel("f");
  const am::Launch launch = {.grid = {4}, .threadgroup = {32}};
  const am::Array y = am::zeros_like(x);
  const am::Array before = y + 1;
  const std::uint64_t commits = am::counters().commits;
  {
    const am::Batch batch(device);
    for (int i = 0; i < 100; ++i) {
      am::dispatch(kernel, launch, {{"x", x.input()}, {"y", y.output()}});
    }
  }
  EXPECT_EQ(am::counters().commits - commits, 1);
  kernel.run(launch, {{"x", am::flip(x)}, {"y", y}});
  EXPECT_THAT(y.read<float>(), ElementsAre(96, -197, 298, -399));
  EXPECT_THAT(before.read<float>(), ElementsAre(1, 1, 1, 1));
  EXPECT_REFUSED(am::flip(y).output(), am::OperandError, "not contiguous");
}

TEST_P(Arrays, ThreadsShareAnArray) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&] {
      for (int i = 0; i < 50; ++i) {
        x += 1;
      }
    });
  }
  threads.clear();
  EXPECT_THAT(x.read<float>(), ElementsAre(201, 198, 203, 196));
}

TEST_P(Arrays, MisuseIsRefused) {
  EXPECT_REFUSED(am::exp(am::Array()), am::Error, "null");
  EXPECT_REFUSED(am::Array::wrap(device.buffer(16), am::float32, {3}, {2}), am::OperandError,
                 "does not fit in 16 bytes");
  EXPECT_REFUSED(am::zeros({1L << 40, 1L << 40}), am::LimitError, "2^56");
}

}  // namespace
