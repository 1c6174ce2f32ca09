#include "runtime/programs/kernel.h"

#include <algorithm>

#include "anymetal/archive.h"
#include "ir/log_parameter.h"
#include "ir/usage.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/programs/archive.h"
#include "runtime/programs/binding.h"
#include "runtime/programs/compile_apart.h"
#include "runtime/programs/linking.h"
#include "runtime/textures/native.h"
#include "support/files/files.h"
#include "support/function_table.h"
#include "support/near_names.h"
#include "support/sha256.h"

namespace anymetal {
namespace runtime {
namespace {

const MachineCode* archived_code(const Precompiled* precompiled, const DeviceState& device,
                                 backend::Variant variant) {
  return precompiled != nullptr
             ? precompiled->find(device.info.name, device.backend->compiler().target(), variant)
             : nullptr;
}

void require_archived(const Module& module, const DeviceState& device, std::string_view name,
                      const frontend::ConstantValues& constants) {
  const std::string& path = module.archived()->path;
  const auto precompiled = module.precompiled(name, constants);
  if (precompiled == nullptr) {
    refuse_to_compile(path, device.info.name,
                      fmt::format("the archive has no machine code for kernel '{}'{}", name,
                                  constants.empty() ? "" : " with these function constants"),
                      name, !constants.empty());
  }
  if (archived_code(precompiled.get(), device, backend::kGeneric) == nullptr) {
    const bool has_device =
        std::ranges::count(precompiled->code, device.info.name, &MachineCode::device) != 0;
    refuse_to_compile(
        path, device.info.name,
        fmt::format("the archive has no machine code of kernel '{}' for {} '{}'", name,
                    has_device ? "this model of device" : "device", device.info.name));
  }
}

Library library_of(const Device& device, Program program, bool is_archive_only) {
  return Access::make<Library>(
      std::make_shared<LibraryState>(Access::shared(device), std::move(program), is_archive_only));
}

Library archived_library(const Device& device, std::string_view bytes,
                         const std::filesystem::path& path) {
  auto program = std::make_shared<ProgramState>(read_archive(bytes, path.string(), device.name()));
  return library_of(device, Access::make<Program>(std::move(program)), true);
}

}  // namespace

KernelState::KernelState(std::shared_ptr<DeviceState> device, Specialization specialization)
    : device_(std::move(device)),
      specialization_(std::move(specialization)),
      signature_(ir::without_log_buffer(full_signature())),
      // Neither a checker nor a device with its own textures gains speed, and an archive that fits
      // is there to spare compilation.
      gains_from_known_resources_(std::ranges::any_of(signature_.parameters, takes_ids) &&
                                  !device_->finds_hazards && graphics_of(*device_) == nullptr &&
                                  archived_code(specialization_.precompiled.get(), *device_,
                                                backend::kGeneric) == nullptr) {
  check_limits(signature(), device_->info.limits);
}

KernelState& KernelState::knowing(const KnownWords& known) {
  constexpr std::size_t kMostDerived = 8;
  std::unique_lock lock(derived_mutex_);
  if (const auto found = derived_.find(known); found != derived_.end()) {
    return *found->second;
  }
  if (derived_.size() >= kMostDerived ||
      std::ranges::none_of(known, [](const auto& word) { return word.has_value(); })) {
    return *this;
  }
  lock.unlock();
  auto derived =
      std::make_shared<KernelState>(device_, compile_apart([self = shared_from_this(), known] {
                                      return self->specialization_.knowing(known);
                                    }));
  lock.lock();
  return *derived_.emplace(known, std::move(derived)).first->second;
}

const KernelState::Built* KernelState::find(backend::Variant variant) const {
  const Built* built = newest_.load(std::memory_order_acquire);
  while (built != nullptr && built->variant != variant) {
    built = built->next.get();
  }
  return built;
}

const backend::Pipeline& KernelState::pipeline(backend::Variant of_grid,
                                               backend::Variant of_arguments) {
  if (const Built* built = find(of_grid | of_arguments)) {
    return *built->pipeline;
  }
  return *compile_apart([self = shared_from_this(), of_grid, of_arguments] {
    const std::lock_guard lock(self->mutex_);
    return self->build(of_grid | of_arguments, of_grid).pipeline.get();
  });
}

const KernelState::Built& KernelState::build(backend::Variant variant, backend::Variant of_grid) {
  if (const Built* built = find(variant)) {
    return *built;
  }
  const auto archived = [&](backend::Variant wanted) {
    return archived_code(specialization_.precompiled.get(), *device_, wanted);
  };
  std::shared_ptr<const backend::Pipeline> pipeline;
  const auto offered = offered_.find(variant);
  const MachineCode* code = offered != offered_.end() ? &offered->second : archived(variant);
  if (code == nullptr && archived(backend::kGeneric) != nullptr) {
    // An archive that fits is there to spare compilation, so more general code stands in.
    pipeline = build(archived(of_grid) != nullptr ? of_grid : backend::kGeneric, of_grid).pipeline;
  } else {
    backend::Device& backend = *device_->backend;
    const double start = now();
    pipeline = backend.load(
        specialization_.program,
        code != nullptr ? code->bytes
                        : specialization_.compile(device_->info.name, backend.compiler(), variant));
    count(&Counters::pipelines);
    if (trace::is_on()) {
      trace::loaded(start, *this, variant);
    }
  }
  built_ = std::make_unique<const Built>(Built{variant, std::move(pipeline), std::move(built_)});
  newest_.store(built_.get(), std::memory_order_release);
  return *built_;
}

bool KernelState::uses(std::size_t parameter) {
  const std::lock_guard lock(mutex_);
  if (used_.empty()) {
    used_ = ir::used_parameters(specialization_.program.kernel);
  }
  return used_[parameter];
}

unsigned KernelState::threadgroup_axes() {
  if (threadgroup_axes_ == 0) {
    const Busy busy;
    threadgroup_axes_ = ir::threadgroup_axes(specialization_.program.kernel);
  }
  return threadgroup_axes_;
}

void KernelState::offer(const std::vector<MachineCode>& code) {
  const std::lock_guard lock(mutex_);
  for (const MachineCode& one : code) {
    offered_.emplace(one.variant, one);
  }
}

std::vector<MachineCode> KernelState::machine_code() {
  const std::lock_guard lock(mutex_);
  std::vector<MachineCode> code;
  code.reserve(offered_.size());
  for (const auto& [variant, one] : offered_) {
    code.push_back(one);
  }
  if (archived_code(specialization_.precompiled.get(), *device_, backend::kGeneric) != nullptr) {
    return code;  // Its library brings the rest.
  }
  const std::string& name = device_->info.name;
  const backend::Compiler& compiler = device_->backend->compiler();
  for (const Built* built = built_.get(); built != nullptr; built = built->next.get()) {
    if (!offered_.contains(built->variant)) {
      code.push_back({name, compiler.target(), built->variant,
                      specialization_.compile(name, compiler, built->variant)});
    }
  }
  return code;
}

std::uint32_t KernelState::max_threads(const backend::Pipeline& pipeline) const {
  const std::uint32_t declared = signature().max_threads_per_threadgroup;
  return std::min({device_->info.limits.threads_per_threadgroup,
                   pipeline.max_threads_per_threadgroup(), declared != 0 ? declared : UINT32_MAX});
}

PipelineInfo KernelState::describe(const backend::Pipeline& pipeline,
                                   std::optional<std::uint32_t> threads) const {
  const std::uint32_t most = max_threads(pipeline);
  const backend::Footprint footprint = pipeline.footprint(threads.value_or(most));
  return {.max_threads_per_threadgroup = most,
          .simd_width = device()->info.simd_width,
          .static_threadgroup_memory = signature().static_threadgroup_memory,
          .registers = footprint.registers,
          .spilled_bytes = footprint.spilled_bytes,
          .threadgroups = footprint.threadgroups};
}

std::shared_ptr<KernelState> LibraryState::kernel(std::string_view name, const Constants& constants,
                                                  std::span<const LinkedFunction> functions) {
  const Module& module = state_of(program).module_of(name);
  std::pair key(std::string(name), state_of(program).resolve(name, constants));
  std::unique_lock lock(mutex_);
  if (const auto found = kernels_.find(key); found != kernels_.end() && functions.empty()) {
    return found->second;
  }
  lock.unlock();
  if (is_archive_only_ && !functions.empty()) {
    fail<CompileError>(
        "{}: an archive holds no machine code with linked functions, and archive-only mode "
        "compiles nothing",
        module.archived()->path);
  }
  if (is_archive_only_) {
    require_archived(module, *device, name, key.second);
  }
  auto kernel = std::make_shared<KernelState>(
      device, compile_apart([owner = program, key, callees = find_callees(program, functions),
                             checks = device->info.finds_hazards] {
        return specialize(state_of(owner), key.first, key.second,
                          frontend::MissingConstants::Undefined, callees, checks);
      }));
  if (!functions.empty()) {
    key.first = kernel->specialization().key.bytes();
  }
  lock.lock();
  return kernels_.emplace(std::move(key), std::move(kernel)).first->second;
}

}  // namespace runtime

using runtime::Access;
using runtime::state_of;

Device Kernel::device() const { return Access::make<Device>(state_of(*this).device()); }

const std::string& Kernel::name() const { return signature().name; }

const Signature& Kernel::signature() const { return state_of(*this).signature(); }

const Parameter& Kernel::parameter(std::string_view name) const {
  return *runtime::find_parameter(signature(), {name, Bytes()});
}

bool Kernel::uses(std::string_view parameter) const {
  return state_of(*this).uses(&this->parameter(parameter) - signature().parameters.data());
}

std::uint64_t Kernel::function_pointer(std::string_view function) const {
  const std::vector<std::string>& linked = state_of(*this).specialization().linked_functions;
  if (std::ranges::find(linked, function) == linked.end()) {
    fail<BindingError>("'{}' is not among the functions that are linked to kernel '{}'{}", function,
                       name(), suggest_names(function, linked, "functions"));
  }
  return function_number(function);
}

Buffer Kernel::function_table(std::span<const std::string> functions) const {
  std::vector<std::uint64_t> words = {functions.size()};
  for (const std::string& function : functions) {
    words.push_back(function.empty() ? 0 : function_pointer(function));
  }
  const std::span bytes = std::as_bytes(std::span(words));
  Buffer table = device().buffer(bytes.size());
  table.write(bytes);
  return table;
}

PipelineInfo Kernel::pipeline() const {
  runtime::KernelState& kernel = state_of(*this);
  return kernel.describe(kernel.pipeline(backend::kGeneric, backend::kGeneric), {});
}

PipelineInfo Kernel::pipeline(const Launch& launch, Arguments arguments) const {
  runtime::KernelState& kernel = state_of(*this);
  const std::optional<backend::Grid> grid = runtime::grid_of(launch, name());
  if (!grid) {
    return pipeline();
  }
  runtime::Recording scratch;
  const backend::Pipeline& chosen =
      arguments.empty() ? runtime::pipeline_for(kernel, launch, *grid, backend::kGeneric)
                        : *runtime::bind(kernel, launch, arguments, scratch)->pipeline;
  return kernel.describe(chosen, launch.threadgroup.volume());
}

Device Library::device() const { return Access::make<Device>(state_of(*this).device); }

Program Library::program() const { return state_of(*this).program; }

const std::vector<std::string>& Library::kernel_names() const {
  return state_of(*this).program.kernel_names();
}

Kernel Library::kernel(std::string_view name, const Constants& constants) const {
  return kernel(name, constants, {});
}

Kernel Library::kernel(std::string_view name, const Constants& constants,
                       std::span<const LinkedFunction> functions) const {
  return Access::make<Kernel>(state_of(*this).kernel(name, constants, functions));
}

Library Device::library(const Program& program) const {
  return runtime::library_of(*this, program, false);
}

Library Device::compile(std::string_view source, const CompileOptions& options,
                        std::string_view name) const {
  return library(Program::compile(source, options, name));
}

Library Device::load(const std::filesystem::path& path, const CompileOptions& options) const {
  return library(Program::load(path, options));
}

Library Device::load_archive_only(const std::filesystem::path& path) const {
  return runtime::archived_library(*this, read_file(path), path);
}

std::string archive_digest(const std::filesystem::path& path) {
  return "sha256:" + sha256(read_file(path));
}

Library load_archive_only(const Device& device, const std::filesystem::path& path,
                          std::string_view digest) {
  // The bytes that are checked are those that are loaded, whatever happens to the file.
  const std::string bytes = read_file(path);
  runtime::require_digest(bytes, path.string(), digest);
  return runtime::archived_library(device, bytes, path);
}

}  // namespace anymetal
