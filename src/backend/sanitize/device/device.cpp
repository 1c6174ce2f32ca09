#include <bit>

#include "backend/host/machine.h"
#include "backend/host/matmul_tiles.h"
#include "backend/host/memory.h"
#include "backend/sanitize/compiler.h"
#include "backend/sanitize/device/objects.h"
#include "backend/sanitize/device/stream.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

class SanitizeDevice final : public Device {
 public:
  explicit SanitizeDevice(const DeviceOptions& options)
      : options_(options), compiler_(options.sanitize) {
    const std::uint32_t width = options.sanitize.simd_width;
    if (width < 4 || width > 64 || !std::has_single_bit(width)) {
      fail<LimitError>("the SIMD width is {}, but must be 4, 8, 16, 32 or 64", width);
    }
    if (options.sanitize.cpu_tilings && width != 32) {
      fail("the tilings of 'cpu' are for a SIMD width of 32, not {}; leave one option out", width);
    }
  }

  DeviceInfo info() const override {
    DeviceInfo info{.name = "sanitize",
                    .description = "one thread at a time on the CPU, with every access checked",
                    .simd_width = options_.sanitize.simd_width,
                    .memory = host::usable_memory(),
                    .wraps_host_memory = true,
                    .vector_lanes = options_.sanitize.cpu_tilings,
                    .finds_hazards = true};
    // No product is fast here, but the kernels that other devices get should be the ones checked.
    if (info.vector_lanes) {
      info.matmul_tiles = host::matmul_tiles();
      info.many_registers = host::has_many_registers(host::Machine::of("cpu").processor());
    } else if (info.simd_width == 32) {
      for (const DataType type : {DataType::Float16, DataType::BFloat16, DataType::Float32}) {
        info.matmul_tiles.push_back({.type = type, .rows = 32, .columns = 64, .simdgroups = 4});
      }
    }
    return info;
  }

  bool is_asynchronous() const override { return false; }

  const Compiler& compiler() const override { return compiler_; }

  std::unique_ptr<Pipeline> load(const Program& program, const std::string& code) override {
    return std::make_unique<SanitizePipeline>(program, code);
  }

  std::unique_ptr<Memory> allocate(std::size_t length, Storage storage) override {
    return std::make_unique<SanitizeMemory>(length, storage);
  }

  std::unique_ptr<Memory> wrap(void* data, std::size_t length) override {
    return std::make_unique<SanitizeMemory>(data, length);
  }

  std::unique_ptr<Stream> stream() override { return std::make_unique<SanitizeStream>(options_); }

 private:
  DeviceOptions options_;
  SanitizeCompiler compiler_;
};

const Registration kRegistration({
    .name = "sanitize",
    .speed = 0,
    .unavailable = [] { return std::string(); },
    .open = [](const DeviceOptions& options) -> std::unique_ptr<Device> {
      return std::make_unique<SanitizeDevice>(options);
    },
    .compiler = []() -> std::unique_ptr<Compiler> {
      return std::make_unique<SanitizeCompiler>(SanitizeOptions());
    },
});

}  // namespace
}  // namespace anymetal::backend::sanitize
