#include "cli/output.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "support/texture_names.h"

namespace anymetal::cli {
namespace {

struct ErrorKind {
  const char* name;
  bool (*matches)(const std::exception&);
  ExitStatus status;
};

template <typename E>
bool is_a(const std::exception& failure) {
  return dynamic_cast<const E*>(&failure) != nullptr;
}

// The first that matches applies.
constexpr auto kErrorKinds = std::to_array<ErrorKind>({
    {"UsageError", is_a<UsageError>, ExitStatus::WrongUsage},
    {"CompileError", is_a<CompileError>, ExitStatus::BadInput},
    {"BindingError", is_a<BindingError>, ExitStatus::BadInput},
    {"LimitError", is_a<LimitError>, ExitStatus::BadInput},
    {"KernelFault", is_a<KernelFault>, ExitStatus::BadInput},
    {"InternalError", is_a<InternalError>, ExitStatus::OurBug},
    {"Error", is_a<Error>, ExitStatus::BadInput},
    {"Error", is_a<std::filesystem::filesystem_error>, ExitStatus::BadInput},
    {"InternalError", is_a<std::exception>, ExitStatus::OurBug},
});

void print_to(std::FILE* stream, std::string_view text) {
  std::fflush(stdout);
  std::fwrite(text.data(), 1, text.size(), stream);
  if (!text.ends_with('\n')) {
    std::fputc('\n', stream);
  }
}

/// Leaves a message as it is if its first line is already a compiler's "place: error: what".
std::string headed(std::string_view message, std::string_view place, std::string_view severity) {
  for (const char* marker : {": error: ", ": fatal error: ", ": warning: "}) {
    if (message.find(marker) != std::string_view::npos) {
      return std::string(message);
    }
  }
  return fmt::format("{}: {}: {}", place, severity, message);
}

Json to_json(const Type& type) {
  Json result = {{"name", type.name}, {"size", type.size}, {"alignment", type.alignment}};
  if (type.kind == Type::Kind::Struct) {
    for (const Field& field : type.fields) {
      result["fields"].push_back(
          {{"name", field.name}, {"offset", field.offset}, {"type", to_json(field.type)}});
    }
  }
  return result;
}

}  // namespace

void Output::print(const std::string& text) const {
  if (!is_json_) {
    print_to(stdout, text);
  }
}

void Output::warnings(const std::vector<Finding>& findings) {
  given_.insert(given_.end(), findings.begin(), findings.end());
  for (const Finding& finding : findings) {
    warnings_.push_back(cli::to_json(finding));
    if (!is_json_) {
      print_to(stderr,
               text_of({finding.kind, Severity::Warning, finding.message, finding.locations}));
    }
  }
}

Failure Failure::of(const std::exception& failure) {
  if (is_a<std::bad_alloc>(failure)) {
    return {"LimitError", "the host is out of memory"};
  }
  const ErrorKind& kind = *std::ranges::find_if(
      kErrorKinds, [&](const ErrorKind& candidate) { return candidate.matches(failure); });
  const auto* known = dynamic_cast<const Error*>(&failure);
  return {kind.name, failure.what(), known != nullptr ? known->findings() : std::vector<Finding>()};
}

void Output::error(const Failure& failure) {
  const ErrorKind& kind = *std::ranges::find(kErrorKinds, failure.type, &ErrorKind::name);
  status_ = std::max(status_, kind.status);
  Json findings = Json::array();
  for (const Finding& finding : failure.findings) {
    findings.push_back(cli::to_json(finding));
  }
  errors_.push_back({{"type", kind.name}, {"message", failure.message}, {"findings", findings}});
  if (!is_json_) {
    print_to(stderr, headed(failure.message, "anymetal", "error"));
    if (kind.status == ExitStatus::OurBug) {
      print_to(stderr, "This is a bug in anymetal. Please report it with the kernel and command.");
    }
  }
}

ExitStatus Output::finish() {
  if (is_json_) {
    result_["ok"] = status_ == ExitStatus::Fine;
    result_["errors"] = errors_;
    result_["warnings"] = warnings_;
    print_to(stdout, result_.dump(2, ' ', false, Json::error_handler_t::replace));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    print_to(stderr, "anymetal: error: cannot write to standard output");
    return std::max(status_, ExitStatus::BadInput);
  }
  return status_;
}

std::string format_location(const SourceLocation& location) {
  return location.line == 0
             ? location.file
             : fmt::format("{}:{}:{}", location.file, location.line, location.column);
}

Json to_json(const SourceLocation& location) {
  return {{"file", location.file}, {"line", location.line}, {"column", location.column}};
}

std::string text_of(const Finding& finding) {
  return headed(finding.message,
                finding.locations.empty() ? "anymetal" : format_location(finding.locations.front()),
                finding.severity == Severity::Error ? "error" : "warning");
}

Json to_json(const Finding& finding) {
  Json locations = Json::array();
  for (const SourceLocation& location : finding.locations) {
    locations.push_back(to_json(location));
  }
  return {{"kind", finding.kind},
          {"severity", finding.severity == Severity::Error ? "error" : "warning"},
          {"message", finding.message},
          {"locations", locations}};
}

Json to_json(const Signature& signature) {
  constexpr auto kSpaces = std::to_array({"thread", "device", "constant", "threadgroup"});
  constexpr auto kKinds = std::to_array({"buffer", "threadgroup", "texture", "sampler"});
  Json parameters = Json::array();
  for (const Parameter& parameter : signature.parameters) {
    parameters.push_back({{"name", parameter.name},
                          {"space", kSpaces.at(static_cast<std::size_t>(parameter.space))},
                          {"kind", kKinds.at(static_cast<std::size_t>(parameter.kind))},
                          {"index", parameter.index},
                          {"type", to_json(parameter.type)},
                          {"is_reference", parameter.is_reference},
                          {"is_writable", parameter.is_writable}});
  }
  Json constants = Json::array();
  for (const FunctionConstant& constant : signature.constants) {
    constants.push_back(
        {{"name", constant.name}, {"index", constant.index}, {"type", to_json(constant.type)}});
  }
  return {{"name", signature.name},
          {"stage", spelling_of(signature.stage)},
          {"location", to_json(signature.location)},
          {"parameters", parameters},
          {"constants", constants},
          {"static_threadgroup_memory", signature.static_threadgroup_memory}};
}

Json to_json(const Size& size) { return {size.x, size.y, size.z}; }

std::string format_seconds(double seconds) {
  if (seconds >= 1) {
    return fmt::format("{:.2f} s", seconds);
  }
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", seconds * 1e3)
                         : fmt::format("{:.1f} us", seconds * 1e6);
}

std::string format_bytes(std::size_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::string text = fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    amount /= 1024;
    text = amount >= 1 ? fmt::format("{:.1f} {}", amount, unit) : text;
  }
  return text;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace anymetal::cli
