#include "frontend/air/unit.h"

#include <fmt/ranges.h>

#include <set>

#include "frontend/air/clean.h"
#include "frontend/air/container/bitcode.h"
#include "frontend/air/container/records.h"
#include "frontend/air/generic_space.h"
#include "frontend/air/initializers.h"
#include "frontend/air/interface/reflection.h"
#include "frontend/air/operations/definitions.h"
#include "frontend/air/operations/intrinsics.h"
#include "frontend/air/operations/matrices.h"
#include "frontend/air/operations/tensors.h"
#include "frontend/air/operations/textures.h"
#include "frontend/lower/calls/function_pointers.h"
#include "frontend/lower/calls/link.h"
#include "frontend/lower/calls/recursion.h"
#include "frontend/lower/failure.h"
#include "frontend/lower/log_buffer.h"
#include "frontend/lower/neutral_ir.h"
#include "frontend/lower/pointers/generic_pointers.h"
#include "frontend/lower/specialize.h"
#include "frontend/lower/stage_roles.h"
#include "ir/contract.h"
#include "ir/passes/llvm_passes.h"
#include "support/fail.h"
#include "support/text.h"

namespace anymetal::frontend {
namespace {

using air::DeclaredArgument;
using air::DeclaredKernel;

// Most libraries have no lines, so each error names its kernel.
class Errors final : public Reporter {
 public:
  Errors(std::string_view library, std::string_view kernel) : library_(library), kernel_(kernel) {}

  void report(Problem problem, const SourceLocation& location,
              const std::string& message) override {
    if (problem == Problem::Warning) {
      return;
    }
    const SourceLocation place =
        location.file.empty() ? SourceLocation{std::string(library_)} : location;
    findings_.push_back({.kind = problem == Problem::Invalid     ? "invalid-source"
                                 : problem == Problem::Undefined ? "undefined-symbol"
                                                                 : "unsupported",
                         .severity = Severity::Error,
                         .message = fmt::format("in '{}': {}", kernel_, message),
                         .locations = {place}});
    lines_.push_back(fmt::format("{}{}: error: {}", place.file,
                                 place.line != 0 ? fmt::format(":{}", place.line) : "",
                                 findings_.back().message));
  }

  void throw_any() const {
    if (!findings_.empty()) {
      throw CompileError(fmt::format("{}", fmt::join(lines_, "\n")), findings_);
    }
  }

