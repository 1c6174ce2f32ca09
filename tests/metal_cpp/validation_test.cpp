#include <thread>

#include "metal_cpp/fixture.h"

namespace {

using ::testing::HasSubstr;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

class Validation : public MetalCpp {
 protected:
  // A forked child could not use the device.
  Validation() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  MTL::CommandBuffer* committed() {
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    commands->commit();
    return commands;
  }

  MTL::CommandBuffer* with_open_encoder() {
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    commands->blitCommandEncoder();
    return commands;
  }
};

TEST_F(Validation, WhatStopsAProgramOnAMacStopsItHere) {
  const auto handler = [](MTL::CommandBuffer* /*commands*/) {};
  EXPECT_DEATH(committed()->commit(), "commit: the command buffer is already committed");
  EXPECT_DEATH(committed()->computeCommandEncoder(), "already committed");
  EXPECT_DEATH(committed()->addCompletedHandler(handler), "already committed");
  EXPECT_DEATH(committed()->addScheduledHandler(handler), "already committed");
  EXPECT_DEATH(with_open_encoder()->commit(), "commit: an encoder is still open");
  EXPECT_DEATH(with_open_encoder()->computeCommandEncoder(), "still open");
  EXPECT_DEATH(with_open_encoder()->encodeSignalEvent(device_->newEvent(), 1), "still open");
  EXPECT_DEATH(
      queue_->commandBuffer()->blitCommandEncoder()->sampleCountersInBuffer(nullptr, 0, true),
      "not supported on Apple silicon");
  EXPECT_DEATH((with_open_encoder(), pool_.reset()), "released while it was open");
}

TEST_F(Validation, AWaitMayComeBeforeAnotherThreadsCommit) {
  MTL::Buffer* x = buffer(counting(0));
  MTL::CommandBuffer* commands = queue_->commandBuffer();
  commands->enqueue();
  const std::jthread encoding([&] {
    const auto pool = NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    add(encoder, x, 5);
    encoder->endEncoding();
    commands->commit();
  });
  commands->waitUntilCompleted();
  EXPECT_EQ(contents(x), counting(5));
}

TEST_F(Validation, AnEventHoldsBackTheSchedulingOfItsCommandBufferAndOfLaterOnes) {
  MTL::SharedEvent* event = device_->newSharedEvent()->autorelease();
  MTL::CommandBuffer* held = queue_->commandBuffer();
  std::string calls;
  held->addScheduledHandler([&](MTL::CommandBuffer* /*commands*/) { calls += "scheduled "; });
  held->addCompletedHandler([&](MTL::CommandBuffer* /*commands*/) { calls += "completed"; });
  held->encodeWait(event, 2);
  held->commit();
  MTL::CommandBuffer* later = committed();
  event->setSignaledValue(1);
  EXPECT_EQ(held->status(), MTL::CommandBufferStatusCommitted);
  EXPECT_EQ(later->status(), MTL::CommandBufferStatusCommitted);
  EXPECT_EQ(calls, "");
  event->setSignaledValue(2);
  later->waitUntilScheduled();
  EXPECT_GE(later->status(), MTL::CommandBufferStatusScheduled);
  held->waitUntilCompleted();
  EXPECT_EQ(calls, "scheduled completed");
  EXPECT_GE(committed()->status(), MTL::CommandBufferStatusScheduled);
}

TEST_F(Validation, APipelinesMaximumOfThreadsMustFitTheDeviceAndTheSource) {
  constexpr const char* kCapped = R"(
    kernel void plain() {}
    [[max_total_threads_per_threadgroup(64)]] kernel void capped() {})";
  library_ = device_->newLibrary(text(kCapped), nullptr, &error_)->autorelease();
  const auto build = [&](const char* name, NS::UInteger most) {
    auto* descriptor = fresh<MTL::ComputePipelineDescriptor>();
    descriptor->setComputeFunction(library_->newFunction(text(name))->autorelease());
    descriptor->setMaxTotalThreadsPerThreadgroup(most);
    device_->newComputePipelineState(descriptor, MTL::PipelineOptionNone, nullptr, &error_)
        ->autorelease();
    return message(error_);
  };
  EXPECT_THAT(build("plain", 1025), HasSubstr("of 1025, and the limit is 1024"));
  EXPECT_THAT(build("capped", 32), HasSubstr("of 32, and its source says 64"));
  EXPECT_EQ(build("plain", 1024), "(no error)");
  EXPECT_EQ(build("capped", 64), "(no error)");
}

TEST_F(Validation, ACopyBetweenRangesThatOverlapMovesThem) {
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(blit([&](auto* encoder) { encoder->copyFromBuffer(x, 4, x, 12, 200); }), "");
  std::vector<int> expected = counting(0);
  std::iota(expected.begin() + 3, expected.begin() + 53, 1);
  EXPECT_EQ(contents(x), expected);
}

