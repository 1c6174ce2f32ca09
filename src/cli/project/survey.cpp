#include "cli/project/survey.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <iterator>
#include <set>

#include "cli/project/file_sources.h"
#include "cli/project/headers.h"
#include "support/fail.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestFoundFile = 256 << 20;

struct Candidate {
  FoundFile file;
  bool is_named = false;
  bool is_stdin = false;
  FileSources found;
  std::string error;
};

void read(Candidate& candidate) try {
  const std::string& path = candidate.file.path;
  std::error_code error;
  if (candidate.is_stdin) {
    candidate.found = sources_in(path, read_file("/dev/stdin"), true);
  } else if (candidate.is_named) {
    candidate.found = sources_in(path, read_file(path), true);
  } else if (const std::uintmax_t size = fs::file_size(path, error); error) {
    candidate.found.skipped.push_back({{path}, "it is no file, nor a link to one"});
  } else if (size > kLongestFoundFile) {
    candidate.found.skipped.push_back({{path}, "it is larger than the limit of 256 MiB"});
  } else {
    candidate.found = sources_in(path, read_file(path), false);
  }
} catch (const Error& error) {
  candidate.error = error.what();
}

void read_all(std::vector<Candidate>& candidates, unsigned threads) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < candidates.size(); i = next++) {
      read(candidates[i]);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(threads, candidates.size())) {
    helpers.push_back(std::async(work));
  }
  work();
  std::ranges::for_each(helpers, &std::future<void>::get);
}

/// A pattern may end in `:NAME` or `:LINE`.
void drop_excluded_strings(FileSources& found, const PathPatterns& exclude,
                           const std::string& file) {
  const auto is_excluded = [&](const std::string& name, const std::string& line) {
    return exclude.verdict_on(file + ":" + name, false) == true ||
           exclude.verdict_on(file + ":" + line, false) == true;
  };
  std::erase_if(found.sources, [&](const Source& source) {
    return !source.is_file &&
           is_excluded(source.pieces.front().name, source.name.substr(source.name.rfind(':') + 1));
  });
  std::erase_if(found.skipped, [&](const Skipped& skipped) {
    return is_excluded(skipped.name, std::to_string(skipped.place.line));
  });
}

class Surveyor {
 public:
  Surveyor(const SurveyOptions& options, ProjectFiles& projects) : options_(options) {
    std::vector<Candidate> candidates;
    for (const std::string& path : options.paths) {
      add_candidates(path, projects, candidates);
    }
    read_all(candidates, options.threads);
    // A file that a link also leads to goes by its own name.
    for (const bool are_links : {false, true}) {
      for (Candidate& candidate : candidates) {
        if (candidate.file.is_link == are_links) {
          add(candidate);
        }
      }
    }
    refuse_unused_tables();
    Headers headers([&] { return files_around(); });
    for (Source& source : result_.sources) {
      if (source.bytes == nullptr) {
        headers.follow(source);
      }
    }
  }

  Survey result() && { return std::move(result_); }

 private:
  /// All files of the projects that the paths are part of.
  std::vector<FoundFile> files_around() const {
    std::set<fs::path> tops = tops_;
    std::erase_if(tops, [&](const fs::path& top) { return walked_.contains(top); });
    Walk all = {result_.files};
    ProjectFiles none(ProjectFile{});
    for (const fs::path& top : tops) {
      walk(shown_path(top), none, all);
    }
    return std::move(all.files);
  }

  void add_candidates(const std::string& path, ProjectFiles& projects, std::vector<Candidate>& to) {
    std::error_code ignored;
    const bool is_folder = path != "-" && fs::is_directory(path, ignored);
    const std::string name = path == "-" ? options_.stdin_name : path;
    const fs::path folder = full_path(is_folder ? fs::path(name) : fs::path(name).parent_path());
    const ProjectFile* project = projects.nearest(folder);
    if (const fs::path top =
            project != nullptr ? full_path(project->folder()) : repository_of(folder);
        !top.empty()) {
      tops_.insert(top);
    }
    if (!is_folder) {
      to.push_back({{name, project}, true, path == "-"});
      return;
    }
    walked_.insert(folder);
    Walk found;
    walk(path, projects, found);
    result_.has_folder = true;
    std::ranges::move(found.skipped, std::back_inserter(result_.skipped));
    for (FoundFile& file : found.files) {
      if (!file.is_excluded && may_have_sources(file.path)) {
        to.push_back({file});
      }
      if (file.project != nullptr && seen_projects_.insert(file.project).second &&
          full_path(file.project->path).string().starts_with((full_path(path) / "").string())) {
        whole_projects_.push_back(file.project);
      }
      result_.files.push_back(std::move(file));
    }
  }

