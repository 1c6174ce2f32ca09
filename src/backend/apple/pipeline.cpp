#include "backend/apple/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "frontend/air/container/library.h"
#include "ir/log_parameter.h"
#include "support/fail.h"
#include "support/function_table.h"
#include "support/metal_types.h"

namespace anymetal::backend::apple {
namespace {

constexpr std::size_t kLibrariesKept = 32;

// From a name that ends in "3.2", say.
MTL::LanguageVersion version_of(std::string_view standard) {
  const auto digit = [&](std::size_t from_end) {
    return standard[standard.size() - from_end] - '0';
  };
  return static_cast<MTL::LanguageVersion>(digit(3) << 16 | digit(1));
}

// An older metal-cpp has one flag for both switches, and the safer of the two has to decide it.
template <typename Options>
void set_math(Options& target, const CompileOptions& options) {
  const bool fast_functions = options.math_functions == MathFunctions::Fast;
  target.setFastMathEnabled(options.math_mode != MathMode::Safe && fast_functions);
  if constexpr (requires { target.mathMode(); }) {
    if (__builtin_available(macOS 15, iOS 18, *)) {
      target.setMathMode(static_cast<decltype(target.mathMode())>(options.math_mode));
      target.setMathFloatingPointFunctions(
          static_cast<decltype(target.mathFloatingPointFunctions())>(options.math_functions));
    }
  }
}

NS::SharedPtr<MTL::CompileOptions> to_metal(const CompileOptions& options) {
  std::vector<const NS::Object*> names;
  std::vector<const NS::Object*> values;
  for (const auto& [name, value] : options.defines) {
    names.push_back(apple::to_metal(name));
    values.push_back(apple::to_metal(value));
  }
  auto result = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
  result->setPreprocessorMacros(
      NS::Dictionary::dictionary(values.data(), names.data(), names.size()));
  result->setLanguageVersion(version_of(options.std));
  set_math(*result.get(), options);
  return result;
}

NS::SharedPtr<MTL::FunctionConstantValues> constants_of(const Program& program) {
  auto values = NS::TransferPtr(MTL::FunctionConstantValues::alloc()->init());
  for (const FunctionConstant& constant : program.kernel.signature.constants) {
    if (const auto given = program.constants.find(constant.index);
        given != program.constants.end()) {
      values->setConstantValue(given->second.data(), metal_types::data_type_of(constant.type),
                               NS::UInteger{constant.index});
    }
  }
  return values;
}

bool can_hold_address(const Type& type) {
  return type.kind == Type::Kind::Pointer || type.kind == Type::Kind::Texture ||
         size_of(type.scalar) == sizeof(std::uint64_t) ||
         std::ranges::any_of(type.fields, can_hold_address, &Field::type);
}

bool has_function_table(const Type& type) {
  return names_function_table(type.name) ||
         std::ranges::any_of(type.fields, has_function_table, &Field::type);
}

// Metal takes a tensor or a table as an object of its own, where our other devices take its bytes.
void refuse_objects(const Signature& signature) {
  for (const Parameter& parameter : signature.parameters) {
    if (has_function_table(parameter.type)) {
      fail<CompileError>("the apple device cannot bind the function table in '{}' of kernel '{}'",
                         parameter.name, signature.name);
    }
    if (parameter.type.name.starts_with("metal::tensor<")) {
      fail<CompileError>(
          "the apple device cannot bind the tensor '{}' of kernel '{}'; pass a pointer and make a "
          "'tensor_inline' from it",
          parameter.name, signature.name);
    }
  }
}

[[noreturn]] void refuse_to_build(const Signature& signature, const NS::Error* error) {
  fail<CompileError>("Metal cannot build {} '{}': {}",
                     signature.stage == Stage::Kernel ? "kernel" : "function", signature.name,
                     message_of(error));
}

NS::SharedPtr<MTL::Library> library_of(MTL::Device& device, const std::string& bytes,
                                       NS::Error** error) {
#ifdef __APPLE__
  const dispatch_data_t data =
      dispatch_data_create(bytes.data(), bytes.size(), nullptr, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
  auto library = NS::TransferPtr(device.newLibrary(data, error));
  dispatch_release(data);
  return library;
#else
  return NS::TransferPtr(device.newLibrary(NS::Data::data(bytes.data(), bytes.size()), error));
#endif
}

}  // namespace

NS::SharedPtr<MTL::Library> PipelineBuilder::library_for(const std::string& text,
                                                         const CompileOptions& options) {
  std::string key = fmt::format("{} {} {} {}\n{}", options.std, static_cast<int>(options.math_mode),
                                static_cast<int>(options.math_functions), options.defines, text);
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(recent_, [&](const auto& entry) { return entry.first == key; });
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return found->second;
  }
  NS::Error* error = nullptr;
  auto library =
      NS::TransferPtr(device_->newLibrary(apple::to_metal(text), to_metal(options).get(), &error));
  if (!library) {
    fail<CompileError>("Metal's compiler refused the source: {}", message_of(error));
  }
  recent_.emplace_front(std::move(key), library);
  recent_.resize(std::min(recent_.size(), kLibrariesKept));
  return library;
}

NS::SharedPtr<MTL::Library> PipelineBuilder::library_for(
    const std::shared_ptr<const frontend::air::Library>& file) {
  if (file->is_object()) {
    fail<CompileError>("Metal does not load {}, an .air file; link it with `xcrun metallib` first",
                       file->name());
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(loaded_, [](const auto& entry) { return entry.first.expired(); });
  NS::SharedPtr<MTL::Library>& library = loaded_[file];
  if (!library) {
    NS::Error* error = nullptr;
    library = library_of(*device_.get(), file->bytes(), &error);
    if (!library) {
      fail<CompileError>("Metal refused {}: {}", file->name(), message_of(error));
    }
  }
  return library;
}

MetalFunction PipelineBuilder::function_of(const Program& program, const std::string& text) {
  // Metal logs by its own means.
  MetalFunction result = {.signature = ir::without_log_buffer(program.kernel.signature)};
  refuse_objects(result.signature);
  result.may_follow_addresses =
      std::ranges::any_of(result.signature.parameters, [](const Parameter& parameter) {
        return parameter.kind == Parameter::Kind::Buffer && can_hold_address(parameter.type);
      });
  NS::Error* error = nullptr;
  const auto library = program.source->library != nullptr ? library_for(program.source->library)
                                                          : library_for(text, program.options);
  result.function = NS::TransferPtr(library->newFunction(apple::to_metal(result.signature.name),
                                                         constants_of(program).get(), &error));
  if (!result.function) {
    refuse_to_build(result.signature, error);
  }
  return result;
}

std::unique_ptr<MetalPipeline> PipelineBuilder::build(const Program& program,
                                                      const std::string& text) {
  const auto pool = scoped_pool();
  auto pipeline = std::make_unique<MetalPipeline>();
  pipeline->kernel = function_of(program, text);
  NS::Error* error = nullptr;
  pipeline->state =
      NS::TransferPtr(device_->newComputePipelineState(pipeline->kernel.function.get(), &error));
  if (!pipeline->state) {
    refuse_to_build(pipeline->kernel.signature, error);
  }
  return pipeline;
}

}  // namespace anymetal::backend::apple