TEST_F(Validation, APlacementHeapCountsWhatLiesInIt) {
  auto* descriptor = fresh<MTL::HeapDescriptor>();
  descriptor->setSize(4096);
  descriptor->setType(MTL::HeapTypePlacement);
  MTL::Heap* heap = device_->newHeap(descriptor)->autorelease();
  const NS::UInteger allocated = device_->currentAllocatedSize();
  MTL::Buffer* part = heap->newBuffer(300, MTL::ResourceStorageModePrivate, 1024);
  EXPECT_EQ(part->allocatedSize(), device_->heapBufferSizeAndAlign(300, 0).size);
  EXPECT_EQ(heap->usedSize(), part->allocatedSize());
  EXPECT_EQ(device_->currentAllocatedSize(), allocated);
  part->release();
  EXPECT_EQ(heap->usedSize(), 0);
}

TEST_F(Validation, AnEmptiedResourceSaysSoUntilItIsTakenBack) {
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(x->setPurgeableState(MTL::PurgeableStateEmpty), MTL::PurgeableStateNonVolatile);
  EXPECT_EQ(x->setPurgeableState(MTL::PurgeableStateVolatile), MTL::PurgeableStateEmpty);
  EXPECT_EQ(x->setPurgeableState(MTL::PurgeableStateNonVolatile), MTL::PurgeableStateEmpty);
  EXPECT_EQ(x->setPurgeableState(MTL::PurgeableStateKeepCurrent), MTL::PurgeableStateNonVolatile);
}

TEST_F(Validation, AFunctionConstantThatIsReadButNotSetIsPrintedAndZero) {
  constexpr const char* kConstants = R"(
    constant int step [[function_constant(0)]];
    constant bool doubles [[function_constant(1)]];
    constant long3 bias [[function_constant(2)]];
    constant int optional [[function_constant(3)]];
    constant long shift = bias.z + 1;
    kernel void k(device int* x, uint i [[thread_position_in_grid]]) {
      x[i] += (doubles ? 2 * step : step) + shift +
              (is_function_constant_defined(optional) ? optional : 10);
    })";
  MTL::Library* library = device_->newLibrary(text(kConstants), nullptr, &error_)->autorelease();
  auto* values = MTL::FunctionConstantValues::alloc()->init()->autorelease();
  const int step = 5;
  values->setConstantValue(&step, MTL::DataTypeInt, NS::UInteger{0});
  CaptureStderr();
  MTL::Function* function = library->newFunction(text("k"), values, &error_)->autorelease();
  const std::string printed = GetCapturedStderr();
  ASSERT_NE(function, nullptr) << message(error_);
  EXPECT_THAT(printed, HasSubstr("'doubles' (index 1), which was given no value"));
  EXPECT_THAT(printed, HasSubstr("'bias'"));
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(run([&](auto* encoder) {
              encoder->setComputePipelineState(
                  device_->newComputePipelineState(function, &error_)->autorelease());
              encoder->setBuffer(x, 0, 0);
              encoder->dispatchThreads({kCount, 1, 1}, {32, 1, 1});
            }),
            "");
  EXPECT_EQ(contents(x), counting(5 + 1 + 10));
}

TEST_F(Validation, SizesThatOnlyTheDebugLayerMindsArePrintedAndRun) {
  constexpr const char* kSizes = R"(
    kernel void k(device int3& x, constant int3& a, constant int* table, threadgroup int* t) {
      t[4] = table[1500];
      threadgroup_barrier(metal::mem_flags::mem_threadgroup);
      x = x * a + t[4];
    })";
  library_ = device_->newLibrary(text(kSizes), nullptr, &error_)->autorelease();
  MTL::Buffer* x = buffer({2, 3, 5});
  std::vector<int> table(2000);
  std::iota(table.begin(), table.end(), 0);
  const int factors[] = {7, 11, 13};
  CaptureStderr();
  const std::string error = run([&](MTL::ComputeCommandEncoder* encoder) {
    encoder->setComputePipelineState(pipeline("k"));
    encoder->setBuffer(x, 0, 0);
    encoder->setBytes(factors, sizeof(factors), 1);
    encoder->setBytes(table.data(), table.size() * sizeof(int), 2);
    encoder->setThreadgroupMemoryLength(20, 0);
    encoder->dispatchThreads({1, 1, 1}, {1, 1, 1});
  });
  const std::string said = GetCapturedStderr();
  EXPECT_EQ(error, "");
  EXPECT_THAT(said, ::testing::AllOf(HasSubstr("limit is 4096"), HasSubstr("it has 12 bytes")));
  const auto* result = static_cast<const int*>(x->contents());
  EXPECT_THAT(std::vector(result, result + 3), ::testing::ElementsAre(1514, 1533, 1565));
}

