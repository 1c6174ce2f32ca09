// What only the C++ face has: gradients and unequal padding. The Python tests cover the rest.

#include "anymetal/nn/convolution.h"

#include <cmath>
#include <numeric>

namespace {

namespace am = anymetal;
namespace nn = anymetal::nn;
using testing::ElementsAre;

class Convolution : public testing::TestWithParam<std::string> {
 protected:
  am::Array normal(const am::Shape& shape) {
    return am::random::normal(shape, {.seed = ++seed}, {.device = device}).eval();
  }

  am::Array row(const std::vector<float>& values) const {
    return am::reshape(am::asarray(values, {.device = device}), {1, 1, -1});
  }

  static double dot(const am::Array& a, const am::Array& b) {
    EXPECT_EQ(a.shape(), b.shape());
    const std::vector left = a.read<float>();
    const std::vector right = b.read<float>();
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
  }

  am::Device device = am::Device::open(GetParam());
  std::uint64_t seed = 0;
};

INSTANTIATE_TEST_SUITE_P(On, Convolution, testing::ValuesIn(am::devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Convolution, TheEndsMayBePaddedUnequally) {
  const am::Array x = row({1, 2, 3, 4});
  EXPECT_THAT(nn::conv(x, row({1, 10}), {}, {.padding = {2}, .padding_end = {{0}}}).read<float>(),
              ElementsAre(0, 10, 21, 32, 43));
  EXPECT_THAT(nn::avg_pool(x, {.size = {2}, .stride = {{1}}, .padding_end = {{1}}}).read<float>(),
              ElementsAre(1.5, 2.5, 3.5, 2));
}

// A gradient is the adjoint of a linear map: <g, f(x)> = <gradient(g), x> for any x and g.
TEST_P(Convolution, GradientsAreAdjoints) {
  const struct {
    am::Shape x;
    am::Shape weight;
    nn::ConvolutionOptions options;
  } cases[] = {
      {{2, 6, 9, 12},
       {10, 3, 3, 2},
       {.stride = {2, 3}, .padding = {1, 0}, .padding_end = {{0, 3}}, .groups = 2}},
      {{3, 4, 5, 6}, {2, 3, 2, 3, 2}, {.padding = {1}, .dilation = {2, 1, 3}}},
  };
  for (const auto& [x_shape, weight_shape, options] : cases) {
    const am::Array x = normal(x_shape);
    const am::Array weight = normal(weight_shape);
    const am::Array y = nn::conv(x, weight, {}, options);
    const am::Array g = normal(y.shape());
    const double expected = dot(g, y);
    const double tolerance = 1e-5 * std::sqrt(dot(y, y));
    EXPECT_NEAR(dot(nn::conv_input_gradient(x_shape, weight, g, options), x), expected, tolerance);
    EXPECT_NEAR(dot(nn::conv_weight_gradient(x, weight_shape, g, options), weight), expected,
                tolerance);
  }
}

TEST_P(Convolution, TheGradientsOfPoolingAreAdjoints) {
  const nn::PoolOptions options{.size = {3, 2},
                                .stride = {{2, 1}},
                                .padding = {1},
                                .dilation = {1, 2},
                                .ceil_mode = true,
                                .count_include_pad = false};
  const am::Array x = normal({2, 3, 8, 11});
  const am::Array averages = nn::avg_pool(x, options);
  const am::Array g = normal(averages.shape());
  EXPECT_NEAR(dot(nn::avg_pool_gradient(x.shape(), g, options), x), dot(g, averages), 1e-4);
  EXPECT_NEAR(dot(nn::max_pool_gradient(x, g, options), x), dot(g, nn::max_pool(x, options)), 1e-4);
}

TEST_P(Convolution, TheFirstMaximumGetsTheGradient) {
  const am::Array gradient = nn::max_pool_gradient(row({5, 5, 1, 7, 0}), row({1, 2, 4, 8}),
                                                   {.size = {2}, .stride = {{1}}});
  EXPECT_THAT(gradient.read<float>(), ElementsAre(1, 2, 0, 12, 0));
}

TEST_P(Convolution, AGradientHasTheShapeOfTheResult) {
  EXPECT_THROW(nn::conv_input_gradient({1, 1, 5}, row({1, 2}), row({1, 2, 3})), am::OperandError);
  EXPECT_THROW(nn::conv_weight_gradient(row({1, 2}), {1, 1, -1}, row({1})), am::OperandError);
  EXPECT_THROW(nn::avg_pool_gradient({1, 1, 5}, row({1}), {.size = {2}}), am::OperandError);
}

}  // namespace
