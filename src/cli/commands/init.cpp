#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/check/project_check.h"
#include "cli/command.h"
#include "cli/launch/prepared_launch.h"
#include "cli/project/file_sources.h"
#include "cli/project/headers.h"
#include "cli/project/joins.h"
#include "cli/settings/toml_file.h"
#include "support/fail.h"
#include "support/files/files.h"
#include "support/process/processors.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kColumns = 100;

std::string assignment(std::string_view key, const std::vector<std::string>& items) {
  std::string text = fmt::format("{} = [", key);
  for (const std::string& item : items) {
    const std::string word = toml_string(item) + (&item == &items.back() ? "]" : ",");
    const std::size_t column = text.size() - (text.rfind('\n') + 1);
    text += text.ends_with('[') ? "" : column + word.size() >= kColumns ? "\n  " : " ";
    text += word;
  }
  return text + "\n";
}

std::string commented(std::string_view text) {
  std::string result;
  for (const char c : text) {
    result += result.empty() || result.ends_with('\n') ? "# " : "";
    result += c == '\n' || static_cast<unsigned char>(c) >= ' ' ? c : ' ';
  }
  return result;
}

class Draft {
 public:
  Draft(const Survey& survey, std::vector<Outcome> outcomes) : outcomes_(std::move(outcomes)) {
    std::vector<std::string> wanting;
    for (const Outcome& outcome : outcomes_) {
      if (outcome.source.is_file && !outcome.verdict.refusal.empty() &&
          misses_names(outcome.verdict.refusal.front())) {
        wanting.push_back(outcome.source.name);
      }
    }
    for (const std::vector<Piece>& join : likely_joins(survey.files, wanting)) {
      add_if_it_compiles(join, survey);
    }
  }

  std::string text() const {
    return "# For 'anymetal check' and 'anymetal test'. Paths start from this folder.\n"
           "# Other keys: std, defines, prelude, math_mode, math_functions and exclude.\n" +
           settings() + joins_ + failures() + launch();
  }

  std::size_t failing() const {
    return std::ranges::count_if(outcomes_, [](const Outcome& outcome) {
      return outcome.role == Outcome::Role::Whole && !outcome.verdict.all_failures().empty();
    });
  }

 private:
  void add_if_it_compiles(const std::vector<Piece>& join, const Survey& survey) {
    try {
      Source source = joined(join);
      source.is_found = true;
      Headers([&] { return survey.files; }).follow(source);
      source.load();
    } catch (const Error&) {
      return;
    }
    std::vector<std::string> names;
    for (const Piece& piece : join) {
      names.push_back(piece.file.string() + (piece.name.empty() ? "" : ":" + piece.name));
      std::erase_if(outcomes_, [&](const Outcome& outcome) {
        return outcome.source.pieces.front().file == piece.file;
      });
    }
    joins_ += "\n[[source]]\n" + assignment("join", names);
  }

  /// What was worked out, so that it is now held to.
  std::string settings() const {
    using Needs = std::pair<std::vector<std::string>, std::string>;
    std::map<std::string, Needs> by_file;
    for (const Outcome& outcome : outcomes_) {
      const Source& source = outcome.source;
      if (outcome.role == Outcome::Role::Whole &&
          (source.has_inferred_std || !source.inferred_dirs.empty())) {
        auto& [folders, std] = by_file[source.pieces.front().file];
        for (const fs::path& folder : source.inferred_dirs) {
          if (std::ranges::count(folders, folder.string()) == 0) {
            folders.push_back(folder);
          }
        }
        std = std::max(std, source.settings.std.value_or(""));
      }
    }
    std::map<Needs, std::vector<std::string>> groups;
    for (const auto& [file, needs] : by_file) {
      groups[needs].push_back("/" + escaped(file));
    }
    std::string text;
    for (const auto& [needs, files] : groups) {
      const auto& [folders, std] = needs;
      text +=
          groups.size() == 1 && std.empty() ? "\n" : "\n[[source]]\n" + assignment("files", files);
      text += folders.empty() ? "" : assignment("include_dirs", folders);
      text += std.empty() ? "" : fmt::format("std = {}\n", toml_string(std));
    }
    return text;
  }

