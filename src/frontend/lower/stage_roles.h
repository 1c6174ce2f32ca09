#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>

#include "anymetal/signature.h"

/// \file
/// The attributes that tie a value to the fixed functions, and what each of them asks of it.

namespace anymetal::frontend {

/// A side of a stage. Each is a bit.
enum Port : unsigned {
  kKernelInput = 0,
  kVertexInput = 1,
  kVertexOutput = 2,
  kFragmentInput = 4,
  kFragmentOutput = 8,
};

Port port_of(Stage stage, bool is_output);

/// "kernel", "vertex function" or "fragment function".
const char* noun_of(Stage stage);

struct RoleAttribute {
  llvm::StringRef name;
  StageVariable::Role role;
  unsigned ports;
  llvm::StringRef types;  ///< Separated by spaces; empty if it takes any scalar or vector.
  unsigned indices = 0;   ///< How many there are, if it takes one.
};

llvm::ArrayRef<RoleAttribute> role_attributes();
const RoleAttribute* role_named(llvm::StringRef attribute);

/// Applies an attribute such as `flat` or `centroid_no_perspective`. False for any other.
bool set_interpolation(StageVariable& variable, llvm::StringRef attribute);

/// What holds without such an attribute, given the role and the type.
void set_default_interpolation(StageVariable& variable);

/// The types that the variable's role takes, as the end of a message, if its own is none of them.
std::optional<std::string> wanted_type(const StageVariable& variable);

/// Whether its role has an index as large as its own.
bool is_in_range(const StageVariable& variable);

/// The attribute that the variable has or stands for, such as "color(1)". Two variables of one port
/// may not share it.
std::string slot_of(const StageVariable& variable);

}  // namespace anymetal::frontend
