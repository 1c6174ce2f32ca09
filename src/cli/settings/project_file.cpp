#include "cli/settings/project_file.h"

#include <glob.h>

#include <algorithm>
#include <array>

#include "anymetal/program.h"
#include "cli/settings/members.h"
#include "cli/settings/toml_file.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

/// As Notepad, a dot file's habit or a capital letter leave it.
constexpr auto kSlips =
    std::to_array<std::string_view>({"anymetal.toml.txt", ".anymetal.toml", "Anymetal.toml"});

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void refuse_backslash(const std::string& path, std::string_view key) {
  // In double quotes, \t and \n have already become other characters.
  if (std::ranges::any_of(path, [](unsigned char c) { return c == '\\' || c < ' '; })) {
    fail("\"{}\" has the path {}; write / between folders", key, Json(path).dump());
  }
}

[[noreturn]] void refuse_missing(const fs::path& path, std::string_view key,
                                 std::string_view kind) {
  refuse_backslash(path, key);
  const bool may_be_list = path.filename().string().find_first_of(", ;") != std::string::npos;
  fail("\"{}\" names {}, but there is no such {}{}", key, shown_path(path).string(), kind,
       may_be_list ? R"(; write several as ["a", "b"])" : "");
}

/// As a shell expands it: braces in their order, and wildcards in that of the names. What matches
/// nothing stays as it is, to be refused; GLOB_BRACE would drop it.
std::vector<fs::path> expanded(const fs::path& folder, const std::string& pattern) {
  if (is_there(folder / pattern)) {
    return {folder / pattern};
  }
  std::vector<fs::path> paths;
  const std::size_t open = pattern.find('{');
  if (const std::size_t close = pattern.find('}', open); close != std::string::npos) {
    for (std::string& word : CLI::detail::split(pattern.substr(open + 1, close - open - 1), ',')) {
      const std::string one =
          pattern.substr(0, open) + CLI::detail::trim(word) + pattern.substr(close + 1);
      std::ranges::move(expanded(folder, one), std::back_inserter(paths));
      // One that is missing is enough, however many braces there are.
      if (!is_there(Piece::from(paths.back()).file)) {
        break;
      }
    }
    return paths;
  }
  glob_t found = {};
  glob((fs::path(escaped(folder.native())) / pattern).c_str(), 0, nullptr, &found);
  paths = {found.gl_pathv, found.gl_pathv + found.gl_pathc};
  globfree(&found);
  return paths.empty() ? std::vector{folder / pattern} : paths;
}

/// In their order, each once: so a wildcard after some names stands for the other files.
std::vector<Piece> pieces_of(Members& members, const char* key, const fs::path& folder) {
  std::vector<Piece> pieces;
  for (const std::string& pattern : members.texts(key)) {
    refuse_backslash(pattern, key);
    for (const fs::path& path : expanded(folder, pattern)) {
      const Piece piece = Piece::from(shown_path(path));
      if (!fs::is_regular_file(piece.file)) {
        refuse_missing(path, key, "file");
      }
      if (std::ranges::none_of(pieces, [&](const Piece& other) {
            return other.file == piece.file && other.name == piece.name;
          })) {
        pieces.push_back(piece);
      }
    }
  }
  return pieces;
}

PathPatterns patterns_of(Members& members, const char* key, const fs::path& folder) {
  PathPatterns patterns(full_path(folder));
  for (const std::string& pattern : members.texts(key)) {
    refuse_backslash(pattern, key);
    patterns.add(pattern.starts_with("./") ? pattern.substr(1) : pattern);
  }
  return patterns;
}

