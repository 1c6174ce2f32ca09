// Compute pipelines and binary archives.
#include "pipeline.h"

#include <algorithm>
#include <array>

#include "anymetal/pipeline_archive.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {

template <>
struct Impl<MTL::BinaryArchive> final : MTL::BinaryArchive {
  explicit Impl(PipelineArchive archive) : held(std::move(archive)) {}

  PipelineArchive held;
};

namespace {

bool has_64_bit_atomic(const Type& type) {
  return (type.kind == Type::Kind::Scalar && type.size == sizeof(std::uint64_t) &&
          type.name.find("atomic") != std::string::npos) ||
         std::ranges::any_of(type.fields, has_64_bit_atomic, &Field::type);
}

void add_linked(const NS::Array* functions, bool is_private, std::vector<Linked>& linked) {
  for (NS::UInteger i = 0; i < functions->count(); ++i) {
    const auto* function = functions->object<MTL::Function>(i);
    if (function->functionType() != MTL::FunctionTypeVisible) {
      fail("'{}' cannot be linked: it is not a [[visible]] function", text_of(function->name()));
    }
    if (std::ranges::none_of(linked,
                             [&](const Linked& one) { return one.function.get() == function; })) {
      linked.push_back({keep(function), is_private});
    }
  }
}

}  // namespace

std::vector<Linked> linked_by(const MTL::LinkedFunctions* lists) {
  std::vector<Linked> linked;
  add_linked(lists->functions(), false, linked);
  add_linked(lists->binaryFunctions(), false, linked);
  add_linked(lists->privateFunctions(), true, linked);
  return linked;
}

Kernel kernel_of(const MTL::Function* function, std::span<const Linked> linked,
                 MTL::FunctionType type) {
  if (function == nullptr) {
    fail("a pipeline needs a function, and this one is null; does the library have the {}?",
         noun_of(type));
  }
  if (function->functionType() != type) {
    fail("'{}' is a {}, and a pipeline needs a {}", impl(function).kernel_name,
         noun_of(function->functionType()), noun_of(type));
  }
  std::vector<LinkedFunction> functions;
  for (const Linked& one : linked) {
    const Impl<MTL::Function>& callee = impl(one.function.get());
    functions.push_back({callee.kernel_name, callee.library.program(), callee.constants,
                         std::string(text_of(callee.shown_name.get()))});
  }
  Kernel kernel = impl(function).kernel(functions);
  if (!impl(function).values && !kernel.signature().constants.empty()) {
    tolerate(
        kernel.device(),
        fmt::format("{} '{}' has the function constant '{}', and makes no pipeline until it is "
                    "specialised; give newFunction constant values, even if they are empty",
                    noun_of(type), kernel.name(), kernel.signature().constants.front().name));
  }
  const PosedChip& chip = impl(function->device()).chip;
  for (const Parameter& parameter : kernel.signature().parameters) {
    if (!chip.has_64_bit_atomics() && has_64_bit_atomic(parameter.type) &&
        kernel.uses(parameter.name)) {
      fail("kernel '{}' uses 64-bit atomics in '{}', which the {} lacks (ANYMETAL_GPU={})",
           kernel.name(), parameter.name, chip.name, chip.key);
    }
  }
  return kernel;
}

}  // namespace anymetal::metal_cpp

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using anymetal::fail;
using anymetal::Kernel;

void look_up(const Kernel& kernel, const NS::Array* archives, PipelineOption options) {
  bool is_found = false;
  for (NS::UInteger i = 0; i < archives->count(); ++i) {
    is_found |= impl(archives->object<BinaryArchive>(i)).held.supply(kernel);
  }
  if (!is_found && (options & PipelineOptionFailOnBinaryArchiveMiss) != 0) {
    fail(
        "kernel '{}', with this source and these options and constants, is in none of the {} "
        "binary archives",
        kernel.name(), archives->count());
  }
}

