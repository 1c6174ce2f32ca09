#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>

#include <memory>
#include <string>

#include "frontend/source.h"

namespace anymetal::backend::sanitize {

/// The text of a program's lines, under the files and numbers that `#line` gives them.
class SourceLines {
 public:
  /// The source may be null.
  explicit SourceLines(std::shared_ptr<const frontend::Source> source);

  /// Empty if it is not to be had. It lasts as long as this object.
  llvm::StringRef at(const std::string& file, std::uint32_t line);

 private:
  struct Text {
    std::string whole;
    llvm::StringMap<llvm::DenseMap<std::uint64_t, llvm::StringRef>> lines;

    void read(std::string_view bytes, llvm::StringRef file);
  };

  std::shared_ptr<const frontend::Source> source_;
  Text main_;
  llvm::StringMap<Text> others_;
};

}  // namespace anymetal::backend::sanitize
