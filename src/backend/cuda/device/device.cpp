#include <fmt/format.h>

#include <array>

#include "backend/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/device/driver.h"
#include "backend/cuda/device/memory.h"
#include "backend/cuda/device/pipeline.h"
#include "backend/cuda/device/stream.h"
#include "backend/cuda/lower/wide/wide_products.h"
#include "backend/numbering.h"

namespace anymetal::backend::cuda {
namespace {

// Aligning each threadgroup argument and variable takes shared memory too.
constexpr std::size_t kSharedMemorySlack = 1024;

class Device final : public backend::Device {
 public:
  // A context that cannot be created is reported here, not by the first call that needs it.
  Device() { driver().context(); }

  DeviceInfo info() const override {
    const Driver& api = driver();
    std::array<char, 256> name{};
    api.device_name(name.data(), name.size() - 1, api.device());
    DeviceInfo info{.name = "cuda",
                    .description = fmt::format("{} (sm_{})", name.data(), api.capability()),
                    .simd_width = kWarpSize,
                    .unified_memory = api.attribute(DeviceAttribute::Integrated) != 0};
    info.compute_units = api.attribute(DeviceAttribute::Multiprocessors);
    info.limits.threadgroup_memory =
        api.attribute(DeviceAttribute::MostSharedMemory) - kSharedMemorySlack;
    info.addresses = Addresses::Cuda;
    info.matmul_tiles = wide_tiles(Target::choose());
    api.device_memory(&info.memory, api.device());
    return info;
  }

  bool is_asynchronous() const override { return true; }

  const backend::Compiler& compiler() const override { return *compiler_; }

  std::unique_ptr<backend::Pipeline> load(const Program& program,
                                          const std::string& code) override {
    return std::make_unique<Pipeline>(program.kernel.signature, Image::from_bytes(code));
  }

  std::unique_ptr<backend::Memory> allocate(std::size_t length, Storage storage) override {
    return cuda::allocate(length, storage);
  }

  std::unique_ptr<backend::Memory> allocate_on_host(std::size_t length) override {
    return cuda::allocate_on_host(length);
  }

  std::unique_ptr<backend::Memory> wrap(void* data, std::size_t length) override {
    return cuda::wrap(data, length);
  }

  void wait_for_other_libraries() override { wait_for_all_streams(); }

  std::unique_ptr<backend::Stream> stream() override { return make_stream(); }

  std::unique_ptr<backend::Graph> record(std::span<const Command> commands) override {
    return cuda::record(commands);
  }

 private:
  std::unique_ptr<backend::Compiler> compiler_ = make_compiler();
};

const Registration kRegistration({
    .name = "cuda",
    .speed = 100,
    .unavailable = [] { return driver().problem(); },
    .open = [](const DeviceOptions&) -> std::unique_ptr<backend::Device> {
      return std::make_unique<Device>();
    },
    .compiler = make_compiler,
});

const Numbering kNumbering("cuda", [](std::optional<int> index) { return driver().choose(index); });

}  // namespace
}  // namespace anymetal::backend::cuda
