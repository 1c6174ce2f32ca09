#include "anymetal/array/encoding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "anymetal/activity.h"
#include "anymetal/array.h"

namespace {

namespace am = anymetal;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Encodings : public testing::TestWithParam<std::string> {
 protected:
  am::Buffer floats(std::vector<float> values) const {
    return device.buffer(std::span(values), am::Storage::Private);
  }

  am::Device device = am::Device::open(GetParam());
  am::CommandBuffer commands = device.new_queue().commands();
};

INSTANTIATE_TEST_SUITE_P(On, Encodings, testing::ValuesIn(am::devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Encodings, WorkFusesAndRunsInItsPlaceAmongTheCommands) {
  const am::Buffer x = floats({0, 0, 0});
  const am::Buffer y = floats({0, 0, 0});
  const std::uint64_t before = am::counters().dispatches;
  commands.copy(floats({1, -2, 3}), x);
  {
    am::Encoding encoding(commands);
    am::assign(encoding.wrap(y, am::float32, {3}),
               am::relu(encoding.wrap(x, am::float32, {3})) * 2 + 1);
  }
  commands.fill(x, 0);
  EXPECT_THAT(y.read<float>(), ElementsAre(0, 0, 0));
  commands.commit().wait();
  EXPECT_THAT(y.read<float>(), ElementsAre(3, 1, 7));
  EXPECT_EQ(am::counters().dispatches - before, 1);
}

TEST_P(Encodings, AWriteFollowsTheReadersOfAnotherViewOfItsBuffer) {
  const am::Buffer x = floats({1, 2, 3, 4});
  {
    am::Encoding encoding(commands);
    const am::Array tens = encoding.wrap(x, am::float32, {2}) * 10;
    am::assign(encoding.wrap(x, am::float32, {2}), 0);
    am::assign(encoding.wrap(x, am::float32, {2}, {}, 2), tens);
  }
  commands.commit().wait();
  EXPECT_THAT(x.read<float>(), ElementsAre(0, 0, 10, 20));
}

TEST_P(Encodings, NothingWaits) {
  const am::Buffer x = floats({1, 2, 3});
  am::Array late;
  {
    am::Encoding encoding(commands);
    const am::Array all = encoding.wrap(x, am::float32, {3});
    am::assign(all, am::take(all, am::asarray(std::vector{9, -2, -9}, {.device = device})));
    late = all + 1;
    EXPECT_THAT([&] { all.read<float>(); },
                ThrowsMessage<am::OperandError>(HasSubstr("cannot wait")));
    EXPECT_THROW(am::Encoding{commands}, am::OperandError);
  }
  EXPECT_THAT([&] { late.eval(); }, ThrowsMessage<am::OperandError>(HasSubstr("has ended")));
  commands.commit().wait();
  EXPECT_THAT(x.read<float>(), ElementsAre(3, 2, 1));
}

}  // namespace
