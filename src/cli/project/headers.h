#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/project/sketch.h"
#include "cli/project/source.h"
#include "cli/project/walk.h"

namespace anymetal::cli {

/// Follows includes as the compiler will, and finds the folders that nobody has named.
class Headers {
 public:
  /// Among these files a missing header is looked for. They are listed when the first one is.
  explicit Headers(std::function<std::vector<FoundFile>()> list_files)
      : list_files_(std::move(list_files)) {}

  /// Fills in what the source may include. If it was found by looking and has no include folders,
  /// a header that is missing brings in the project's nearest folder that has it.
  void follow(Source& source);

 private:
  struct Header {
    std::string real_path;
    SharedFile file;
    Sketch sketch;
  };

  const Header* open(const std::filesystem::path& path);
  std::optional<std::filesystem::path> folder_with(const std::string& name,
                                                   const std::filesystem::path& includer);

  std::function<std::vector<FoundFile>()> list_files_;
  std::vector<FoundFile> files_;
  std::multimap<std::string_view, std::string_view> paths_by_name_;
  std::map<std::string, std::optional<Header>> opened_;
};

}  // namespace anymetal::cli
