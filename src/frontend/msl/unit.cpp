#include "frontend/msl/unit.h"

#include <mutex>

#include "frontend/msl/big_stack.h"
#include "frontend/msl/parsed_file.h"
#include "frontend/msl/precompiled.h"
#include "frontend/msl/source/vocabulary.h"
#include "support/fail.h"
#include "support/near_names.h"

namespace anymetal::frontend {
namespace {

// Each round cures a layer of errors that hid the next; real code has needed three, and takes one
// more for each level of structs around an unsupported type.
constexpr int kMaxRounds = 32;

}  // namespace

struct MslUnit::State {
  llvm::IntrusiveRefCntPtr<SourceFiles> files;
  CompileOptions options;
  std::vector<std::string> names;
  std::vector<Stage> stages;
  std::vector<FunctionConstant> constants;
  Symbols symbols;

  std::mutex mutex;  ///< Guards the rest.
  std::vector<Finding> warnings;
  Repairs repairs;
  std::unique_ptr<ParsedFile> parsed;  ///< Null after an error, which Clang does not get over.

  // Runs the step on a sound parse. If that fails in a way that can be repaired, it starts over.
  void attempt(const std::function<void(ParsedFile&)>& step) {
    run_on_big_stack([&] {
      for (int round = 1;; ++round) {
        std::unique_ptr<ParsedFile> file =
            parsed ? std::move(parsed) : std::make_unique<ParsedFile>(files, options, repairs);
        const Diagnostics& diagnostics = file->diagnostics();
        if (!diagnostics.has_errors()) {
          step(*file);
        }
        if (!diagnostics.has_errors()) {
          warnings = diagnostics.warnings();
          parsed = std::move(file);
          return;
        }
        const std::size_t known = repairs.size();
        repairs.insert(diagnostics.repairs().begin(), diagnostics.repairs().end());
        // The release that wrote an archive may have left unchecked what it did not support.
        if (repairs.size() == known && files->is_archived()) {
          repairs.insert({Repair::Kind::RefuseAny, 0, 0});
        }
        if (repairs.size() == known || round == kMaxRounds) {
          diagnostics.throw_errors();
        }
      }
    });
  }
};

MslUnit::MslUnit(const Source& source, const CompileOptions& options)
    : state_(std::make_unique<State>()) {
  state_->files = llvm::makeIntrusiveRefCnt<SourceFiles>(source, precompiled_stdlib());
  state_->options = options;
  state_->attempt([&](ParsedFile& file) {
    for (const KernelDecl& kernel : file.kernels()) {
      state_->names.push_back(kernel.name);
      state_->stages.push_back(kernel.stage);
    }
    for (const ConstantDecl& decl : file.constants()) {
      state_->constants.push_back(decl.constant);
    }
    state_->symbols = file.symbols();
  });
}

MslUnit::~MslUnit() = default;

std::vector<std::string> MslUnit::kernel_names() const { return state_->names; }

std::vector<Stage> MslUnit::stages() const { return state_->stages; }

std::vector<FunctionConstant> MslUnit::function_constants() const { return state_->constants; }

std::vector<Finding> MslUnit::warnings() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->warnings;
}

std::vector<Dependency> MslUnit::dependencies() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->files->dependencies();
}

ir::Kernel MslUnit::emit(std::string_view name, const ConstantValues& constants,
                         MissingConstants missing, const Linkage& linkage) {
  const std::vector<std::string>& names = state_->names;
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail<CompileError>("{} has no kernel named '{}'{}", state_->files->main_name(), name,
                       suggest_names(name, names, "kernels"));
  }
  const std::scoped_lock lock(state_->mutex);
  std::optional<ir::Kernel> kernel;
  state_->attempt([&](ParsedFile& file) {
    kernel = file.emit(file.kernels().at(found - names.begin()), constants, missing, linkage);
  });
  return std::move(*kernel);
}

Symbols MslUnit::symbols() const { return state_->symbols; }

Object MslUnit::object(std::string_view name) {
  const std::scoped_lock lock(state_->mutex);
  Object object;
  state_->attempt([&](ParsedFile& file) { object = file.emit_object(name); });
  return object;
}

std::string MslUnit::emit_functions(const std::vector<std::string>& names) {
  const std::scoped_lock lock(state_->mutex);
  std::string bitcode;
  state_->attempt([&](ParsedFile& file) { bitcode = file.emit_functions(names); });
  return bitcode;
}

CompileOptions with_feature_macros(CompileOptions options) {
  for (std::string& name : feature_macros(language_version(options.std))) {
    options.defines.emplace(std::move(name), "1");
  }
  return options;
}

std::string preprocess(const Source& source, const CompileOptions& options) {
  const auto files = llvm::makeIntrusiveRefCnt<SourceFiles>(source, precompiled_stdlib());
  std::string text;
  run_on_big_stack([&] {
    Session session(files, options);
    text = session.preprocess();
    session.diagnostics().throw_errors();
  });
  return text;
}

}  // namespace anymetal::frontend
