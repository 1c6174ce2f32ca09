#pragma once

#include <string>

namespace anymetal::cli {

/// The file to which a program's processes add their events; see runtime/observing/trace_file.cpp.
class SharedTrace {
 public:
  SharedTrace();
  SharedTrace(const SharedTrace&) = delete;
  SharedTrace& operator=(const SharedTrace&) = delete;
  ~SharedTrace();

  const std::string& path() const { return path_; }

  void save_as(const std::string& path) const;

 private:
  std::string path_;
  int file_;
};

}  // namespace anymetal::cli
