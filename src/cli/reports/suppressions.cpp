#include "cli/reports/suppressions.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "support/fail.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

constexpr std::array kKinds = {"race",
                               "out-of-bounds",
                               "misaligned",
                               "uninitialized",
                               "hazard",
                               "divergent-barrier",
                               "non-finite",
                               "inactive-lane",
                               "assert",
                               "timeout",
                               "fault",
                               "validation",
                               "overflow",
                               "bad-call",
                               "discarded",
                               "feedback",
                               "lifetime",
                               "residency",
                               "alias",
                               "coherence",
                               "division-by-zero",
                               "divergent-shuffle",
                               "fast-math"};
constexpr std::size_t kMaxBytes = std::size_t{16} << 20;

bool fits(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string trimmed(const std::string& text) {
  constexpr const char* kBlank = " \t\r";
  const std::size_t first = text.find_first_not_of(kBlank);
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(kBlank) + 1 - first);
}

std::string without_remark(const std::string& line) {
  const std::string spaced = " " + line;
  return line.substr(0, std::min(spaced.find(" #"), spaced.find("\t#")));
}

/// What a pattern may name: kernels, and files with and without their lines.
std::vector<std::string> names_of(const Finding& finding) {
  constexpr std::string_view kKernel = "kernel '";
  std::vector<std::string> names;
  const std::string& message = finding.message;
  for (std::size_t at = 0; (at = message.find(kKernel, at)) != std::string::npos;) {
    at += kKernel.size();
    names.push_back(message.substr(at, message.find('\'', at) - at));
  }
  for (const SourceLocation& location : finding.locations) {
    names.push_back(location.file);
    names.push_back(fmt::format("{}:{}", location.file, location.line));
  }
  return names;
}

}  // namespace

void Suppressions::read(const std::filesystem::path& path) {
  std::istringstream text(decode_text(read_file(path, kMaxBytes)));
  std::string line;
  for (int number = 1; std::getline(text, line); ++number) {
    line = trimmed(without_remark(line));
    if (line.empty()) {
      continue;
    }
    const std::size_t colon = line.find(':');
    Rule rule{trimmed(line.substr(0, colon)),
              colon != std::string::npos ? trimmed(line.substr(colon + 1)) : ""};
    if (rule.pattern.empty() ||
        std::ranges::none_of(kKinds, [&](const char* kind) { return fits(rule.kind, kind); })) {
      fail("{}:{}: error: expected KIND:PATTERN, where KIND is * or one of {}", path.string(),
           number, fmt::join(kKinds, ", "));
    }
    if (rule.pattern.find(" //") != std::string::npos) {
      fail("{}:{}: error: start a remark with #, not //", path.string(), number);
    }
    rules_.push_back(std::move(rule));
  }
}

bool Suppressions::match(const Finding& finding) const {
  const std::vector<std::string> names = names_of(finding);
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    const auto is_named = [&](const std::string& name) {
      return fits(rule.pattern, name) || fits("*/" + rule.pattern, name);
    };
    return fits(rule.kind, finding.kind) &&
           (rule.pattern == "*" || std::ranges::any_of(names, is_named));
  });
}

}  // namespace anymetal::cli
