#include "frontend/msl/messages/clang_errors.h"

#include <clang/Basic/DiagnosticLex.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include "frontend/limits.h"
#include "frontend/msl/source/repair.h"
#include "frontend/msl/source/vocabulary.h"

namespace anymetal::frontend {
namespace {

namespace diag = clang::diag;

// Whether the unknown name may be one of Apple's, and is not plainly a slip of the user's.
bool may_be_apples(const clang::Diagnostic& error, llvm::StringRef text, llvm::StringRef name) {
  if (text.starts_with("no ") && text.contains("' in ")) {
    return text.contains("in namespace 'metal'") || text.contains("in namespace 'mpp::") ||
           text.contains("metal::cooperative_tensor<");
  }
  const char next = *word_at(error).end();
  return !is_common_word(name) || !text.starts_with("use of") || next == ':' || next == '<';
}

}  // namespace

llvm::StringRef word_at(const clang::Diagnostic& error) {
  if (!error.hasSourceManager() || error.getLocation().isInvalid()) {
    return "";
  }
  const clang::SourceManager& sources = error.getSourceManager();
  const char* start = sources.getCharacterData(sources.getSpellingLoc(error.getLocation()));
  const char* end = start;
  while (llvm::isAlnum(*end) || *end == '_') {
    ++end;
  }
  return {start, static_cast<std::size_t>(end - start)};
}

llvm::StringRef unknown_name(const clang::Diagnostic& error, llvm::StringRef text) {
  constexpr std::array kStarts = {"unknown type name", "use of undeclared identifier",
                                  "no template named", "no type named", "no member named"};
  if (llvm::any_of(kStarts, [&](const char* start) { return text.starts_with(start); })) {
    return text.split('\'').second.split('\'').first;
  }
  return text.starts_with("expected namespace name") || text.starts_with("expected class name")
             ? word_at(error)
             : "";
}

std::optional<std::string> forbidden(const clang::Diagnostic& warning, llvm::StringRef text) {
  switch (warning.getID()) {
    case diag::warn_deprecated_message:
    case diag::warn_diagnose_if_succeeded:
      if (const llvm::StringRef message = text.split("not in MSL: ").second; !message.empty()) {
        return message.str();
      }
      return std::nullopt;
    case diag::ext_typecheck_zero_array_size:
      return "an array needs at least one element";
    case diag::ext_c99_flexible_array_member:
      return "a member that is an array needs a size; write [1] for one that runs on";
    case diag::ext_init_list_type_narrowing:
    case diag::ext_init_list_variable_narrowing:
    case diag::ext_init_list_constant_narrowing:
    case diag::ext_init_list_type_narrowing_const_reference:
    case diag::ext_init_list_variable_narrowing_const_reference:
    case diag::ext_init_list_constant_narrowing_const_reference:
      return text.str();
    default:
      return std::nullopt;
  }
}

bool repeats_function(const clang::Diagnostic& error) {
  if (error.getID() != diag::err_redefinition) {
    return error.getID() == diag::err_member_redeclared;
  }
  const clang::SourceManager& sources = error.getSourceManager();
  const llvm::StringRef text =
      sources.getCharacterData(sources.getSpellingLoc(error.getLocation()));
  return text.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; })
      .ltrim()
      .starts_with("(");
}

std::pair<Problem, std::string> interpret(const clang::Diagnostic& error, llvm::StringRef text) {
  llvm::StringRef name = unknown_name(error, text);
  if (!may_be_apples(error, text, name)) {
    name = "";
  }
  if (std::optional<std::string> refusal = refusal_of(name)) {
    return {Problem::Unsupported, *refusal};
  }
  if (name == "printf") {
    return {Problem::Invalid, "MSL has no 'printf'; use os_log_default.log(...)"};
  }
  if (text.starts_with("unknown type name") && is_reserved_type_name(name, kBfloatVersion)) {
    return {Problem::Invalid,
            fmt::format("MSL reserves the name '{}', but has no such type", name.str())};
  }
  if (llvm::is_contained<llvm::StringRef>({"tensor_inline", "dextents", "mpp"}, name)) {
    return {Problem::Invalid,
            fmt::format("'{}' needs -std=metal4.0 or later and #include <{}>", name.str(),
                        name == "mpp" ? "MetalPerformancePrimitives/MetalPerformancePrimitives.h"
                                      : "metal_tensor")};
  }
  if (!name.empty() && text.contains(fmt::format("did you mean 'metal::{}'", name.str()))) {
    return {
        Problem::Invalid,
        fmt::format("'{}' is in the namespace metal; add `using namespace metal;`", name.str())};
  }
  if (text.contains(kSetterPrefix)) {
    // The setter is named in xyzw, whichever letters the user wrote.
    const llvm::StringRef swizzle = text.split(kSetterPrefix).second.split('\'').first;
    const llvm::StringRef written = word_at(error);
    return {
        Problem::Invalid,
        fmt::format("cannot assign to '{}': the vector is read-only, or the value has another type",
                    (written.size() == swizzle.size() ? written : swizzle).str())};
  }
  switch (error.getID()) {
    case diag::err_template_recursion_depth_exceeded:
      return {Problem::Limit, fmt::format("templates are instantiated more than {} deep; look for "
                                          "a recursion that does not end",
                                          kMaxTemplateDepth)};
    case diag::ext_vla_cxx:
    case diag::ext_vla_cxx_static_assert:
    case diag::err_vla_unsupported:
      return {Problem::Invalid, "the size of an array must be a constant expression"};
    case diag::err_ovl_no_viable_literal_operator:
      return {Problem::Invalid, "invalid suffix on this literal"};
    case diag::err_cannot_open_file:
      if (text.ends_with(std::make_error_code(std::errc::file_too_large).message())) {
        return {Problem::Limit, fmt::format("{}; the limit for a source file is {} MiB", text.str(),
                                            kMaxFileBytes >> 20)};
      }
      break;
    case diag::err_static_assert_requirement_failed:
      if (error.getSourceManager().isInSystemHeader(error.getLocation())) {
        text = text.rsplit("': ").second;
      }
      break;
    default:
      break;
  }
  return {Problem::Invalid, text.str()};
}

}  // namespace anymetal::frontend
