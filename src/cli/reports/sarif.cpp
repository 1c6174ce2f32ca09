#include "cli/reports/sarif.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <sstream>

#include "anymetal/device.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

namespace fs = std::filesystem;

/// Empty for a file outside the working directory.
fs::path inner_path(const fs::path& file) {
  const fs::path path =
      fs::absolute(file).lexically_normal().lexically_relative(fs::current_path());
  return path.empty() || *path.begin() == ".." ? fs::path() : path;
}

std::string uri_of(const fs::path& file) {
  const fs::path inner = inner_path(file);
  std::string uri = inner.empty() ? "file://" : "";
  for (const unsigned char c :
       (inner.empty() ? fs::absolute(file).lexically_normal() : inner).generic_string()) {
    const bool is_plain =
        std::isalnum(c) != 0 || std::string_view("/-._~").find(c) != std::string::npos;
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

Json location_at(const fs::path& file, const Json& region) {
  return {
      {"physicalLocation", {{"artifactLocation", {{"uri", uri_of(file)}}}, {"region", region}}}};
}

/// The script or the executable: the first word that names a file of the project, if any does.
fs::path file_of(std::span<const std::string> program) {
  const auto is_in_project = [](const std::string& word) {
    std::error_code ignored;
    return fs::is_regular_file(word, ignored) && !inner_path(word).empty();
  };
  const auto found = std::ranges::find_if(program, is_in_project);
  return found != program.end() ? *found : program.front();
}

/// Single braces would mark placeholders.
std::string with_doubled_braces(std::string_view message) {
  std::string text;
  for (const char c : message) {
    text.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return text;
}

class Results {
 public:
  explicit Results(fs::path program) : program_(std::move(program)) {}

  Json of(const TalliedFinding& tallied) {
    const Finding& finding = tallied.finding;
    Json places = Json::array();
    for (const SourceLocation& location : finding.locations) {
      if (location.file.empty() || location.line == 0) {
        continue;
      }
      const Json place = to_sarif(tallied.directory / location.file, location);
      if (std::find(places.begin(), places.end(), place) == places.end()) {
        places.push_back(place);
      }
    }
    // Code-scanning services refuse a whole log if one result has no location.
    if (places.empty()) {
      places.push_back(location_at(program_, {{"startLine", 1}}));
    }
    Json result = {{"ruleId", finding.kind},
                   {"level", finding.severity == Severity::Error ? "error" : "warning"},
                   {"message", {{"text", with_doubled_braces(finding.message)}}},
                   {"occurrenceCount", tallied.count},
                   {"locations", Json::array({places.front()})},
                   {"suppressions", Json::array()}};
    if (places.size() > 1) {
      places.erase(0);
      result["relatedLocations"] = places;
    }
    if (tallied.is_suppressed) {
      result["suppressions"].push_back({{"kind", "external"}});
    }
    return result;
  }

 private:
  const std::vector<std::string>& lines_of(const fs::path& file) {
    const auto [entry, is_new] = lines_.try_emplace(file);
    if (is_new) {
      std::istringstream text(decode_text(try_read_file(file).value_or("")));
      for (std::string line; std::getline(text, line);) {
        entry->second.push_back(line);
      }
    }
    return entry->second;
  }

  // Our columns count bytes of UTF-8.
  Json to_sarif(const fs::path& file, const SourceLocation& location) {
    Json region = {{"startLine", location.line}};
    const std::vector<std::string>& lines = lines_of(file);
    if (location.column != 0) {
      region["startColumn"] =
          location.line <= lines.size()
              ? to_utf16(lines[location.line - 1].substr(0, location.column - 1)).size() + 1
              : location.column;
    }
    return location_at(file, region);
  }

  fs::path program_;
  std::map<fs::path, std::vector<std::string>> lines_;
};

}  // namespace

void write_sarif(const fs::path& path, std::span<const TalliedFinding> findings,
                 std::span<const std::string> program, bool is_complete) {
  Json rules = Json::array();
  Json results = Json::array();
  Results make(file_of(program));
  std::set<std::string> kinds;
  for (const TalliedFinding& tallied : findings) {
    if (kinds.insert(tallied.finding.kind).second) {
      rules.push_back({{"id", tallied.finding.kind}});
    }
    results.push_back(make.of(tallied));
  }
  const Json driver = {{"name", "anymetal"}, {"version", version()}, {"rules", rules}};
  const Json invocation = {{"executionSuccessful", is_complete}};
  const Json run = {{"tool", {{"driver", driver}}},
                    {"invocations", Json::array({invocation})},
                    {"columnKind", "utf16CodeUnits"},
                    {"newlineSequences", Json::array({"\r\n", "\n", "\r"})},
                    {"results", results}};
  const Json log = {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                    {"version", "2.1.0"},
                    {"runs", Json::array({run})}};
  const std::string text = log.dump(2, ' ', false, Json::error_handler_t::replace);
  replace_file(path, std::to_array<std::string_view>({text, "\n"}));
}

}  // namespace anymetal::cli
