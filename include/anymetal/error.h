#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/export.h"
#include "anymetal/finding.h"

namespace anymetal {

/// The base of every exception that anymetal throws.
class ANYMETAL_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::vector<Finding> findings = {})
      : std::runtime_error(message), findings_(std::move(findings)) {}

  /// The diagnostics or sanitizer findings behind the message, if it has any.
  const std::vector<Finding>& findings() const noexcept { return findings_; }

 private:
  std::vector<Finding> findings_;
};

/// The source is not valid MSL, uses something unsupported, or has no such kernel.
class ANYMETAL_API CompileError : public Error {
 public:
  using Error::Error;
};

/// The arguments of a dispatch do not fit the kernel's signature.
class ANYMETAL_API BindingError : public Error {
 public:
  using Error::Error;
};

/// A size exceeds a limit of Metal, of the device or of anymetal.
class ANYMETAL_API LimitError : public Error {
 public:
  using Error::Error;
};

/// A kernel failed while it ran.
class ANYMETAL_API KernelFault : public Error {
 public:
  using Error::Error;
};

/// A bug in anymetal.
class ANYMETAL_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace anymetal
