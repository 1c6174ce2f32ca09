#include "anymetal/program.h"

#include <algorithm>
#include <set>

#include "frontend/air/container/library.h"
#include "frontend/air/container/records.h"
#include "ir/log_parameter.h"
#include "ir/stages/calls.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/programs/archive.h"
#include "runtime/programs/binding.h"
#include "runtime/programs/compile_apart.h"
#include "runtime/programs/linking.h"
#include "runtime/programs/module.h"
#include "runtime/programs/packing.h"
#include "runtime/programs/trial_driver.h"
#include "support/apple_magic.h"
#include "support/files/files.h"
#include "support/near_names.h"

namespace anymetal {
namespace runtime {
namespace {

const FunctionConstant* find_constant(const std::vector<FunctionConstant>& all, const Key& key) {
  const auto found = std::ranges::find_if(all, [&](const FunctionConstant& constant) {
    return key.name.empty() ? constant.index == key.index : constant.name == key.name;
  });
  return found != all.end() ? &*found : nullptr;
}

bool offers_symbols(const Module& module) {
  const frontend::Symbols& symbols = module.outline().symbols;
  return !symbols.defined.empty() || !symbols.instantiated.empty();
}

[[noreturn]] void unknown_constant(const Module& module, const Key& key) {
  std::vector<std::string> names;
  for (const FunctionConstant& constant : module.outline().constants) {
    names.push_back(constant.name);
  }
  fail<BindingError>(
      "{} has no function constant {}{}", module.source().name,
      key.name.empty() ? fmt::format("at index {}", key.index) : "'" + key.name + "'",
      suggest_names(key.name, names, "constants"));
}

Program program_of(std::vector<std::shared_ptr<Module>> modules) {
  return Access::make<Program>(std::make_shared<ProgramState>(std::move(modules)));
}

}  // namespace

ProgramState::ProgramState(std::vector<std::shared_ptr<Module>> all) : modules(std::move(all)) {
  for (const auto& module : modules) {
    for (const std::string& name : module->outline().kernel_names) {
      if (const auto [home, is_new] = homes.emplace(name, module.get()); !is_new) {
        fail<CompileError>("kernel '{}' is defined in both {} and {}", name,
                           home->second->source().name, module->source().name);
      }
      kernel_names.push_back(name);
    }
  }
  for (const auto list : {&frontend::Symbols::defined, &frontend::Symbols::instantiated}) {
    for (const auto& module : modules) {
      for (const frontend::Symbol& symbol : module->outline().symbols.*list) {
        definitions[symbol.name].push_back(
            {module.get(), &symbol, list == &frontend::Symbols::defined});
      }
    }
  }
}

Module& ProgramState::module_of(std::string_view kernel) const {
  const auto home = homes.find(kernel);
  if (home == homes.end()) {
    fail<CompileError>("{} has no kernel '{}'{}",
                       modules.size() == 1 ? modules[0]->source().name : "the library", kernel,
                       suggest_names(kernel, kernel_names, "kernels"));
  }
  return *home->second;
}

frontend::ConstantValues ProgramState::resolve(std::string_view kernel,
                                               const Constants& constants) const {
  const Module& module = module_of(kernel);
  return resolve(module, module.constants_of(kernel), constants);
}

frontend::ConstantValues ProgramState::resolve(const Module& module,
                                               const std::vector<FunctionConstant>& own,
                                               const Constants& constants) const {
  frontend::ConstantValues values;
  for (const Argument& given : constants) {
    const FunctionConstant* constant = find_constant(own, given.key);
    // A function in another file may read it.
    for (const auto& other : modules) {
      if (constant == nullptr && !module.outline().symbols.declared.empty() &&
          offers_symbols(*other)) {
        constant = find_constant(other->outline().constants, given.key);
      }
    }
    if (constant != nullptr) {
      std::vector<std::byte> bytes(constant->type.size);
      pack(given.value, constant->type, {.what = "function constant", .name = constant->name},
           bytes);
      if (!values.emplace(constant->index, std::move(bytes)).second) {
        fail<BindingError>("function constant '{}' is set twice", constant->name);
      }
    } else if (std::ranges::none_of(modules, [&](const auto& other) {
                 return find_constant(other->outline().constants, given.key) != nullptr;
               })) {
      unknown_constant(module, given.key);
    }
  }
  return values;
}

}  // namespace runtime

using runtime::state_of;

Program Program::compile(std::string_view source, const CompileOptions& options,
                         std::string_view name) {
  return runtime::compile_apart(
      [source = frontend::Source{std::string(name), std::string(source)}, options] {
        return runtime::program_of({std::make_shared<runtime::Module>(source, options)});
      });
}

Program Program::load(const std::filesystem::path& path, const CompileOptions& options) {
  if (auto library = frontend::air::Library::open_large(path)) {
    const frontend::Source source = {.name = path.string(),
                                     .files = std::vector<frontend::Dependency>(),
                                     .library = std::move(library)};
    return runtime::program_of({std::make_shared<runtime::Module>(source, CompileOptions())});
  }
  return load_bytes(read_file(path), options, path.string());
}

Program Program::load_bytes(std::string_view bytes, const CompileOptions& options,
                            std::string_view name) {
  if (has_apples_magic(bytes)) {
    return runtime::compile_apart([bytes = std::string(bytes), name = std::string(name)] {
      return runtime::program_of(
          {std::make_shared<runtime::Module>(runtime::source_of(name, bytes), CompileOptions())});
    });
  }
  if (runtime::looks_like_archive(bytes, name)) {
    // One from another build is parsed again.
    return runtime::compile_apart([bytes = std::string(bytes), name = std::string(name)] {
      return runtime::program_of(runtime::read_archive(bytes, name));
    });
  }
  // An empty file, or one of zeros, would pass for a source without kernels.
  if (name.ends_with(".metallib") || name.ends_with(".air")) {
    frontend::air::damaged(
        name, "its {} bytes do not start as compiled code does; a source goes in a .metal file",
        bytes.size());
  }
  return compile(bytes, options, name);
}

Program Program::link(std::span<const Program> programs) {
  std::vector<std::shared_ptr<runtime::Module>> modules;
  for (const Program& program : programs) {
    std::ranges::copy(state_of(program).modules, std::back_inserter(modules));
  }
  return runtime::compile_apart([whole = runtime::program_of(std::move(modules)),
                                 parts = std::vector(programs.begin(), programs.end())] {
    runtime::check_link(parts, state_of(whole));
    return whole;
  });
}

std::vector<std::string> Program::visible_function_names() const {
  std::vector<std::string> names;
  for (const auto& module : state_of(*this).modules) {
    for (const frontend::Symbol& symbol : module->outline().symbols.visible) {
      if (std::ranges::find(names, symbol.spelling) == names.end()) {
        names.push_back(symbol.spelling);
      }
    }
  }
  return names;
}

const std::vector<std::string>& Program::kernel_names() const {
  return state_of(*this).kernel_names;
}

Stage Program::stage_of(std::string_view kernel) const {
  const runtime::Outline& outline = state_of(*this).module_of(kernel).outline();
  return outline.stages.at(std::ranges::find(outline.kernel_names, kernel) -
                           outline.kernel_names.begin());
}

std::vector<FunctionConstant> Program::function_constants() const {
  std::vector<FunctionConstant> constants;
  for (const auto& module : state_of(*this).modules) {
    std::ranges::copy(module->outline().constants, std::back_inserter(constants));
  }
  return constants;
}

std::vector<Finding> Program::warnings() const {
  std::vector<Finding> warnings;
  for (const auto& module : state_of(*this).modules) {
    std::ranges::copy(module->outline().warnings, std::back_inserter(warnings));
  }
  return warnings;
}

std::vector<std::filesystem::path> Program::dependencies() const {
  std::vector<std::filesystem::path> paths;
  std::set<std::string_view> seen;
  for (const auto& module : state_of(*this).modules) {
    for (const frontend::Dependency& file : *module->source().files) {
      if (file.exists && seen.insert(file.path).second) {
        paths.emplace_back(file.path);
      }
    }
  }
  return paths;
}

Signature Program::check(std::string_view kernel, const Constants& constants,
                         std::string_view device, const Limits& limits) const {
  const runtime::ProgramState& program = state_of(*this);
  const std::shared_ptr<const backend::Compiler> compiler =
      device.empty() ? nullptr : backend::named(device).compiler();
  return runtime::compile_apart([owner = *this, compiler, limits, kernel = std::string(kernel),
                                 values = program.resolve(kernel, constants),
                                 device = std::string(device)] {
    const runtime::Specialization specialized =
        runtime::specialize(state_of(owner), kernel, values, frontend::MissingConstants::Unknown);
    Signature signature = ir::without_log_buffer(specialized.program.kernel.signature);
    runtime::check_limits(signature, limits);
    const bool is_stage = ir::needs_render_pass(signature);
    if (!is_stage) {
      ir::require_linked(specialized.program.kernel);
    }
    if (compiler != nullptr) {
      (is_stage ? runtime::in_trial_driver(specialized) : specialized)
          .compile(device, *compiler, backend::kGeneric);
    }
    return signature;
  });
}

std::string preprocess(std::string_view source, const CompileOptions& options,
                       std::string_view name) {
  if (has_apples_magic(source) || runtime::looks_like_archive(source, name)) {
    fail<CompileError>("{} is compiled code, and only source can be preprocessed", name);
  }
  return frontend::preprocess({std::string(name), std::string(source)}, options);
}

}  // namespace anymetal
