// The C++ face: option structs, defaults and error types. The Python tests cover the arithmetic.

#include "anymetal/stark.h"

#include <random>

#include "support/scratch.h"

namespace {

namespace am = anymetal;
namespace stark = anymetal::stark;
using Words = std::vector<std::uint32_t>;

class Stark : public testing::TestWithParam<std::string> {
 protected:
  am::Device device = am::Device::open(GetParam());
};

INSTANTIATE_TEST_SUITE_P(On, Stark, testing::ValuesIn(am::devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Stark, TheFirstTwoCoefficientsAreThoseOfOneAndY) {
  const stark::Domain domain(3, device);
  Words expected = domain.points()[1].read<std::uint32_t>();
  for (std::uint32_t& y : expected) {
    y = (5 + std::uint64_t{1234567} * y) % stark::kPrime;
  }
  const am::Array values = domain.evaluate(am::asarray(Words{5, 1234567}, {.device = device}));
  EXPECT_EQ(values.read<std::uint32_t>(), expected);
  EXPECT_EQ(domain.interpolate(values).read<std::uint32_t>(),
            (Words{5, 1234567, 0, 0, 0, 0, 0, 0}));
  EXPECT_REFUSED(stark::Domain(stark::kMaxLogSize + 1, device), am::LimitError, "log_size");
}

TEST_P(Stark, ACommitGivesTheRootOfTheExtension) {
  Words words(48);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::ranges::generate(words, random);
  const am::Array trace = am::reshape(am::asarray(words, {.device = device}), {3, 16});
  const am::Array extended = stark::Domain(4, device).extend(trace, stark::Domain(5, device));
  const Words root = stark::merkle_tree(extended)[0].read<std::uint32_t>();

  stark::Committer committer(3, 4, {.device = device});
  const stark::Digest digest = committer.commit(trace);
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(digest)), std::as_bytes(std::span(root))));
  EXPECT_REFUSED(committer.commit(extended), am::OperandError, "trace", "(3, 16)");
}

}  // namespace