TEST_F(Validation, ABufferMayEndWithinTheFirstElementOfAPointer) {
  constexpr const char* kBytes = R"(
    kernel void k(device int* x, const device float* packed, uint i [[thread_position_in_grid]]) {
      x[i] = ((const device uchar*)packed)[i];
    })";
  library_ = device_->newLibrary(text(kBytes), nullptr, &error_)->autorelease();
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(run([&](MTL::ComputeCommandEncoder* encoder) {
              encoder->setComputePipelineState(pipeline("k"));
              encoder->setBuffer(x, 0, 0);
              encoder->setBuffer(device_->newBuffer("xyz", 3, 0)->autorelease(), 0, 1);
              encoder->dispatchThreads({3, 1, 1}, {3, 1, 1});
            }),
            "");
  EXPECT_THAT(std::span(static_cast<int*>(x->contents()), 4),
              ::testing::ElementsAre('x', 'y', 'z', 3));
}

TEST_F(Validation, BlitsStopAtTheEndOfABuffer) {
  MTL::Buffer* x = buffer(counting(0));
  MTL::Buffer* y = buffer(counting(100));
  CaptureStderr();
  const std::string error = blit([&](MTL::BlitCommandEncoder* encoder) {
    encoder->fillBuffer(x, {70 * sizeof(int), x->length()}, 0xff);
    encoder->copyFromBuffer(x, 69 * sizeof(int), y, 75 * sizeof(int), 3 * sizeof(int));
  });
  EXPECT_THAT(GetCapturedStderr(),
              ::testing::AllOf(HasSubstr("fillBuffer is given 308 bytes from offset 280"),
                               HasSubstr("copyFromBuffer is given 12 bytes")));
  EXPECT_EQ(error, "");
  std::vector<int> expected = counting(0);
  std::fill(expected.begin() + 70, expected.end(), -1);
  EXPECT_EQ(contents(x), expected);
  expected = counting(100);
  expected[75] = 69;
  expected[76] = -1;
  EXPECT_EQ(contents(y), expected);
}

TEST_F(Validation, AnUnboundPointerIsNull) {
  constexpr const char* kOptional = R"(
    kernel void k(device int* x, const device int* bias, uint i [[thread_position_in_grid]]) {
      x[i] += x[i] < 0 ? bias[i] : 8;
    })";
  library_ = device_->newLibrary(text(kOptional), nullptr, &error_)->autorelease();
  MTL::Buffer* x = buffer(counting(0));
  CaptureStderr();
  const std::string error = run([&](MTL::ComputeCommandEncoder* encoder) {
    encoder->setComputePipelineState(pipeline("k"));
    encoder->setBuffer(x, 0, 0);
    encoder->dispatchThreads({kCount, 1, 1}, {32, 1, 1});
  });
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("missing an argument for 'bias'"));
  EXPECT_EQ(error, "");
  EXPECT_EQ(contents(x), counting(8));
}

TEST_F(Validation, AnUnsetThreadgroupLengthIsPrintedAndOverlapsNothing) {
  constexpr const char* kTiles = R"(
    kernel void k(device int* x, threadgroup int* unset, threadgroup int* set,
                  uint i [[thread_position_in_grid]]) {
      threadgroup int own[77];
      own[i] = x[i];
      unset[i] = 100 * x[i];
      set[i] = 10 * x[i];
      threadgroup_barrier(metal::mem_flags::mem_threadgroup);
      x[76 - i] = own[76 - i] + set[76 - i] - unset[76 - i] + 90 * x[76 - i] + 6;
    })";
  library_ = device_->newLibrary(text(kTiles), nullptr, &error_)->autorelease();
  MTL::Buffer* x = buffer(counting(0));
  CaptureStderr();
  const std::string error = run([&](MTL::ComputeCommandEncoder* encoder) {
    encoder->setComputePipelineState(pipeline("k"));
    encoder->setBuffer(x, 0, 0);
    encoder->setThreadgroupMemoryLength(320, 1);
    encoder->dispatchThreads({kCount, 1, 1}, {kCount, 1, 1});
  });
  EXPECT_THAT(GetCapturedStderr(), HasSubstr("missing a threadgroup memory length for 'unset'"));
  EXPECT_EQ(error, "");
  EXPECT_EQ(contents(x), counting(6));
}

TEST_F(Validation, ADispatchOfNothingAndAPrivateBufferFromBytesGoOn) {
  MTL::Buffer* hidden = buffer(counting(3), MTL::ResourceStorageModePrivate);
  EXPECT_EQ(run([&](MTL::ComputeCommandEncoder* encoder) {
              encoder->setComputePipelineState(pipeline("add"));
              encoder->dispatchThreadgroups({0, 0, 0}, {0, 0, 0});
              add(encoder, hidden, 4);
            }),
            "");
  MTL::Buffer* x = buffer(counting(0));
  EXPECT_EQ(blit([&](auto* encoder) { encoder->copyFromBuffer(hidden, 0, x, 0, x->length()); }),
            "");
  EXPECT_EQ(contents(x), counting(7));
}

}  // namespace
