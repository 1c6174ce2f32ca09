#include "cli/check/verdict.h"

namespace anymetal {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceLocation, file, line, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, severity, message, locations)

namespace cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Failure, type, message, findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelFailure, kernel, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, refusal, failures, warnings, advice, compiled,
                                   signatures, included, used_patterns, used_constants)

std::vector<const Failure*> Verdict::all_failures() const {
  std::vector<const Failure*> all;
  all.reserve(refusal.size() + failures.size());
  for (const Failure& failure : refusal) {
    all.push_back(&failure);
  }
  for (const KernelFailure& each : failures) {
    all.push_back(&each.failure);
  }
  return all;
}

Failure relocated(Failure failure, const Source& source) {
  failure.message = source.relocated(failure.message);
  for (Finding& finding : failure.findings) {
    finding = source.relocated(std::move(finding));
  }
  return failure;
}

// Unlike JSON's text, this format takes a path that is not UTF-8.
std::string encoded(const Verdict& verdict) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(verdict), bytes);
  return bytes;
}

Verdict decoded_verdict(const std::string& bytes) { return nlohmann::json::from_cbor(bytes); }

}  // namespace cli
}  // namespace anymetal
