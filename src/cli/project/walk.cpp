#include "cli/project/walk.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

PathPatterns patterns_in(const fs::path& file, const fs::path& folder) {
  PathPatterns patterns(folder);
  std::istringstream text(decode_text(try_read_file(file).value_or("")));
  for (std::string line; std::getline(text, line);) {
    patterns.add(line);
  }
  return patterns;
}

struct Entry {
  std::string name;
  fs::file_type type = fs::file_type::none;
};

fs::file_type type_of(const fs::directory_entry& entry) {
  // These three need no system call.
  std::error_code ignored;
  return entry.is_symlink(ignored)        ? fs::file_type::symlink
         : entry.is_directory(ignored)    ? fs::file_type::directory
         : entry.is_regular_file(ignored) ? fs::file_type::regular
                                          : fs::file_type::unknown;
}

class Walker {
 public:
  Walker(const fs::path& root, ProjectFiles& projects, Walk& result)
      : real_root_((real_path(root) / "").string()), projects_(projects), result_(result) {
    // A repository's rules hold in its folders, unless the one that is asked for is ignored itself.
    const fs::path full = full_path(root);
    const fs::path top = repository_of(full);
    for (fs::path above = full; !top.empty() && above != top;) {
      above = above.parent_path();
      ignores_.insert(ignores_.begin(), patterns_in(above / ".gitignore", above));
    }
    if (!top.empty()) {
      ignores_.insert(ignores_.begin(), patterns_in(top / ".git/info/exclude", top));
    }
    for (fs::path inner = full; !top.empty() && inner != top; inner = inner.parent_path()) {
      if (is_ignored(inner.string(), true)) {
        ignores_.clear();
      }
    }
  }

  void enter(const fs::path& folder, const fs::path& full, const ProjectFile* project,
             bool is_root) {
    const std::vector<Entry> entries = entries_of(folder);
    const auto has = [&](std::string_view name) {
      return std::ranges::binary_search(entries, name, {}, &Entry::name);
    };
    // The marks of environments for Python and conda, and of caches such as Cargo's.
    if (!is_root && (has("pyvenv.cfg") || has("conda-meta") || has("CACHEDIR.TAG"))) {
      return;
    }
    if (std::ranges::any_of(entries, ProjectFiles::is_meant, &Entry::name)) {
      project = projects_.nearest(full);
    }
    const std::size_t outer = ignores_.size();
    if (has(".gitignore")) {
      ignores_.push_back(patterns_in(folder / ".gitignore", full));
    }
    for (const Entry& entry : entries) {
      const fs::path path = folder == "." ? fs::path(entry.name) : folder / entry.name;
      const fs::path inner = full / entry.name;
      const bool is_folder = entry.type == fs::file_type::directory;
      // macOS keeps a file's attributes in ._NAME where the file system cannot.
      if (entry.name == ".git" || entry.name == "node_modules" || entry.name.starts_with("._") ||
          is_ignored(inner.native(), is_folder)) {
        continue;
      }
      const bool is_excluded = project != nullptr && project->exclude.covers(inner.native());
      if (is_folder) {
        enter(path, inner, project, false);
      } else if (entry.type != fs::file_type::symlink || is_excluded || follows(path)) {
        result_.files.push_back(
            {path.string(), project, is_excluded, entry.type == fs::file_type::symlink});
      }
    }
    ignores_.resize(outer);
  }

 private:
  std::vector<Entry> entries_of(const fs::path& folder) {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
      entries.push_back({at->path().filename().string(), type_of(*at)});
    }
    if (error) {
      result_.skipped.push_back({{folder.string()}, "it cannot be read: " + error.message()});
    }
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  bool is_ignored(std::string_view full, bool is_folder) const {
    std::optional<bool> verdict;
    for (auto level = ignores_.rbegin(); !verdict && level != ignores_.rend(); ++level) {
      verdict = level->verdict_on(full, is_folder);
    }
    return verdict.value_or(false);
  }

  /// A link counts as a file unless it leads to a folder.
  bool follows(const fs::path& link) {
    std::error_code ignored;
    if (!fs::is_directory(link, ignored)) {
      return true;
    }
    const std::string target = (real_path(link) / "").string();
    if (!target.starts_with(real_root_) && !real_root_.starts_with(target)) {
      result_.skipped.push_back(
          {{link.string()}, "it is a link to a folder elsewhere; name it to have that checked"});
    }
    return false;
  }

  std::string real_root_;
  ProjectFiles& projects_;
  Walk& result_;
  std::vector<PathPatterns> ignores_;  ///< The innermost last.
};

}  // namespace

void walk(const fs::path& folder, ProjectFiles& projects, Walk& result) {
  const fs::path full = full_path(folder);
  Walker(folder, projects, result)
      .enter(full == fs::current_path() ? "." : folder, full, projects.nearest(full), true);
}

}  // namespace anymetal::cli