  std::string failures() const {
    std::string text;
    for (const Outcome& outcome : outcomes_) {
      const std::vector<const Failure*> all = outcome.verdict.all_failures();
      if (outcome.role == Outcome::Role::Whole && !all.empty()) {
        text += "  " + all.front()->message.substr(0, all.front()->message.find('\n')) + "\n";
      }
    }
    return text.empty()
               ? ""
               : "\n" + commented("These need mending, or settings that only you know:\n" + text);
  }

  /// For the first kernel that takes only numbers and arrays of them.
  std::string launch() const {
    for (const Outcome& outcome : outcomes_) {
      for (const Json& kernel : Json::parse(outcome.source.is_file && outcome.verdict.compiled != 0
                                                ? outcome.verdict.signatures
                                                : "[]")) {
        if (const std::optional<std::string> arguments = arguments_for(kernel)) {
          return "\n" +
                 commented(fmt::format(
                     "A launch to start from. Give it real sizes, and what its arrays must hold "
                     "afterwards.\n"
                     "[[launch]]\nfile = {}\nkernel = {}\ngrid = 1024\nthreadgroup = 256\n{}",
                     toml_string(outcome.source.name), toml_string(kernel["name"]), *arguments));
        }
      }
    }
    return "";
  }

  static std::optional<std::string> arguments_for(const Json& kernel) {
    std::vector<std::string> arguments;
    std::vector<std::string> expected;
    for (const Json& parameter : kernel["parameters"]) {
      const std::string name = parameter["name"];
      const std::optional<DataType> type =
          data_type_named(parameter["type"]["name"].get<std::string>());
      if (!type || parameter["kind"] != "buffer" || name.empty()) {
        return std::nullopt;
      }
      const bool is_written = parameter["is_writable"];
      arguments.push_back(parameter["is_reference"] && !is_written
                              ? fmt::format("{} = 1", name)
                              : fmt::format("{} = \"{}:{}:1024\"", name,
                                            is_written ? "zeros" : "random", name_of(*type)));
      if (is_written) {
        expected.push_back(fmt::format("{0} = \"{0}.npy\"", name));
      }
    }
    if (expected.empty() || kernel["stage"] != "kernel" || !kernel["constants"].empty()) {
      return std::nullopt;
    }
    return fmt::format("args = {{ {} }}\nexpect = {{ {} }}\n", fmt::join(arguments, ", "),
                       fmt::join(expected, ", "));
  }

  std::vector<Outcome> outcomes_;
  std::string joins_;
};

void init(const std::string& folder, Output& output) {
  const fs::path shown = (fs::path(folder) / kProjectFileName).lexically_normal();
  if (fs::exists(fs::symlink_status(shown))) {
    fail("{} is there already; move it away to have another drafted", shown.string());
  }
  check_writable(shown);
  fs::current_path(folder);
  ProjectFiles none(ProjectFile{.path = kProjectFileName});
  const unsigned threads = usable_processors();
  Survey found = survey({.paths = {"."}, .threads = threads}, none);
  const CheckOptions options = {.advises = false, .wants_signatures = true};
  const Draft draft(found, check_project(found, options, threads, !output.is_json()));
  const std::string text = decode_text(draft.text());
  replace_file(kProjectFileName, std::to_array<std::string_view>({text}));
  output["file"] = shown.string();
  output["failing"] = draft.failing();
  output.line("wrote {}{}", shown.string(),
              draft.failing() == 0
                  ? ""
                  : fmt::format("; it lists {} with errors", count_of(draft.failing(), "source")));
}

}  // namespace

Action define_init(CLI::App& command) {
  const auto folder = std::make_shared<std::string>(".");
  command
      .add_option("FOLDER", *folder, "The project's top folder; by default the working directory")
      ->type_name("");
  return [folder](Output& output) { init(*folder, output); };
}

}  // namespace anymetal::cli