  void add(Candidate& candidate) {
    const std::string& path = candidate.file.path;
    FileSources& found = candidate.found;
    if (!candidate.error.empty()) {
      result_.unreadable.emplace_back(path, candidate.error);
      return;
    }
    const ProjectFile* project = candidate.file.project;
    std::vector<const SourceTable*> tables;
    for (const SourceTable& table : project != nullptr ? project->sources : kNoTables) {
      if (!table.join.empty() && !candidate.is_stdin) {
        take_into_join(table, *project, candidate);
      } else if (!found.sources.empty() && table.files.covers(full_path(path).native())) {
        tables.push_back(&table);
        used_tables_.insert(&table);
      }
    }
    if (found.sources.empty() && found.skipped.empty() && !found.is_header) {
      return;
    }
    if (!seen_files_.insert(real_path(path)).second && !candidate.is_stdin) {
      return;
    }
    if (project != nullptr) {
      drop_excluded_strings(found, project->exclude, full_path(path));
    }
    std::ranges::move(found.skipped, std::back_inserter(result_.skipped));
    if (found.is_header) {
      result_.headers.push_back(path);
    }
    const CompileSettings base = project != nullptr ? project->settings : CompileSettings();
    for (const Source& source : found.sources) {
      if (tables.empty() && !joined_.contains({full_path(path), source.pieces.front().name}) &&
          !joined_.contains({full_path(path), ""})) {
        add_source(source, base);
      }
      for (const SourceTable* table : tables) {
        add_source(source, table->settings.over(base));
        result_.sources.back().table = table->title;
        if (tables.size() > 1) {
          result_.sources.back().name +=
              fmt::format(" ([[source]] {})", table - project->sources.data() + 1);
        }
      }
    }
  }

  void add_source(Source source, const CompileSettings& settings) {
    source.configure(options_.settings.over(settings));
    result_.sources.push_back(std::move(source));
  }

  /// A join is checked once if any of its pieces is asked for.
  void take_into_join(const SourceTable& table, const ProjectFile& project, const Candidate& from) {
    const fs::path path = full_path(from.file.path);
    bool is_piece = false;
    for (const Piece& piece : table.join) {
      if (piece.file.filename() == path.filename() && full_path(piece.file) == path) {
        joined_.emplace(path, piece.name);
        is_piece = true;
      }
    }
    if (is_piece && used_tables_.insert(&table).second) {
      add_join(table, project, !from.is_named);
    }
  }

  void add_join(const SourceTable& table, const ProjectFile& project, bool is_found) {
    try {
      Source source = joined(table.join);
      source.is_found = is_found;
      add_source(std::move(source), table.settings.over(project.settings));
    } catch (const Error& error) {
      fail("{}: {}", table.title, error.what());
    }
  }

  /// A table whose files are not found would leave them unchecked, or checked in another way.
  void refuse_unused_tables() {
    for (const ProjectFile* project : whole_projects_) {
      for (const SourceTable& table : project->sources) {
        if (used_tables_.contains(&table)) {
          continue;
        }
        if (table.join.empty()) {
          fail("{}: \"files\" matches no file with MSL that is checked", table.title);
        }
        add_join(table, *project, true);
      }
    }
  }

  static inline const std::vector<SourceTable> kNoTables;

  const SurveyOptions& options_;
  Survey result_;
  std::set<const ProjectFile*> seen_projects_;
  std::vector<const ProjectFile*> whole_projects_;  ///< Those whose every file is asked for.
  std::set<const SourceTable*> used_tables_;
  std::set<std::pair<fs::path, std::string>> joined_;
  std::set<fs::path> seen_files_;
  std::set<fs::path> tops_;
  std::set<fs::path> walked_;
};

}  // namespace

Survey survey(const SurveyOptions& options, ProjectFiles& projects) {
  return Surveyor(options, projects).result();
}

}  // namespace anymetal::cli
