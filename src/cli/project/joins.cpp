#include "cli/project/joins.h"

#include <algorithm>

#include "cli/project/file_sources.h"
#include "cli/project/sketch.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

/// The one file whose path ends so, if there is just one.
const FoundFile* file_named(std::span<const FoundFile> files, const std::filesystem::path& host,
                            const std::string& name) {
  const std::string beside = (host.parent_path() / name).lexically_normal();
  if (const auto found = std::ranges::find(files, beside, &FoundFile::path); found != files.end()) {
    return &*found;
  }
  const auto ends_so = [&](const FoundFile& file) {
    return ("/" + file.path).ends_with("/" + name);
  };
  return std::ranges::count_if(files, ends_so) == 1 ? &*std::ranges::find_if(files, ends_so)
                                                    : nullptr;
}

std::vector<Piece> named_by(const std::string& host, const std::string& text, Language language,
                            std::span<const FoundFile> files) {
  std::vector<Piece> pieces;
  const Tokens tokens(text, language);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::vector<StringPiece>& parts = tokens[i].pieces;
    const FoundFile* file = parts.size() == 1 && parts[0].text.ends_with(".metal")
                                ? file_named(files, host, parts[0].text)
                                : nullptr;
    if (file != nullptr &&
        std::ranges::count(pieces, std::filesystem::path(file->path), &Piece::file) == 0) {
      pieces.push_back({file->path});
    }
  }
  return pieces;
}

}  // namespace

std::vector<std::vector<Piece>> likely_joins(std::span<const FoundFile> files,
                                             std::span<const std::string> wanting) {
  std::vector<std::vector<Piece>> joins;
  for (const FoundFile& host : wanting.empty() ? files.first(0) : files) {
    const std::optional<Language> language = language_of_host(host.path);
    const std::string text = decode_text(language ? try_read_file(host.path).value_or("") : "");
    if (text.find(".metal") == std::string::npos || text.size() > kLongestSource) {
      continue;
    }
    std::vector<Piece> pieces = named_by(host.path, text, *language, files);
    if (std::ranges::none_of(pieces, [&](const Piece& piece) {
          return std::ranges::count(wanting, piece.file.string()) != 0;
        })) {
      continue;
    }
    if (const std::vector<Source> own = sources_in(host.path, text, false).sources;
        own.size() == 1) {
      pieces.insert(pieces.begin(), own.front().pieces.front());
    }
    if (pieces.size() > 1) {
      joins.push_back(std::move(pieces));
    }
  }
  return joins;
}

}  // namespace anymetal::cli
