#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/argument.h"
#include "anymetal/handle.h"
#include "backend/backend.h"
#include "frontend/unit.h"
#include "support/hash.h"
#include "support/process/mutex.h"

namespace anymetal::runtime {

/// What parsing tells of a source.
struct Outline {
  std::vector<std::string> kernel_names;
  std::vector<FunctionConstant> constants;
  std::vector<Finding> warnings;
  frontend::Symbols symbols;
  std::vector<Stage> stages;  ///< One for each name.
};

struct MachineCode {
  std::string device;
  std::string target;
  backend::Variant variant = backend::kGeneric;
  std::string bytes;
};

/// A kernel that an archive was asked to hold.
struct Request {
  std::string name;
  frontend::ConstantValues constants;
  std::vector<backend::Grid> grids;
};

/// What an archive holds for a Request.
struct Precompiled {
  ir::Kernel kernel;
  std::vector<MachineCode> code;

  const MachineCode* find(std::string_view device, std::string_view target,
                          backend::Variant variant) const;
};

/// The part of an archive that belongs to one source.
struct Archived {
  std::string path;
  std::vector<Request> requests;
  std::vector<Precompiled> kernels;  ///< One for each request; none if another build made them.
  bool is_of_this_build = false;
};

/// For each parameter, the traits of its texture or the state of its sampler.
using KnownWords = std::vector<std::optional<std::uint64_t>>;

/// A kernel that is ready for a back end.
struct Specialization {
  backend::Program program;
  Digest key;  ///< Of all that went into it.
  std::shared_ptr<const Precompiled> precompiled;
  std::vector<std::string> linked_functions;  ///< Those that the host gave.

  /// Machine code from the disk cache, or else from the compiler.
  std::string compile(std::string_view device, const backend::Compiler& compiler,
                      backend::Variant variant) const;

  /// What `ir::with_known_resources` makes of it, from the disk cache if it is there.
  Specialization knowing(const KnownWords& known) const;
};

/// One source with its options and the files that it included. Clang sees it only when something
/// is wanted that neither the disk cache nor an archive has.
class Module {
 public:
  /// With an outline, `source.files` must be set, and nothing is parsed or looked up. A library of
  /// Apple's needs neither.
  Module(frontend::Source source, CompileOptions options,
         std::optional<Outline> outline = std::nullopt,
         std::shared_ptr<const Archived> archived = nullptr);

  const frontend::Source& source() const { return *source_; }
  const CompileOptions& options() const { return options_; }
  const Outline& outline() const { return outline_; }

  /// In a library of Apple's each kernel has its own, and two may use an index differently.
  const std::vector<FunctionConstant>& constants_of(std::string_view kernel) const;

  /// Null unless it came from an archive.
  const Archived* archived() const { return archived_.get(); }

  std::shared_ptr<const Precompiled> precompiled(std::string_view name,
                                                 const frontend::ConstantValues& constants) const;

  Specialization specialize(std::string_view name, const frontend::ConstantValues& constants,
                            frontend::MissingConstants missing, const frontend::Linkage& linkage);

  /// Of one of its symbols, or of a kernel.
  frontend::Object object(std::string_view name);

  /// The same from the source that a library of Apple's has recorded, if that compiles to the same
  /// interface. Apple's optimiser has removed variables and accesses that a checker wants to see.
  Specialization specialize_unoptimized(std::string_view name,
                                        const frontend::ConstantValues& constants);

 private:
  std::shared_ptr<Module> recorded_source_of(std::string_view kernel);
  void find_outline(frontend::Source& source);
  frontend::Unit& unit(const frontend::Source& source);

  std::shared_ptr<const frontend::Source> source_;
  CompileOptions options_;
  std::shared_ptr<const Archived> archived_;
  Outline outline_;
  Digest digest_;
  Mutex mutex_;
  std::unique_ptr<frontend::Unit> unit_;
  std::map<std::optional<std::uint64_t>, std::shared_ptr<Module>> recorded_;
};

/// The file as MSL or, by its first bytes, as a library of Apple's.
frontend::Source source_of(std::string name, std::string bytes);

struct Definition {
  Module* module = nullptr;
  const frontend::Symbol* symbol = nullptr;
  bool is_exclusive = true;  ///< Not so for an explicit instantiation.
};

struct ProgramState {
  explicit ProgramState(std::vector<std::shared_ptr<Module>> modules);

  /// Throws CompileError, with near names, if no module has the kernel.
  Module& module_of(std::string_view kernel) const;

  /// Throws BindingError for a constant that no module has, or a value that does not fit.
  frontend::ConstantValues resolve(std::string_view kernel, const Constants& constants) const;

  /// The same for any function of the module, which may read the constants in `own`.
  frontend::ConstantValues resolve(const Module& module, const std::vector<FunctionConstant>& own,
                                   const Constants& constants) const;

  const std::vector<std::shared_ptr<Module>> modules;
  std::vector<std::string> kernel_names;
  std::map<std::string, Module*, std::less<>> homes;
  /// By symbol, the exclusive ones first.
  std::map<std::string_view, std::vector<Definition>> definitions;
};

}  // namespace anymetal::runtime
