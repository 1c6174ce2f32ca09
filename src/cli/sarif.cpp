#include "cli/sarif.h"

#include <cctype>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "anymetal/device.h"
#include "support/fail.h"

namespace anymetal::cli {
namespace {

std::string uri_of(const std::filesystem::path& file) {
  const auto whole = std::filesystem::absolute(file).lexically_normal();
  const auto relative = whole.lexically_relative(std::filesystem::current_path());
  const bool is_inside = !relative.empty() && *relative.begin() != "..";
  std::string uri = is_inside ? "" : "file://";
  for (const unsigned char c : (is_inside ? relative : whole).generic_string()) {
    const bool is_plain =
        std::isalnum(c) != 0 || std::string_view("/-._~").find(c) != std::string::npos;
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

Json to_sarif(const SourceLocation& location) {
  Json region = {{"startLine", location.line}};
  if (location.column != 0) {
    region["startColumn"] = location.column;
  }
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri_of(location.file)}}}, {"region", region}}}};
}

Json to_result(const TalliedFinding& tallied) {
  const Finding& finding = tallied.finding;
  Json result = {{"ruleId", finding.kind},
                 {"level", finding.severity == Severity::Error ? "error" : "warning"},
                 {"message", {{"text", finding.message}}},
                 {"occurrenceCount", tallied.count},
                 {"locations", Json::array()}};
  for (const SourceLocation& location : finding.locations) {
    result[result["locations"].empty() ? "locations" : "relatedLocations"].push_back(
        to_sarif(location));
  }
  if (tallied.is_suppressed) {
    result["suppressions"].push_back({{"kind", "external"}});
  }
  return result;
}

Json to_log(std::span<const TalliedFinding> findings) {
  Json rules = Json::array();
  Json results = Json::array();
  std::set<std::string> kinds;
  for (const TalliedFinding& tallied : findings) {
    if (kinds.insert(tallied.finding.kind).second) {
      rules.push_back({{"id", tallied.finding.kind}});
    }
    results.push_back(to_result(tallied));
  }
  const Json driver = {{"name", "anymetal"}, {"version", version()}, {"rules", rules}};
  const Json run = {{"tool", {{"driver", driver}}}, {"results", results}};
  return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

}  // namespace

void write_sarif(const std::filesystem::path& path, std::span<const TalliedFinding> findings) {
  std::ofstream file(path);
  file << to_log(findings).dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  file.close();
  if (!file) {
    const char* reason = std::strerror(errno);
    if (std::filesystem::is_regular_file(path)) {
      std::filesystem::remove(path);
    }
    fail("cannot write '{}': {}", path.string(), reason);
  }
}

}  // namespace anymetal::cli