void check_most_threads(const Kernel& kernel, std::size_t most) {
  if (const std::size_t limit = kernel.device().info().limits.threads_per_threadgroup;
      most > limit) {
    fail(
        "the pipeline of kernel '{}' has a maxTotalThreadsPerThreadgroup of {}, and the limit is "
        "{}",
        kernel.name(), most, limit);
  }
  if (const std::size_t declared = kernel.signature().max_threads_per_threadgroup;
      most != 0 && declared != 0 && most != declared) {
    fail(
        "the pipeline of kernel '{}' has a maxTotalThreadsPerThreadgroup of {}, and its source "
        "says {}; make them equal, or leave one out",
        kernel.name(), most, declared);
  }
}

// Whether the work went without an error.
template <class Work>
bool succeeds(NS::Error** error, NS::ErrorDomain domain, NS::Integer code, Work work) {
  return or_error(error, domain, code, [&] {
    work();
    return true;
  });
}

}  // namespace

ComputePipelineState* Device::newComputePipelineState(
    const Function* function, PipelineOption options,
    const AutoreleasedComputePipelineReflection* reflection, NS::Error** error) {
  const auto descriptor = NS::TransferPtr(ComputePipelineDescriptor::alloc()->init());
  descriptor->setComputeFunction(function);
  return newComputePipelineState(descriptor.get(), options, reflection, error);
}

ComputePipelineState* Device::newComputePipelineState(
    const ComputePipelineDescriptor* descriptor, PipelineOption options,
    const AutoreleasedComputePipelineReflection* reflection, NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, [&] {
    const Function* function = descriptor->computeFunction();
    std::vector<Linked> linked = linked_by(descriptor->linkedFunctions());
    const Kernel kernel = kernel_of(function, linked);
    check_most_threads(kernel, descriptor->maxTotalThreadsPerThreadgroup());
    look_up(kernel, descriptor->binaryArchives(), options);
    const auto state = NS::TransferPtr(make<ComputePipelineState>(this, kernel));
    state->setLabel(descriptor->label());
    state->linked = std::move(linked);
    state->has_whole_simdgroups = descriptor->threadGroupSizeIsMultipleOfThreadExecutionWidth();
    state->supports_indirect_commands = descriptor->supportIndirectCommandBuffers();
    if (descriptor->supportAddingBinaryFunctions()) {
      state->extensible = NS::TransferPtr(descriptor->copy());
    }
    const CompileOptions* compiled = impl(function).options.get();
    state->limit_threads(compiled->maxTotalThreadsPerThreadgroup());
    state->limit_threads(descriptor->maxTotalThreadsPerThreadgroup());
    const Size required = descriptor->requiredThreadsPerThreadgroup();
    state->requiredThreadsPerThreadgroup_ =
        required.width != 0 ? required : compiled->requiredThreadsPerThreadgroup();
    if (wants_reflection(options)) {
      state->reflection_ = Builder::reflect(kernel);
    }
    give_reflection(state->reflection_, reflection);
    return state->retain();
  });
}

ComputePipelineState* ComputePipelineState::newComputePipelineState(const NS::Array* functions,
                                                                    NS::Error** error) {
  NS::SharedPtr<ComputePipelineDescriptor> descriptor;
  const auto extend = [&] {
    if (!impl(this).extensible) {
      fail("functions can be added only to a pipeline made with supportAddingBinaryFunctions");
    }
    std::vector<Linked> linked = impl(this).linked;
    add_linked(functions, false, linked);
    std::array<std::vector<NS::SharedPtr<Function>>, 2> by_privacy;
    for (const Linked& one : linked) {
      by_privacy[one.is_private ? 1 : 0].push_back(one.function);
    }
    const auto lists = NS::TransferPtr(LinkedFunctions::alloc()->init());
    lists->setFunctions(array_of(by_privacy[0]).get());
    lists->setPrivateFunctions(array_of(by_privacy[1]).get());
    descriptor = NS::TransferPtr(impl(this).extensible->copy());
    descriptor->setLinkedFunctions(lists.get());
  };
  return !is_nil(this) && succeeds(error, LibraryErrorDomain, LibraryErrorUnsupported, extend)
             ? device()->newComputePipelineState(descriptor.get(), PipelineOptionNone, nullptr,
                                                 error)
             : nullptr;
}

