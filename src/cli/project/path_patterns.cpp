#include "cli/project/path_patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> names_in(std::string_view path) {
  std::vector<std::string> names;
  for (std::size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    if (end > start) {
      names.emplace_back(path.substr(start, end - start));
    }
  }
  return names;
}

/// Goes back only to the last `**`, so that many of them take no more time than one.
bool matches(std::span<const std::string> pattern, std::span<const std::string> path) {
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  std::size_t p = 0;
  for (std::size_t n = 0; n < path.size();) {
    if (p < pattern.size() && pattern[p] == "**") {
      retry = {++p, n};
    } else if (p < pattern.size() && fnmatch(pattern[p].c_str(), path[n].c_str(), 0) == 0) {
      ++p;
      ++n;
    } else if (retry) {
      p = retry->first;
      n = ++retry->second;
    } else {
      return false;
    }
  }
  return p == pattern.size();
}

}  // namespace

PathPatterns::PathPatterns(const fs::path& folder) : prefix_((folder / "").string()) {}

void PathPatterns::add(std::string_view line) {
  while (line.ends_with(' ') && !line.ends_with("\\ ")) {
    line.remove_suffix(1);
  }
  if (line.empty() || line.starts_with('#')) {
    return;
  }
  Pattern pattern = {.is_negated = line.starts_with('!'), .is_for_folders = line.ends_with('/')};
  line.remove_prefix(pattern.is_negated ? 1 : 0);
  line.remove_suffix(pattern.is_for_folders ? 1 : 0);
  pattern.names = names_in(line);
  if (pattern.names.empty()) {
    return;
  }
  // At the end it stands for at least one name.
  if (pattern.names.back() == "**") {
    pattern.names.emplace_back("*");
  }
  if (line.find('/') == std::string_view::npos) {
    pattern.names.insert(pattern.names.begin(), "**");
  }
  patterns_.push_back(std::move(pattern));
}

std::optional<bool> PathPatterns::verdict_on(std::string_view path, bool is_folder) const {
  if (patterns_.empty() || !path.starts_with(prefix_)) {
    return std::nullopt;
  }
  const std::vector<std::string> names = names_in(path.substr(prefix_.size()));
  const auto last = std::find_if(patterns_.rbegin(), patterns_.rend(), [&](const Pattern& pattern) {
    return (is_folder || !pattern.is_for_folders) && !names.empty() &&
           fnmatch(pattern.names.back().c_str(), names.back().c_str(), 0) == 0 &&
           matches(pattern.names, names);
  });
  return last == patterns_.rend() ? std::nullopt : std::optional(!last->is_negated);
}

bool PathPatterns::covers(std::string_view file) const {
  for (std::size_t end = file.size(); end >= prefix_.size() && end != 0;
       end = file.rfind('/', end - 1)) {
    if (const std::optional<bool> verdict = verdict_on(file.substr(0, end), end != file.size())) {
      return *verdict;
    }
  }
  return false;
}

bool matches_name(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string escaped(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    const bool is_wild = c == '*' || c == '?' || c == '[';
    pattern += is_wild ? std::string{'[', c, ']'} : std::string(c == '\\' ? 2 : 1, c);
  }
  return pattern;
}

fs::path full_path(const fs::path& path) {
  const fs::path full = fs::absolute(path.empty() ? "." : path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

fs::path shown_path(const fs::path& path) {
  const fs::path full = full_path(path);
  const fs::path relative = full.lexically_relative(fs::current_path());
  return relative.native().size() < full.native().size() ? relative : full;
}

}  // namespace anymetal::cli
