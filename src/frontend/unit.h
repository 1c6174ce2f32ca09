#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "anymetal/compile_options.h"
#include "anymetal/finding.h"
#include "anymetal/signature.h"
#include "frontend/linkage.h"
#include "frontend/source.h"
#include "ir/kernel.h"

namespace anymetal::frontend {

/// What becomes of a function constant that has no value.
enum class MissingConstants {
  Undefined,  ///< `is_function_constant_defined` is false, and reading it is a CompileError.
  Unknown,    ///< It is a value that the optimiser knows nothing of. Such IR is not for running.
};

/// A file from which kernels are emitted one at a time. Safe to share between threads.
class Unit {
 public:
  virtual ~Unit() = default;

  /// Host names, in the file's order.
  virtual std::vector<std::string> kernel_names() const = 0;

  /// One for each name. A function of a stage that is refused counts as a kernel.
  virtual std::vector<Stage> stages() const = 0;

  virtual std::vector<FunctionConstant> function_constants() const = 0;
  virtual std::vector<Finding> warnings() const { return {}; }
  virtual std::vector<Dependency> dependencies() const { return {}; }

  /// Throws CompileError for an unknown name, with near ones, or for an error in the kernel's body.
  virtual ir::Kernel emit(std::string_view name, const ConstantValues& constants,
                          MissingConstants missing = MissingConstants::Undefined,
                          const Linkage& linkage = {}) = 0;

  virtual Symbols symbols() const { return {}; }

  /// The code of one of `symbols`, or of a kernel by its host name. Throws CompileError.
  virtual Object object(std::string_view /*name*/) { return {}; }
};

/// The options with the `__HAVE_*__` macros of today. Stored with a source, they keep it on its
/// side of each `#if` when we gain a feature.
CompileOptions with_feature_macros(CompileOptions options);

/// The source after preprocessing, as `metal -E` prints it.
std::string preprocess(const Source& source, const CompileOptions& options);

}  // namespace anymetal::frontend
