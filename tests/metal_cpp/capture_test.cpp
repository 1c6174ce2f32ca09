#include <cstdlib>
#include <fstream>
#include <sstream>

#include "fixture.h"

namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class Capture : public MetalCpp {
 protected:
  void SetUp() override { setenv("MTL_CAPTURE_ENABLED", "1", 1); }

  void TearDown() override {
    manager_->stopCapture();
    unsetenv("MTL_CAPTURE_ENABLED");
    fs::remove_all(trace_.path);
  }

  bool start(const NS::Object* object) {
    auto* descriptor = fresh<MTL::CaptureDescriptor>();
    descriptor->setCaptureObject(object);
    descriptor->setDestination(MTL::CaptureDestinationGPUTraceDocument);
    descriptor->setOutputURL(url(trace_.path));
    return manager_->startCapture(descriptor, &error_);
  }

  MTL::CommandBuffer* commit_add(MTL::CommandQueue* queue, int step) {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    MTL::ComputeCommandEncoder* encoder = commands->computeCommandEncoder();
    add(encoder, x_, step);
    encoder->endEncoding();
    commands->commit();
    return commands;
  }

  std::string saved(const char* name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(trace_.path / name).rdbuf();
    return bytes.str();
  }

  std::ptrdiff_t captures() const { return std::distance(fs::directory_iterator(trace_.path), {}); }

  ScratchFile trace_;
  MTL::Buffer* x_ = buffer(counting(0));
  MTL::CaptureManager* manager_ = MTL::CaptureManager::sharedCaptureManager();
};

TEST_F(Capture, SavesWhatIsCommittedMeanwhileWithTheDataThatItMeets) {
  commit_add(queue_, 1);
  ASSERT_TRUE(start(device_)) << message(error_);
  EXPECT_TRUE(manager_->isCapturing());
  commit_add(queue_, 10);
  commit_add(queue_, 100);
  manager_->stopCapture();
  commit_add(queue_, 1000)->waitUntilCompleted();
  EXPECT_EQ(contents(x_), counting(1111));
  EXPECT_EQ(captures(), 2);
  EXPECT_THAT(saved("0002-add/launch.json"), HasSubstr(R"("step": 100)"));
  const std::vector<int> before = counting(11);
  EXPECT_THAT(saved("0002-add/x.npy"),
              ::testing::EndsWith(std::string(reinterpret_cast<const char*>(before.data()),
                                              sizeof(int) * before.size())));
}

TEST_F(Capture, KeepsToItsScopeAndQueue) {
  MTL::CaptureScope* scope = manager_->newCaptureScope(queue_)->autorelease();
  ASSERT_TRUE(start(scope)) << message(error_);
  commit_add(queue_, 1)->waitUntilCompleted();
  scope->beginScope();
  commit_add(device_->newCommandQueue()->autorelease(), 2)->waitUntilCompleted();
  commit_add(queue_, 3);
  scope->endScope();
  EXPECT_FALSE(manager_->isCapturing());
  commit_add(queue_, 4)->waitUntilCompleted();
  EXPECT_EQ(captures(), 1);
  EXPECT_THAT(saved("0001-add/launch.json"), HasSubstr(R"("step": 3)"));
}

TEST_F(Capture, RefusesWhatMetalRefuses) {
  EXPECT_FALSE(start(nullptr));
  EXPECT_EQ(error_->code(), MTL::CaptureErrorInvalidDescriptor);
  ASSERT_TRUE(start(queue_));
  EXPECT_FALSE(start(queue_));
  EXPECT_EQ(error_->code(), MTL::CaptureErrorAlreadyCapturing);
  manager_->stopCapture();
  EXPECT_FALSE(start(queue_));
  EXPECT_THAT(message(error_), HasSubstr("it exists"));
  unsetenv("MTL_CAPTURE_ENABLED");
  EXPECT_FALSE(manager_->supportsDestination(MTL::CaptureDestinationGPUTraceDocument));
  EXPECT_FALSE(start(queue_));
  EXPECT_EQ(error_->code(), MTL::CaptureErrorNotSupported);
}

}  // namespace
