#include "cli/reports/junit.h"

#include <algorithm>
#include <array>

#include "cli/reports/html.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

/// XML has no way to write the other control characters.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }, '?');
  return decode_text(text);
}

}  // namespace

void write_junit(const std::filesystem::path& path, std::span<const TestCase> cases) {
  using enum TestCase::Result;
  Html body;
  double seconds = 0;
  for (const TestCase& test : cases) {
    seconds += test.seconds;
    body.add(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", printable(test.device),
             printable(test.name), test.seconds);
    if (const std::string message = printable(test.message); test.result != Passed) {
      body.add(R"(<{0} message="{1}">{2}</{0}>)", test.result == Failed ? "failure" : "error",
               message.substr(0, message.find('\n')), message);
    }
    if (!test.warnings.empty()) {
      body.add("<system-err>{}</system-err>", printable(test.warnings));
    }
    body.add("</testcase>\n");
  }
  Html xml;
  xml.add(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="anymetal" tests="{}" failures="{}" errors="{}" skipped="0" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
          cases.size(), std::ranges::count(cases, Failed, &TestCase::result),
          std::ranges::count(cases, Broken, &TestCase::result), seconds, body);
  replace_file(path, std::to_array<std::string_view>({xml.text()}));
}

}  // namespace anymetal::cli
