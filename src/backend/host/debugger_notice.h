#pragma once

#include <memory>
#include <string>

namespace anymetal::backend::host {

/// While it lives, gdb and lldb know of code that was loaded at run time. LLVM's own listener would
/// do, but a wheel has its symbols hidden and stripped, and debuggers look for them by name.
class DebuggerNotice {
 public:
  /// The object file's sections must have the addresses at which they were loaded.
  explicit DebuggerNotice(std::string object);
  DebuggerNotice(const DebuggerNotice&) = delete;
  DebuggerNotice& operator=(const DebuggerNotice&) = delete;
  ~DebuggerNotice();

  struct Entry;

 private:
  std::string object_;
  std::unique_ptr<Entry> entry_;
};

}  // namespace anymetal::backend::host
