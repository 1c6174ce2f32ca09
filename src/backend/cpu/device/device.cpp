#include <chrono>

#include "backend/backend.h"
#include "backend/cpu/compiler.h"
#include "backend/cpu/device/pipeline.h"
#include "backend/host/bounds.h"
#include "backend/host/commands.h"
#include "backend/host/machine.h"
#include "backend/host/matmul_tiles.h"
#include "backend/host/memory.h"

namespace anymetal::backend::cpu {
namespace {

/// What a core's second-level cache holds with room to spare.
constexpr std::size_t kNativeThreadgroupMemory = 256 << 10;

class CpuStream final : public Stream {
 public:
  CpuStream(host::Workers& workers, double time_limit)
      : workers_(workers), time_limit_(time_limit) {}

  std::unique_ptr<Work> submit(std::span<const Command> commands,
                               const std::atomic<bool>& cancelled) override {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    host::claim_signals();
    Outcome outcome;
    for (const Command& command : commands) {
      if (const auto* copy = std::get_if<Copy>(&command)) {
        host::execute(*copy);
      } else if (const auto* fill = std::get_if<Fill>(&command)) {
        host::execute(*fill);
      } else if (const auto* dispatch = std::get_if<Dispatch>(&command)) {
        const auto& pipeline = static_cast<const CpuPipeline&>(*dispatch->pipeline);
        if (std::optional<Finding> finding =
                pipeline.run(*dispatch, workers_, cancelled, time_limit_)) {
          outcome.findings.push_back(std::move(*finding));
          break;
        }
      }
    }
    outcome.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return std::make_unique<host::FinishedWork>(std::move(outcome));
  }

 private:
  host::Workers& workers_;
  double time_limit_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : processor_(host::Machine::of("cpu").processor()),
        compiler_(processor_),
        workers_(options.threads),
        time_limit_(options.time_limit) {}

  DeviceInfo info() const override {
    return {.name = "cpu",
            .description = processor_.name,
            .simd_width = kLanes,
            .compute_units = workers_.threads(),
            .memory = host::usable_memory(),
            .limits = {.threads_per_threadgroup = kMaxThreads,
                       .threadgroup_memory = kNativeThreadgroupMemory},
            .matmul_tiles = host::matmul_tiles(),
            .addresses = Addresses::Host,
            .wraps_host_memory = true,
            .vector_lanes = true,
            .many_registers = host::has_many_registers(processor_)};
  }

  bool is_asynchronous() const override { return false; }
  const Compiler& compiler() const override { return compiler_; }

  std::unique_ptr<Pipeline> load(const Program& program, const std::string& code) override {
    return std::make_unique<CpuPipeline>(program.kernel.signature, Code::from_bytes(code));
  }

  std::unique_ptr<Memory> allocate(std::size_t length, Storage storage) override {
    return std::make_unique<host::HostMemory>(length, storage);
  }

  std::unique_ptr<Memory> wrap(void* data, std::size_t length) override {
    return std::make_unique<host::LentMemory>(data, length);
  }

  std::unique_ptr<Stream> stream() override {
    return std::make_unique<CpuStream>(workers_, time_limit_);
  }

 private:
  host::Processor processor_;
  CpuCompiler compiler_;
  host::Workers workers_;
  double time_limit_;
};

const Registration registration({
    .name = "cpu",
    .speed = 10,
    .unavailable = [] { return std::string(); },
    .open = [](const DeviceOptions& options) -> std::unique_ptr<Device> {
      return std::make_unique<CpuDevice>(options);
    },
    .compiler = []() -> std::unique_ptr<Compiler> {
      return std::make_unique<CpuCompiler>(host::Machine::of("cpu").processor());
    },
});

}  // namespace
}  // namespace anymetal::backend::cpu
