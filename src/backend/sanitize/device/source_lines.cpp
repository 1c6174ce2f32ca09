#include "backend/sanitize/device/source_lines.h"

#include <algorithm>

#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::backend::sanitize {
namespace {

/// What was compiled, if the program has kept it; else what is on the disk now.
std::string included_text(const frontend::Source* source, const std::string& path) {
  if (source != nullptr && source->files) {
    const auto file = std::ranges::find(*source->files, path, &frontend::Dependency::path);
    if (file != source->files->end() && file->exists) {
      return file->text;
    }
  }
  return try_read_file(path).value_or("");
}

}  // namespace

void SourceLines::Text::read(std::string_view bytes, llvm::StringRef file) {
  whole = decode_text(bytes);
  llvm::StringRef rest = whole;
  for (std::uint32_t number = 1; !rest.empty();) {
    llvm::StringRef line;
    std::tie(line, rest) = rest.split('\n');
    llvm::StringRef directive = line.ltrim();
    if (directive.consume_front("#line ") && !directive.consumeInteger(10, number)) {
      file = directive.contains('"') ? directive.split('"').second.rsplit('"').first : file;
    } else {
      lines[file][number++] = line.rtrim();
    }
  }
}

SourceLines::SourceLines(std::shared_ptr<const frontend::Source> source)
    : source_(std::move(source)) {
  if (source_ != nullptr) {
    main_.read(source_->text, source_->name);
  }
}

llvm::StringRef SourceLines::at(const std::string& file, std::uint32_t line) {
  const auto& compiled = main_.lines[file];
  // Of a kernel in Python, the line that the user wrote says more than the MSL that it became.
  if (compiled.contains(line) && !file.ends_with(".py")) {
    return compiled.lookup(line);
  }
  const auto [entry, is_new] = others_.try_emplace(file);
  if (is_new) {
    entry->second.read(included_text(source_.get(), file), file);
  }
  return entry->second.lines[file].lookup_or(line, compiled.lookup(line));
}

}  // namespace anymetal::backend::sanitize
