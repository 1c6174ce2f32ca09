#include "frontend/msl/diagnostics.h"

#include <clang/Basic/DiagnosticLex.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/SourceManager.h>

#include "frontend/limits.h"
#include "frontend/msl/messages/clang_errors.h"
#include "frontend/msl/messages/excerpt.h"
#include "frontend/msl/messages/wording.h"
#include "frontend/msl/source/vocabulary.h"
#include "support/fail.h"
#include "support/text.h"

namespace anymetal::frontend {
namespace {

namespace diag = clang::diag;

constexpr std::size_t kMaxNotes = 6;
constexpr std::size_t kMaxReports = 200;
constexpr std::size_t kMaxMessage = 2000;

std::string line_around(llvm::StringRef text, std::size_t offset) {
  const std::size_t start = text.take_front(offset).rfind('\n') + 1;
  return text.slice(start, text.find('\n', offset)).str();
}

}  // namespace

SourceLocation Diagnostics::resolve(clang::SourceLocation location) const {
  if (location.isInvalid()) {
    return {};
  }
  const clang::SourceManager& sources = engine_->getSourceManager();
  const clang::PresumedLoc place = sources.getPresumedLoc(sources.getFileLoc(location));
  llvm::StringRef file = place.isValid() ? place.getFilename() : ir::kStdlibDir;
  if (file.starts_with(ir::kStdlibDir) && !files_.main_name().starts_with(ir::kStdlibDir)) {
    return {};
  }
  if (!files_.main_name().starts_with("./")) {
    file.consume_front("./");
  }
  return {file.str(), place.getLine(), place.getColumn()};
}

Diagnostics::Message Diagnostics::message_at(clang::SourceLocation location,
                                             const std::string& text) const {
  Message message{.text = reworded(decode_text(text.substr(0, kMaxMessage))),
                  .location = resolve(location)};
  if (!message.location.file.empty()) {
    const clang::SourceManager& sources = engine_->getSourceManager();
    const auto [file, offset] = sources.getDecomposedLoc(sources.getFileLoc(location));
    message.line = line_around(sources.getBufferData(file), offset);
  }
  return message;
}

void Diagnostics::add(Problem problem, Message message) {
  const bool is_error = problem != Problem::Warning;
  const auto repeats = [&](const Report& report) {
    return report.main.location == message.location && report.main.text == message.text;
  };
  // After something unsupported, further errors are mostly its echoes.
  const auto is_refusal = [](const Report& r) { return r.problem == Problem::Unsupported; };
  dropped_last_ = (is_error ? errors_ >= kMaxErrors : reports_.size() >= kMaxReports) ||
                  llvm::any_of(reports_, repeats) ||
                  (problem == Problem::Invalid && llvm::any_of(reports_, is_refusal));
  if (!dropped_last_) {
    errors_ += is_error ? 1 : 0;
    reports_.push_back({problem, std::move(message)});
  }
}

void Diagnostics::attach(clang::DiagnosticsEngine& engine, Explain explain) {
  engine_ = &engine;
  explain_ = std::move(explain);
  for (const unsigned id :
       {diag::ext_typecheck_zero_array_size, diag::ext_c99_flexible_array_member}) {
    engine.setSeverity(id, diag::Severity::Warning, {});
  }
}

void Diagnostics::add_repairs(llvm::ArrayRef<Repair> cures) {
  repairs_.insert(cures.begin(), cures.end());
  if (!cures.empty()) {
    // One round should find all repairs.
    engine_->setErrorLimit(engine_->getNumErrors() + kMaxErrors);
  }
}

void Diagnostics::report(const Symptom& symptom) {
  add(symptom.problem, message_at(symptom.location, symptom.message));
  note_macro(symptom.location);
  if (symptom.problem == Problem::Invalid || symptom.problem == Problem::Unsupported) {
    if (const std::optional<Repair> cure = explain_(symptom)) {
      add_repairs(*cure);
    }
  }
}

void Diagnostics::report(Problem problem, clang::SourceLocation location,
                         const std::string& message) {
  report({problem, location, message, {}});
}

void Diagnostics::report(Problem problem, const SourceLocation& location,
                         const std::string& message) {
  llvm::StringRef rest = files_.text_of(location.file);
  for (std::uint32_t line = 1; line < location.line && !rest.empty(); ++line) {
    rest = rest.split('\n').second;
  }
  add(problem, {in_msl_words(message), location, line_around(rest, 0)});
}

void Diagnostics::note_macro(clang::SourceLocation location) {
  if (location.isMacroID()) {
    const clang::SourceManager& sources = engine_->getSourceManager();
    const clang::SourceLocation spelling = sources.getSpellingLoc(location);
    if (spelling != sources.getFileLoc(location) && !sources.isWrittenInScratchSpace(spelling)) {
      note(spelling, "expanded from this macro");
    }
  }
}

void Diagnostics::note(clang::SourceLocation location, const std::string& message) {
  if (dropped_last_ || reports_.empty() || reports_.back().notes.size() >= kMaxNotes) {
    return;
  }
  Message note = message_at(location, message);
  Report& report = reports_.back();
  if (note.location.file.empty()) {
    return;
  }
  if (report.main.location.file.empty()) {
    report.main.location = std::move(note.location);
    report.main.line = std::move(note.line);
  } else {
    report.notes.push_back(std::move(note));
  }
}

void Diagnostics::stop(clang::SourceLocation location, const std::string& message) {
  engine_->Report(location, engine_->getCustomDiagID(clang::DiagnosticsEngine::Fatal, "%0"))
      << message;
}

void Diagnostics::HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                                   const clang::Diagnostic& diagnostic) {
  llvm::SmallString<256> text;
  diagnostic.FormatDiagnostic(text);
  clang::SourceLocation location = diagnostic.getLocation();
  // An `#error` in one of our headers is about the line that includes it.
  while (diagnostic.getID() == diag::err_pp_hash_error && location.isValid() &&
         resolve(location).file.empty()) {
    const clang::SourceManager& sources = diagnostic.getSourceManager();
    location = sources.getIncludeLoc(sources.getFileID(location));
  }
  if (level == clang::DiagnosticsEngine::Note) {
    if (!text.starts_with("use -f") && !text.starts_with("built-in candidate")) {
      note(location, text.str().str());
    }
  } else if (level < clang::DiagnosticsEngine::Error) {
    const std::optional<std::string> message = forbidden(diagnostic, text);
    message ? forbid(location, *message) : report(Problem::Warning, location, text.str().str());
  } else if (diagnostic.getID() >= diag::DIAG_UPPER_LIMIT) {
    report(Problem::Limit, location, text.str().str());
  } else if (diagnostic.getID() == diag::err_bit_cast_type_size_mismatch && has_errors()) {
    dropped_last_ = true;  // as_type has said so.
  } else if (diagnostic.getID() != diag::fatal_too_many_errors) {
    const auto [problem, message] = interpret(diagnostic, text);
    report({problem, location, message, unknown_name(diagnostic, text)});
    if (version_ >= kGenericVersion && repeats_function(diagnostic)) {
      note(location,
           "overloads that differ only in 'thread' and no address space are not supported");
    }
    add_repairs(repairs_for(diagnostic, text));
    // `metal` lacks the name under this standard, or lacked it when the archive was written.
    if (diagnostic.getID() == diag::err_ambiguous_reference &&
        (files_.is_archived() || LaterNames(version_).values.contains(word_at(diagnostic)))) {
      add_repairs(
          Repair{Repair::Kind::OwnName, location.getRawEncoding(), location.getRawEncoding()});
    }
  }
}

