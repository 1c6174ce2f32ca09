#include <filesystem>

#include "anymetal/tile.h"
#include "support/scratch.h"

namespace anymetal::tile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr DataType kInt = DataType::Int32;

class TileControl : public testing::TestWithParam<std::string> {
 protected:
  std::vector<int> run() {
    std::vector<int> y(8, -1);
    k.finish().run(device, {{"Y", std::span(y)}});
    return y;
  }

  Device device = Device::open(GetParam());
  Builder k{"control", Size{4, 2}};
  Tensor Y = k.output("Y", kInt, {8});
  Value i = k.thread_index();
};

INSTANTIATE_TEST_SUITE_P(On, TileControl, testing::ValuesIn(devices()),
                         [](const auto& info) { return info.param; });

TEST_P(TileControl, LoopsEndEarly) {
  k.when(i == 0, [&] { k.return_(); });
  const Value n = k.variable("n", i), steps = k.variable("steps", 0);
  k.while_(n != 1, [&] {
    k.when(steps == 10, [&] { k.break_(); });
    k.assign(steps, steps + 1);
    k.when(n % 2 == 0, [&] {
      k.assign(n, n / 2);
      k.continue_();
    });
    k.assign(n, 3 * n + 1);
  });
  k.assign(Y(i), steps);
  EXPECT_THAT(run(), ElementsAre(-1, 0, 1, 7, 2, 5, 8, 10));
}

TEST_P(TileControl, DivisionCanRoundDown) {
  k.assign(Y(i), floor_div(i - 4, 3) * 10 + modulo(i - 4, -3));
  EXPECT_THAT(run(), ElementsAre(-21, -10, -12, -11, 0, -2, -1, 10));
}

TEST_P(TileControl, AThreadsArrayHasEdgesToo) {
  const Tensor own = k.thread_array("own", kInt, {3});
  k.assign(own(i - 1), k.builtin("thread_position_in_threadgroup.x"));
  k.assign(Y(i), own(i - 1) * 10 + own(1));
  EXPECT_THAT(run(), ElementsAre(0, 10, 22, 30, 0, 0, 0, 0));
}

TEST_P(TileControl, MoreSizesThanBuffersArePacked) {
  k.pack_sizes();
  std::vector<int> y(8);
  std::vector<Argument> arguments = {{"Y", std::span(y)}};
  Value sum = i;
  for (int n = 1; n <= 40; ++n) {
    sum = sum + k.size(fmt::format("n{}", n)) * n;
    arguments.insert(arguments.begin(), {fmt::format("n{}", n), n});
  }
  k.assign(Y(i), sum);
  const Program program = k.finish();
  EXPECT_THAT(program.inputs(), ElementsAre("sizes"));
  program.run(device, arguments);
  EXPECT_EQ(y[3], 40 * 41 * 81 / 6 + 3);
}

TEST_P(TileControl, AFailedRequirementNamesItsLine) {
  k.require(i != 5, "no \"five\"");
  EXPECT_REFUSED(run(), KernelFault, "five", fmt::format("control_test.cpp:{}", __LINE__ - 1));
}

TEST_P(TileControl, MslThatDoesNotCompileIsSaved) {
  k.assign(Y(i), call_metal("no_such_function", kInt, {i}));
  try {
    run();
    FAIL() << "the kernel compiled";
  } catch (const CompileError& error) {
    const std::string message = error.what();
    const std::size_t start = message.find('/');
    const std::filesystem::path path = message.substr(start, message.find('\n') - start);
    ASSERT_EQ(path.filename(), "control.metal");
    EXPECT_TRUE(std::filesystem::remove(path));
    std::filesystem::remove(path.parent_path());
    EXPECT_THAT(message, HasSubstr("no_such_function"));
  }
}

TEST(TileJumps, NeedALoopOfTheirOwnThread) {
  Builder k("jumps", 32);
  EXPECT_REFUSED(k.break_(), CompileError, "not inside a loop");
  EXPECT_REFUSED(k.parallel({8}, [&](auto&) { k.return_(); }), CompileError, "leave parallel()");
  EXPECT_REFUSED(k.pipelined("step", 4, 2, [&](auto&) { k.continue_(); }), CompileError, "fetches");
  EXPECT_REFUSED(k.builtin("thread_position_in_grid"), CompileError, "name an axis");
}

}  // namespace
}  // namespace anymetal::tile
