#include <numeric>

#include "runtime/fixtures.h"

namespace anymetal {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr std::array kStorages = {Storage::Shared, Storage::Private, Storage::Managed};

using Buffers = OnEachDevice;
RUN_ON_EACH_DEVICE(Buffers);

TEST_P(Buffers, EachStorageCarriesDataBothWays) {
  for (const Storage storage : kStorages) {
    const Buffer x = numbers({3, 5, 7}, storage);
    const std::array<std::uint32_t, 1> nine = {9};
    x.view(4).write(std::as_bytes(std::span(nine)));
    mix(queue_.commands(), x, 2).commit().wait();
    EXPECT_THAT(x.read<std::uint32_t>(), ElementsAre(mixed(3, {2}), mixed(9, {2}), mixed(7, {2})));
    EXPECT_EQ(x.storage(), storage);
  }
}

TEST_P(Buffers, NewOnesAreZeroEvenFromThePool) {
  for (const Storage storage : kStorages) {
    numbers(std::vector<std::uint32_t>(1001, 0xDEADBEEF), storage);
    EXPECT_THAT(device_.buffer(4004, storage).read<std::uint32_t>(), Each(0));
    EXPECT_TRUE(device_.buffer(0, storage).read<char>().empty());
  }
}

TEST_P(Buffers, AccessRulesAreEnforced) {
  const Buffer x = numbers({1, 2});
  std::array<std::byte, 9> bytes{};
  EXPECT_REFUSED(numbers({1}, Storage::Private).contents(), Error, "private storage");
  EXPECT_REFUSED(x.did_modify(), Error, "managed", "shared");
  EXPECT_REFUSED(x.read(bytes), BindingError, "9 bytes", "has 8");
  EXPECT_REFUSED(x.read_only().write({bytes.data(), 1}), BindingError, "read-only");
  EXPECT_REFUSED(x.view(4, 5), BindingError, "5 bytes at offset 4", "8 bytes");
  EXPECT_REFUSED(x.view(4, SIZE_MAX), BindingError, "does not fit");
  EXPECT_REFUSED(x.make_aliasable(), Error, "heap");
  EXPECT_REFUSED(device_.buffer(SIZE_MAX), LimitError, "out of memory");
  EXPECT_EQ(x.view(4).address(), x.address() + 4);
}

TEST_P(Buffers, AHeapReusesRangesAndItsBuffersAlias) {
  const Heap heap = device_.heap(1024);
  std::optional<Buffer> a = heap.buffer(300);
  const Buffer b = heap.buffer(256).value();
  EXPECT_EQ(heap.used(), 768);
  EXPECT_EQ(heap.available(), 256);
  EXPECT_FALSE(heap.buffer(257));
  a->make_aliasable();
  const Buffer c = heap.buffer(512).value();
  EXPECT_EQ(c.address(), a->address());
  queue_.commands().fill(c, 1).fill(b, 2).commit().wait();
  EXPECT_EQ(first(*a), 0x01010101);
  EXPECT_EQ(first(heap.buffer_at(512, 4)), 0x02020202);
  a.reset();
  EXPECT_EQ(heap.used(), 768);
  EXPECT_REFUSED(heap.buffer_at(4, 4), BindingError, "multiple of 256");
  EXPECT_REFUSED(heap.buffer_at(768, 257), LimitError, "heap of 1024");
}

TEST_P(Buffers, AHeapsRangeIsHeldUntilItsLastUse) {
  const Heap heap = device_.heap(256);
  const Event go = device_.event();
  const CommandBuffer commands =
      queue_.commands().wait_for(go, 1).fill(heap.buffer(16).value(), 1).commit();
  EXPECT_EQ(heap.available(), 0);
  go.signal(1);
  commands.wait();
  EXPECT_EQ(heap.available(), 256);
}

TEST(Memory, ManagedCopiesMoveOnlyWhenTold) {
  const Library library = test_library("discrete");
  const Buffer x = library.device().buffer(4, Storage::Managed);
  auto& host = *reinterpret_cast<std::uint32_t*>(x.contents().data());
  host = 5;
  x.did_modify();
  host = 6;
  library.kernel("mix_in").run(kOneThread, {{"x", x}, {"a", 1}});
  EXPECT_EQ(host, 6);
  library.device().queue().commands().synchronize(x).commit().wait();
  EXPECT_EQ(host, mixed(5, {1}));
}

TEST(Memory, LongPrivateBuffersGoThroughStagingInPieces) {
  std::vector<std::uint32_t> values((std::size_t{8} << 20) + 3);
  std::iota(values.begin(), values.end(), 1);
  const Buffer x = flaky_device(true).buffer(std::span(values), Storage::Private);
  EXPECT_TRUE(x.read<std::uint32_t>() == values);
}

TEST(Memory, ThePoolIsBoundedAndTheFiguresAddUp) {
  const Device device = flaky_device(false);
  device.set_pool_limit(10240);
  std::vector<Buffer> buffers(5);
  std::ranges::generate(buffers, [&] { return device.buffer(4096); });
  EXPECT_EQ(device.memory_usage().allocated, 5 * 4096);
  buffers.clear();
  EXPECT_EQ(device.memory_usage().allocated, 0);
  EXPECT_EQ(device.memory_usage().peak, 5 * 4096);
  EXPECT_EQ(device.memory_usage().pooled, 2 * 4096);
  const std::uint64_t before = counters().allocations;
  device.buffer(4000);
  EXPECT_EQ(counters().allocations, before);

  injected.allocations = 1;
  const Buffer other = device.buffer(100000);
  EXPECT_EQ(device.memory_usage().pooled, 0) << "the pool is emptied before giving up";
  injected.allocations = 1;
  EXPECT_REFUSED(device.buffer(200000), LimitError, "injected");
}

using NoCopy = OnDevice;

TEST_F(NoCopy, TheOwnerLivesUntilTheLastUse) {
  auto value = std::make_shared<std::uint32_t>(4);
  const Event go = device_.event();
  const CommandBuffer commands =
      mix(queue_.commands().wait_for(go, 1), device_.wrap(value.get(), 4, value), 1).commit();
  EXPECT_EQ(value.use_count(), 2);
  go.signal(1);
  commands.wait();
  EXPECT_EQ(value.use_count(), 1);
  EXPECT_EQ(*value, mixed(4, {1}));
  EXPECT_REFUSED(test_library("discrete").device().wrap(value.get(), 4), Error, "cannot reach");
}

}  // namespace
}  // namespace anymetal