 private:
  std::string_view library_;
  std::string_view kernel_;
  std::vector<Finding> findings_;
  std::vector<std::string> lines_;
};

// Gives the functions that a pipeline is to link the symbols that they have in source.
void name_visible_references(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (llvm::StringRef name = function.getName();
        function.isDeclaration() && name.consume_back(".MTL_VISIBLE_FN_REF")) {
      set_spelling(function, decode_text(name));
      function.setSection("");
      function.setName(std::string(kVisiblePrefix) + name.str());
    }
  }
}

// Leaves the roots and what they reach, with bodies for AIR's operations. Returns those of the
// function constants that they read.
Specializer::Constants prepare(llvm::Module& module, llvm::ArrayRef<llvm::Constant*> roots,
                               const std::vector<air::DeclaredConstant>& declared, Errors& errors) {
  name_visible_references(module);
  air::clean(module);
  const air::Reached reached = air::separate_initializers(module, roots);
  for (llvm::Function& function : module) {
    if (!reached.contains(&function) && !function.isDeclaration()) {
      function.deleteBody();
      function.setComdat(nullptr);
    }
  }
  internalize(module);
  Specializer::Constants used;
  for (const auto& [constant, variable] : declared) {
    if (reached.contains(variable)) {
      variable->setExternallyInitialized(false);
      used[variable] = &constant;
    }
  }
  air::adopt_generic_pointers(module);
  air::narrow_matrices(module);
  air::adopt_samplers(module, errors);
  air::define_tensor_calls(module, errors);
  errors.throw_any();
  air::define_intrinsics(module);
  return used;
}

// The host packs values as the index says, and no hash covers that.
void check_listed(const air::Library::Function& function,
                  const std::vector<air::DeclaredConstant>& declared, std::string_view library) {
  for (const auto& [constant, variable] : declared) {
    const auto is_meant = [&](const FunctionConstant& listed) {
      return listed.name == constant.name || listed.index == constant.index;
    };
    const auto is_same = [&](const FunctionConstant& listed) {
      return listed.name == constant.name && listed.index == constant.index &&
             listed.type.name == constant.type.name;
    };
    if (llvm::any_of(*function.constants, is_meant) &&
        llvm::none_of(*function.constants, is_same)) {
      air::damaged(library, "its index and the code of '{}' disagree on the function constant '{}'",
                   function.name, constant.name);
    }
  }
}

std::uint64_t value_of(const air::Number& number, const SourceLocation& use,
                       Specializer& specializer) {
  return number.variable != nullptr ? specializer.value_of(*number.variable, use).value_or(0)
                                    : number.value;
}

std::vector<EntryArgument> resolve_arguments(llvm::ArrayRef<DeclaredArgument> all,
                                             Specializer& specializer) {
  std::vector<EntryArgument> arguments;
  for (const DeclaredArgument& declared : all) {
    EntryArgument& argument = arguments.emplace_back(declared.entry);
    argument.is_enabled = declared.condition == nullptr || specializer.enables(*declared.condition);
    if (argument.is_enabled) {
      argument.index() = value_of(declared.index, argument.parameter.location, specializer);
    }
  }
  return arguments;
}

void define_failure(llvm::Module& module) {
  if (module.getFunction(kFailName) != nullptr) {
    air::link_definitions(module, {air::Definition{.symbol = kFailName}});
  }
}

}  // namespace

std::vector<std::string> AirUnit::kernel_names() const {
  std::vector<std::string> names;
  for (const air::Library::Function& function : library_->functions()) {
    names.push_back(function.name);
  }
  return names;
}

std::vector<Stage> AirUnit::stages() const {
  std::vector<Stage> stages;
  for (const air::Library::Function& function : library_->functions()) {
    stages.push_back(function.stage);
  }
  return stages;
}

std::vector<FunctionConstant> AirUnit::function_constants() const {
  std::vector<FunctionConstant> constants;
  std::set<std::tuple<std::string_view, std::uint32_t, std::string_view>> seen;
  for (const air::Library::Function& function : llvm::concat<const air::Library::Function>(
           library_->functions(), library_->visible_functions())) {
    for (const FunctionConstant& constant : *function.constants) {
      if (seen.emplace(constant.name, constant.index, constant.type.name).second) {
        constants.push_back(constant);
      }
    }
  }
  return constants;
}

Symbols AirUnit::symbols() const {
  Symbols symbols;
  for (const air::Library::Function& function : library_->visible_functions()) {
    symbols.visible.push_back({function.name, function.name});
  }
  if (!library_->is_object()) {
    return symbols;
  }
  const ir::Module parsed = air::read_bitcode(library_->object(), library_->name());
  name_visible_references(*parsed.module);
  const std::vector<std::string> entries = kernel_names();
  for (const llvm::GlobalObject& object : parsed.module->global_objects()) {
    const std::string name = object.getName().str();
    // Function constants and what the driver supplies have sections of their own.
    if (object.getSection().starts_with("air.") || llvm::is_contained(entries, name)) {
      continue;
    }
    if (is_import(object) && !object.use_empty()) {
      symbols.declared.push_back(name);
    } else if (!object.isDeclaration() &&
               (object.hasExternalLinkage() || object.hasWeakODRLinkage())) {
      (object.hasExternalLinkage() ? symbols.defined : symbols.instantiated)
          .push_back({name, decode_text(spelling_of(object))});
    }
  }
  symbols.used = symbols.declared;
  return symbols;
}

