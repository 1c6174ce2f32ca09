#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/finding.h"

namespace anymetal::cli {

/// A file's decoded text.
struct TextFile {
  TextFile(std::string name, std::string text);

  SourceLocation location_at(std::size_t offset) const;

  std::string name;
  std::string text;
  std::vector<std::size_t> line_starts = {0};
};

using SharedFile = std::shared_ptr<const TextFile>;

/// MSL that is in no file as it stands: a string literal without its escapes, or files that a host
/// joins. It knows where each of its bytes was written.
class ComposedText {
 public:
  /// The text stands at this offset of the file. With no file it is ours, and has no place.
  void append(std::string_view text, const SharedFile& file = nullptr, std::size_t offset = 0);
  void append(const ComposedText& other);

  const std::string& text() const { return text_; }

  /// Those that it comes from.
  std::vector<SharedFile> files() const;

  /// The place in the files of a place in the text.
  SourceLocation origin_of(const SourceLocation& location) const;

  /// A message about the text, compiled under this name, as one about the files.
  std::string relocated(std::string_view message, std::string_view name) const;

 private:
  struct Run {
    std::size_t start = 0;
    SharedFile file;
    std::size_t offset = 0;
  };

  std::string text_;
  std::vector<Run> runs_;
  std::vector<std::size_t> line_starts_ = {0};
};

}  // namespace anymetal::cli
