// Runs the kernel `k` of the source in its argument, in two threadgroups of 32. Buffers 0 and 3 are
// the same ones, buffer 1 is zeros, and buffer 2 is from a heap and unwritten.
#include <Metal/Metal.hpp>
#include <vector>

int main(int /*count*/, char** words) {
  NS::AutoreleasePool::alloc()->init();
  auto* device = MTL::CreateSystemDefaultDevice();
  auto* library =
      device->newLibrary(NS::String::string(words[1], NS::UTF8StringEncoding), nullptr, nullptr);
  auto* function = library->newFunction(MTLSTR("k"));
  auto* shape = MTL::HeapDescriptor::alloc()->init();
  shape->setSize(4096);
  const std::vector<float> ones(128, 1);
  auto* x = device->newBuffer(ones.data(), 512, 0);

  auto* commands = device->newCommandQueue()->commandBuffer();
  auto* encoder = commands->computeCommandEncoder();
  encoder->setComputePipelineState(device->newComputePipelineState(function, nullptr));
  encoder->setBuffer(x, 0, 0);
  encoder->setBuffer(device->newBuffer(512, 0), 0, 1);
  encoder->setBuffer(device->newHeap(shape)->newBuffer(512, MTL::ResourceStorageModePrivate), 0, 2);
  encoder->setBuffer(x, 0, 3);
  encoder->dispatchThreadgroups(MTL::Size(2, 1, 1), MTL::Size(32, 1, 1));
  encoder->endEncoding();
  commands->commit();
  commands->waitUntilCompleted();
  return commands->status() == MTL::CommandBufferStatusCompleted ? 0 : 1;
}