Object AirUnit::object(std::string_view name) {
  const std::string& library = library_->name();
  const auto& visible = library_->visible_functions();
  const auto listed = std::ranges::find(visible, name, &air::Library::Function::name);
  const ir::Module parsed = air::read_bitcode(
      listed != visible.end() ? library_->module_of(*listed) : library_->object(), library);
  llvm::Module& module = *parsed.module;
  const std::vector<air::DeclaredConstant> declared = air::declared_constants(module, library);
  if (listed != visible.end()) {
    check_listed(*listed, declared, library);
  }
  llvm::GlobalValue* root = module.getNamedValue(name);
  if (root == nullptr || root->isDeclaration() ||
      (listed != visible.end() && !llvm::isa<llvm::Function>(root))) {
    fail<CompileError>("{} does not define '{}'", library, name);
  }
  Errors errors(library, name);
  const Specializer::Constants used = prepare(module, {root}, declared, errors);
  module.getNamedValue(name)->setLinkage(llvm::GlobalValue::ExternalLinkage);
  return make_object(module, used);
}

ir::Kernel AirUnit::emit(std::string_view name, const ConstantValues& constants,
                         MissingConstants missing, const Linkage& linkage) {
  const std::string& library = library_->name();
  const ir::Module parsed =
      air::read_bitcode(library_->module_of(library_->function(name)), library);
  llvm::Module& module = *parsed.module;
  Errors errors(library, name);
  const DeclaredKernel kernel = air::declared_kernel(module, name, library, errors);
  const std::vector<air::DeclaredConstant> declared = air::declared_constants(module, library);
  errors.throw_any();
  check_listed(library_->function(name), declared, library);

  std::vector<llvm::Constant*> roots = {kernel.function};
  llvm::append_range(roots, kernel.variables());
  Specializer::Constants used = prepare(module, roots, declared, errors);
  link_objects(module, linkage.objects, used);
  std::vector<FunctionConstant> own;
  llvm::append_range(own, llvm::map_range(declared, [](auto& one) { return one.constant; }));
  Signature signature{.name = std::string(name),
                      .constants = constants_read(used, own),
                      .location = kernel.location,
                      .stage = kernel.stage,
                      .has_early_fragment_tests = kernel.has_early_fragment_tests};

  Specializer specializer(module, used, constants, missing, errors);
  const std::vector<EntryArgument> arguments = resolve_arguments(kernel.arguments, specializer);
  const std::vector<EntryArgument> results = resolve_arguments(kernel.results, specializer);
  signature.max_threads_per_threadgroup =
      value_of(kernel.max_threads, kernel.location, specializer);
  lower_function_pointers(module, link_functions(module, linkage.functions, missing, errors),
                          errors);
  unroll_recursion(module);
  define_failure(module);
  add_entry(*kernel.function, arguments, results, signature);
  for (const StageVariable& variable :
       llvm::concat<StageVariable>(signature.inputs, signature.outputs)) {
    if (!is_in_range(variable)) {
      air::damaged(library, "'{}' has a [[{}]], which no function can have", name,
                   slot_of(variable));
    }
  }
  set_stage(module, signature.stage);
  internalize(module);
  specializer.finish();
  add_log_buffer(module, signature);
  air::refuse_other_intrinsics(module, errors);
  errors.throw_any();
  check_calls(module, errors);
  errors.throw_any();
  resolve_generic_pointers(module);
  if (const std::optional<ir::Breach> breach = ir::breach_of_contract(module)) {
    errors.report(Problem::Unsupported, breach->location, breach->what + " is not supported");
    errors.throw_any();
  }
  signature.static_threadgroup_memory = finish_variables(module);
  ir::verify(module, "the loading of AIR");
  ir::dump(module, name, "frontend");
  return {std::move(signature), ir::to_bitcode(module)};
}

}  // namespace anymetal::frontend
