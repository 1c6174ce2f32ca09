#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/check/verdict.h"
#include "cli/project/source.h"
#include "support/files/memo.h"

namespace anymetal::cli {

/// What is asked of every source.
struct CheckOptions {
  std::vector<std::string> devices;
  std::vector<std::string> patterns;
  Json constants = Json::object();
  bool advises = true;
  bool wants_signatures = false;
  bool wants_types = false;
};

/// The check of one source, whose kernels several threads may share out.
class SourceCheck {
 public:
  /// What one thread compiles with. A parse serves one kernel at a time, so each has its own.
  struct Parse {
    Program own;
    Program linked;
  };

  /// A kernel that needs a function of another file looks for it in `others`.
  SourceCheck(const Source& source, std::vector<const Source*> others, const CheckOptions& options);

  const Source& source() const { return source_; }

  /// Takes the verdict from the disk cache, and tells whether it was there.
  bool recall();

  /// Parses, and returns how many kernels there are to do.
  std::size_t begin(Parse& parse);

  /// Parses for another thread, at the same time.
  void prepare(Parse& parse) const;

  /// Any thread may call this, once for each index.
  void check_kernel(std::size_t index, Parse& parse);

  /// After all kernels.
  void finish();

  const Verdict& verdict() const { return verdict_; }

  /// Those of the kernels' parameters, if they were asked for.
  const std::vector<Type>& types() const { return types_; }

 private:
  struct Result {
    std::string kernel;
    std::optional<Failure> failure;
    Signature signature;
    std::vector<Finding> advice;
  };

  std::optional<Memo> memo() const;
  bool choose(const std::string& kernel);
  Json constants_for(const Program& program) const;
  void compile(const Program& program, Result& result) const;
  Failure failure_of(const std::exception& error) const;
  void add(Result result, std::set<std::string>& advised, Json& signatures);

  const Source& source_;
  std::vector<const Source*> others_;
  const CheckOptions& options_;
  std::optional<Memo> memo_;  ///< Where the verdict is to go.
  bool is_recalled_ = false;
  std::vector<Result> results_;
  Verdict verdict_;
  std::vector<Type> types_;
};

}  // namespace anymetal::cli
