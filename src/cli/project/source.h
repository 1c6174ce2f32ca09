#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/program.h"
#include "cli/project/composed_text.h"
#include "cli/settings/project_file.h"

namespace anymetal::cli {

/// Apple's compiler leaves the size of threadgroup memory to whoever builds the pipeline.
inline constexpr Limits kSourceLimits = {.threadgroup_memory = SIZE_MAX};

/// Which errors would only show that a text is not all that its host compiles.
enum class Doubt { None, MissingNames, Any };

/// What one run of the compiler takes.
struct Source {
  std::string name;           ///< Its file, with the line if it is a string.
  std::vector<Piece> pieces;  ///< Several if they are joined.
  ComposedText text;
  bool is_file = false;   ///< Not a string, nor a join.
  bool is_plain = false;  ///< And with no prelude.
  /// In place of the text: an archive, a library of Apple's, or what is too long to look into.
  std::shared_ptr<const std::string> bytes;
  /// It was found by looking, so what nobody has said of it may be worked out.
  bool is_found = false;
  CompileSettings settings;
  std::string table;  ///< The title of the `[[source]]` that they are from, if any.
  Doubt doubt = Doubt::None;
  std::string reason_to_doubt;

  std::vector<std::filesystem::path> inferred_dirs;  ///< They are in `settings` too.
  bool has_inferred_std = false;
  /// The real paths of all that it may include, and each one's text.
  std::vector<std::pair<std::string, SharedFile>> headers;
  bool has_hidden_includes = false;

  /// Takes the settings, and puts their prelude before the text.
  void configure(CompileSettings all);

  /// Moves on to the standard that the error asks for, if that is later and nobody has chosen one.
  /// Tells whether it did.
  bool raise_std(const Finding& error);

  /// Whether it may define what one of these errors says is undefined.
  bool may_define(const std::vector<Finding>& errors) const;

  /// Throws what `Program::compile` does.
  Program load() const;

  /// What the compiler said of this source, at the places of its files.
  SourceLocation relocated(const SourceLocation& location) const;
  std::string relocated(const std::string& message) const;
  Finding relocated(Finding finding) const;

  std::string compiled_name() const;
};

}  // namespace anymetal::cli
