#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "anymetal/kernel.h"
#include "anymetal/program.h"
#include "backend/backend.h"
#include "runtime/programs/module.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

class KernelState : public std::enable_shared_from_this<KernelState> {
 public:
  KernelState(std::shared_ptr<DeviceState> device, Specialization specialization);

  const std::shared_ptr<DeviceState>& device() const { return device_; }
  const Signature& signature() const { return signature_; }
  const Specialization& specialization() const { return specialization_; }

  /// The signature as the back end has it, which may end in the log buffer.
  const Signature& full_signature() const { return specialization_.program.kernel.signature; }

  /// The pipeline for the variant that these two parts make up, built at its first use.
  const backend::Pipeline& pipeline(backend::Variant of_grid, backend::Variant of_arguments);

  /// Whether code for the formats and samplers of a dispatch is worth compiling.
  bool gains_from_known_resources() const { return gains_from_known_resources_; }

  /// The kernel for such bindings only, which lives as long as this one. After a few of them it is
  /// this one, which takes any.
  KernelState& knowing(const KnownWords& known);

  /// The most threads in a threadgroup that the device, the source and the pipeline all allow.
  std::uint32_t max_threads(const backend::Pipeline& pipeline) const;

  PipelineInfo describe(const backend::Pipeline& pipeline,
                        std::optional<std::uint32_t> threads) const;

  /// By position in the signature. The first call optimises the kernel to find out.
  bool uses(std::size_t parameter);

  /// See `ir::threadgroup_axes`.
  unsigned threadgroup_axes();

  /// Code for this kernel and device, which spares compiling those variants.
  void offer(const std::vector<MachineCode>& code);

  /// What was offered, and the code of the variants that were built.
  std::vector<MachineCode> machine_code();

 private:
  /// A list that only grows, so that dispatches read it without a lock.
  struct Built {
    backend::Variant variant = backend::kGeneric;
    std::shared_ptr<const backend::Pipeline> pipeline;
    std::unique_ptr<const Built> next;
  };

  const Built* find(backend::Variant variant) const;
  const Built& build(backend::Variant variant, backend::Variant of_grid);

  std::shared_ptr<DeviceState> device_;
  Specialization specialization_;
  Signature signature_;
  bool gains_from_known_resources_;
  Mutex derived_mutex_;
  std::map<KnownWords, std::shared_ptr<KernelState>> derived_;
  Mutex mutex_;
  std::unique_ptr<const Built> built_;
  std::atomic<const Built*> newest_ = nullptr;
  std::vector<bool> used_;
  std::atomic<unsigned> threadgroup_axes_ = 0;  ///< 0 until it is asked for.
  std::map<backend::Variant, MachineCode> offered_;
};

class LibraryState {
 public:
  LibraryState(std::shared_ptr<DeviceState> device, Program program, bool is_archive_only)
      : device(std::move(device)), program(std::move(program)), is_archive_only_(is_archive_only) {}

  std::shared_ptr<KernelState> kernel(std::string_view name, const Constants& constants,
                                      std::span<const LinkedFunction> functions);

  const std::shared_ptr<DeviceState> device;
  const Program program;

 private:
  const bool is_archive_only_;
  Mutex mutex_;
  std::map<std::pair<std::string, frontend::ConstantValues>, std::shared_ptr<KernelState>> kernels_;
};

}  // namespace anymetal::runtime