Finding Diagnostics::finding_of(const Report& report) {
  constexpr std::array kKinds = {"invalid-source", "unsupported", "limit", "compiler-warning",
                                 "undefined-symbol"};
  Finding finding{
      .kind = kKinds[static_cast<unsigned>(report.problem)],
      .severity = report.problem == Problem::Warning ? Severity::Warning : Severity::Error,
      .message = report.main.text};
  if (!report.main.location.file.empty()) {
    finding.locations.push_back(report.main.location);
  }
  for (const Message& note : report.notes) {
    finding.locations.push_back(note.location);
  }
  return finding;
}

std::vector<Finding> Diagnostics::warnings() const {
  std::vector<Finding> findings;
  for (const Report& report : reports_) {
    if (report.problem == Problem::Warning && !report.main.location.file.empty()) {
      findings.push_back(finding_of(report));
    }
  }
  return findings;
}

void Diagnostics::throw_errors() const {
  std::string text;
  std::vector<Finding> findings;
  bool is_limit = false;
  for (Report report : reports_) {
    if (report.problem == Problem::Warning) {
      continue;
    }
    if (report.main.location.file.empty()) {
      report.main.location.file = files_.main_name();
    }
    is_limit |= report.problem == Problem::Limit;
    findings.push_back(finding_of(report));
    text += with_excerpt("error", report.main.text, report.main.location, report.main.line);
    for (const Message& note : report.notes) {
      text += with_excerpt("note", note.text, note.location, note.line);
    }
  }
  if (findings.empty()) {
    return;
  }
  text.pop_back();
  if (is_limit) {
    throw LimitError(text, std::move(findings));
  }
  throw CompileError(text, std::move(findings));
}

}  // namespace anymetal::frontend
