#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "anymetal/tile/program.h"
#include "kernels/source.h"
#include "runtime/attachments.h"
#include "support/process/mutex.h"

namespace anymetal::kernels {

/// The kernels that the libraries have built for one device. Any thread may use it. A key starts
/// with a name that no other library uses, and tells all that the code depends on. The function
/// beside it is called only if the key is new.
class Cache final : public runtime::Attachment {
 public:
  using Attachment::Attachment;

  /// It and what it returns last while any handle of the device does.
  static Cache& of(const Device& device) { return runtime::attached<Cache>(device); }

  const Kernel& kernel(const std::string& key, std::string_view name,
                       const std::function<Source()>& source);

  /// The options get the program's own `std`.
  const Kernel& kernel(const std::string& key, const std::function<tile::Program()>& program,
                       const CompileOptions& options);

  const Library& library(const std::string& key, const std::function<Program()>& program);

 private:
  template <typename T, typename Build>
  const T& find(std::unordered_map<std::string, T>& built, const std::string& key, Build build);

  Kernel compile(std::string_view name, const Source& source) const;

  Mutex mutex_;
  std::unordered_map<std::string, Kernel> kernels_;
  std::unordered_map<std::string, Library> libraries_;
};

}  // namespace anymetal::kernels
