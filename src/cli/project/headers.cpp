#include "cli/project/headers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

std::string_view last_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::ptrdiff_t common_depth(const fs::path& a, const fs::path& b) {
  return std::distance(a.begin(), std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first);
}

}  // namespace

const Headers::Header* Headers::open(const fs::path& path) {
  const auto [entry, is_new] = opened_.try_emplace(path.string());
  if (const auto bytes = is_new ? try_read_file(path) : std::nullopt) {
    auto file = std::make_shared<const TextFile>(path.string(), decode_text(*bytes));
    entry->second = {real_path(path).string(), file,
                     file->text.size() > kLongestSource ? Sketch() : sketch_of(file->text)};
  }
  return entry->second ? &*entry->second : nullptr;
}

/// If two are as near as each other, neither is guessed at.
std::optional<fs::path> Headers::folder_with(const std::string& name, const fs::path& includer) {
  if (list_files_) {
    files_ = std::exchange(list_files_, nullptr)();
    for (const FoundFile& file : files_) {
      paths_by_name_.emplace(last_name(file.path), file.path);
    }
  }
  // For each, the folders by the real path of their file, since links to one file are no choice.
  std::map<std::ptrdiff_t, std::map<fs::path, fs::path>> by_nearness;
  const fs::path from = full_path(includer);
  for (auto [at, end] = paths_by_name_.equal_range(last_name(name)); at != end; ++at) {
    if (const std::string full = full_path(at->second); full.ends_with("/" + name)) {
      const fs::path folder = full_path(full.substr(0, full.size() - name.size()));
      by_nearness[common_depth(folder, from)].emplace(real_path(full), shown_path(folder));
    }
  }
  return !by_nearness.empty() && by_nearness.rbegin()->second.size() == 1
             ? std::optional(by_nearness.rbegin()->second.begin()->second)
             : std::nullopt;
}

void Headers::follow(Source& source) {
  std::vector<fs::path>& folders = source.settings.include_dirs;
  const bool may_infer = source.is_found && folders.empty();
  // Each of the joined files may include what lies beside it.
  for (const Piece& piece : source.pieces) {
    const fs::path folder = shown_path(piece.file.parent_path());
    if (folder != shown_path(source.pieces.front().file.parent_path()) &&
        std::ranges::find(folders, folder) == folders.end()) {
      folders.push_back(folder);
    }
  }
  const Sketch own = sketch_of(source.text.text());
  std::vector<std::pair<fs::path, const Sketch*>> waiting = {{source.pieces.front().file, &own}};
  std::set<std::pair<std::string, fs::path>> seen;
  while (!waiting.empty()) {
    const auto [includer, sketch] = waiting.back();
    waiting.pop_back();
    source.has_hidden_includes |= sketch->has_hidden_includes;
    for (const IncludeLine& line : sketch->includes) {
      const Header* header = line.is_quoted ? open(includer.parent_path() / line.name) : nullptr;
      for (auto folder = folders.begin(); header == nullptr && folder != folders.end(); ++folder) {
        header = open(*folder / line.name);
      }
      if (header == nullptr && may_infer && !line.is_standard()) {
        if (const std::optional<fs::path> folder = folder_with(line.name, includer)) {
          folders.push_back(*folder);
          source.inferred_dirs.push_back(*folder);
          header = open(*folder / line.name);
        }
      }
      // Through a link, one file may have several neighbourhoods.
      if (header != nullptr &&
          seen.emplace(header->real_path, real_path(full_path(header->file->name).parent_path()))
              .second) {
        source.headers.emplace_back(header->real_path, header->file);
        waiting.emplace_back(header->file->name, &header->sketch);
      }
    }
  }
}

}  // namespace anymetal::cli