CompileSettings settings_of(Members& members, const fs::path& folder) {
  CompileSettings settings = members.compile_flags(folder).settings();
  for (fs::path& directory : settings.include_dirs) {
    if (!fs::is_directory(directory)) {
      refuse_missing(directory, "include_dirs", "folder");
    }
    directory = shown_path(directory);
  }
  for (const Piece& piece : pieces_of(members, "prelude", folder)) {
    if (!piece.name.empty()) {
      fail("\"prelude\" takes files, and {} is a string; put it first in \"join\"", piece.name);
    }
    settings.prelude.push_back(piece.file);
  }
  // The compiler knows the standards and what a macro's name may be.
  if (settings.std || !settings.defines.empty()) {
    Program::compile("", {.defines = settings.defines, .std = settings.options().std});
  }
  return settings;
}

/// `[source]` is as good as one `[[source]]`.
Json tables_of(Members& members, const char* key) {
  Json value = members.take(key);
  value = value.is_object() ? Json::array({value}) : value.is_null() ? Json::array() : value;
  if (!value.is_array() || !std::ranges::all_of(value, &Json::is_object)) {
    fail("\"{0}\" is a table, which starts with the line [[{0}]]", key);
  }
  for (const Json& table : value) {
    if (table.contains("exclude")) {
      fail("\"exclude\" stands below [[{}]]; it belongs above the first table", key);
    }
  }
  return value;
}

SourceTable source_of(const Json& table, const fs::path& folder) {
  Members members(table);
  SourceTable source = {.files = patterns_of(members, "files", folder),
                        .join = pieces_of(members, "join", folder),
                        .settings = settings_of(members, folder)};
  members.refuse_the_rest();
  if (source.files.empty() == source.join.empty()) {
    fail(
        "give either \"files\", which are compiled one by one, or \"join\", which makes one "
        "source");
  }
  return source;
}

}  // namespace

Piece Piece::from(const fs::path& text) {
  const std::string name = text.filename().string();
  const std::size_t colon = name.rfind(':');
  if (colon == std::string::npos || is_there(text)) {
    return {text};
  }
  return {text.parent_path() / name.substr(0, colon), name.substr(colon + 1)};
}

ProjectFile read_project_file(const fs::path& path) {
  ProjectFile project = {.path = shown_path(path)};
  Members members(read_toml(project.path));
  std::string title = project.path.string();
  try {
    project.settings = settings_of(members, project.folder());
    project.exclude = patterns_of(members, "exclude", project.folder());
    const Json sources = tables_of(members, "source");
    project.launches = std::make_shared<const Json>(tables_of(members, "launch"));
    members.refuse_the_rest();
    for (const Json& table : sources) {
      title = fmt::format("{}: [[source]] {}", project.path.string(), project.sources.size() + 1);
      project.sources.push_back(source_of(table, project.folder()));
      project.sources.back().title = title;
    }
  } catch (const Error& error) {
    // What would be wrong usage in a flag is bad input in a file.
    fail("{}: {}", title,
         error.findings().empty() ? error.what() : "\"defines\": " + error.findings()[0].message);
  }
  return project;
}

fs::path repository_of(const fs::path& folder) {
  return is_there(folder / ".git")    ? folder
         : folder.has_relative_path() ? repository_of(folder.parent_path())
                                      : fs::path();
}

const ProjectFile* ProjectFiles::nearest(const fs::path& folder) {
  for (fs::path at = full_path(folder); !only_; at = at.parent_path()) {
    const auto [entry, is_new] = by_folder_.try_emplace(at);
    if (is_new && is_there(at / kProjectFileName)) {
      entry->second = read_project_file(at / kProjectFileName);
    }
    if (entry->second) {
      return &*entry->second;
    }
    for (const std::string_view slip : kSlips) {
      if (is_new && is_there(at / slip)) {
        fail("{} is not read; rename it {}", shown_path(at / slip).string(), kProjectFileName);
      }
    }
    if (!at.has_relative_path() || is_there(at / ".git")) {
      return nullptr;
    }
  }
  return &*only_;
}

bool ProjectFiles::is_meant(std::string_view name) {
  return name == kProjectFileName || std::ranges::find(kSlips, name) != kSlips.end();
}

}  // namespace anymetal::cli