void ComputePipelineDescriptor::reset() {
  if (is_nil(this)) {
    return;
  }
  setLabel(nullptr);
  setComputeFunction(nullptr);
  setLinkedFunctions(nullptr);
  setBinaryArchives(nullptr);
  setMaxTotalThreadsPerThreadgroup(0);
  setThreadGroupSizeIsMultipleOfThreadExecutionWidth(false);
  setSupportIndirectCommandBuffers(false);
  setSupportAddingBinaryFunctions(false);
  setRequiredThreadsPerThreadgroup({0, 0, 0});
  setMaxCallStackDepth(1);
  setShaderValidation(ShaderValidationDefault);
  buffers_.set(nullptr);
}

NS::UInteger ComputePipelineState::maxTotalThreadsPerThreadgroup() const {
  return is_nil(this) ? 0 : impl(this).most_threads;
}

NS::UInteger ComputePipelineState::threadExecutionWidth() const {
  return is_nil(this) ? 0 : impl(this).kernel.device().info().simd_width;
}

NS::UInteger ComputePipelineState::staticThreadgroupMemoryLength() const {
  return is_nil(this) ? 0 : impl(this).kernel.signature().static_threadgroup_memory;
}

bool ComputePipelineState::supportIndirectCommandBuffers() const {
  return !is_nil(this) && impl(this).supports_indirect_commands;
}

ShaderValidation ComputePipelineState::shaderValidation() const {
  if (is_nil(this)) {
    return {};
  }
  return impl(device()).held.info().finds_hazards ? ShaderValidationEnabled
                                                  : ShaderValidationDisabled;
}

BinaryArchive* Device::newBinaryArchive(const BinaryArchiveDescriptor* descriptor,
                                        NS::Error** error) {
  if (is_nil(this)) {
    return nullptr;
  }
  return or_error(error, BinaryArchiveDomain, BinaryArchiveErrorInvalidFile, [&] {
    const NS::URL* url = descriptor->url();
    return make<BinaryArchive>(this, url != nullptr ? anymetal::PipelineArchive::load(path_of(url))
                                                    : anymetal::PipelineArchive());
  });
}

bool BinaryArchive::addComputePipelineFunctions(const ComputePipelineDescriptor* descriptor,
                                                NS::Error** error) {
  return !is_nil(this) &&
         succeeds(error, BinaryArchiveDomain, BinaryArchiveErrorCompilationFailure, [&] {
           impl(this).held.add(
               kernel_of(descriptor->computeFunction(), linked_by(descriptor->linkedFunctions())));
         });
}

bool BinaryArchive::addFunction(const FunctionDescriptor* descriptor, const Library* library,
                                NS::Error** error) {
  if (is_nil(this)) {
    return false;
  }
  const auto function =
      NS::TransferPtr(const_cast<Library*>(library)->newFunction(descriptor, error));
  return function &&
         succeeds(error, BinaryArchiveDomain, BinaryArchiveErrorCompilationFailure, [&] {
           // Only a kernel has code apart from the pipelines that it is put in.
           if (function->functionType() == FunctionTypeKernel) {
             impl(this).held.add(kernel_of(function.get()));
           }
         });
}

bool BinaryArchive::serializeToURL(const NS::URL* url, NS::Error** error) {
  return !is_nil(this) && succeeds(error, BinaryArchiveDomain, BinaryArchiveErrorInvalidFile,
                                   [&] { impl(this).held.save(path_of(url)); });
}

}  // namespace MTL
