#pragma once

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>

#include <optional>
#include <string>
#include <vector>

#include "anymetal/signature.h"
#include "frontend/lower/entry.h"
#include "frontend/msl/session.h"
#include "frontend/msl/source/vocabulary.h"

/// \file
/// What a file offers its host, read from the attributes: kernels, their parameters, and function
/// constants. Mistakes go to the session's diagnostics.

namespace anymetal::frontend {

struct KernelDecl {
  std::string name;
  clang::FunctionDecl* function;
  Stage stage;
};

struct ConstantDecl {
  FunctionConstant constant;
  clang::VarDecl* variable;
};

/// An argument with what the source says of its index and its presence.
struct Argument : EntryArgument {
  bool has_index = false;                    ///< Whether `index()` was written.
  clang::VarDecl* index_constant = nullptr;  ///< The function constant that gives the index.
  /// From `[[function_constant(condition)]]`, on it or on the structs around it.
  std::vector<clang::VarDecl*> conditions;
};

/// An implicit imageblock is a word with four bits for each member: the index of its color.
inline constexpr std::size_t kMaxImageblockMembers = 16;

struct KernelInterface {
  Stage stage = Stage::Kernel;
  std::vector<Argument> arguments;
  std::vector<Argument> results;
  std::vector<Argument> colors;  ///< The members of an implicit imageblock.
  std::uint32_t max_threads_per_threadgroup = 0;
  bool has_early_fragment_tests = false;
  bool takes_imageblock = false;
  std::size_t imageblock_size = 0;

  auto all() { return llvm::concat<Argument>(arguments, results, colors); }
};

/// As MSL names it, or nothing if the annotation is not one of MSL's attributes.
llvm::StringRef attribute_name(const clang::AnnotateAttr& attribute);

const clang::AnnotateAttr* find_attribute(const clang::Decl& decl, llvm::StringRef name);

/// Nothing unless the host can ask for the function.
std::optional<Stage> stage_of(const clang::FunctionDecl& function);

/// What an attribute such as `texture` binds.
std::optional<Parameter::Kind> binding_kind(llvm::StringRef attribute);

/// The name by which the host knows it, if it is `[[visible]]`.
std::optional<std::string> visible_name_of(Session& session, const clang::FunctionDecl& function);

std::vector<KernelDecl> find_kernels(Session& session);

std::vector<ConstantDecl> find_function_constants(Session& session);

/// Reads the parameters and the result of a function of any stage, and gives unnumbered ones their
/// indices.
KernelInterface describe_kernel(Session& session, const clang::FunctionDecl& kernel);

/// Reports two arguments that share an index, or an index out of range, among those that `counts`
/// selects.
void check_indices(const KernelInterface& interface, bool (*counts)(const Argument&),
                   Diagnostics& diagnostics);

}  // namespace anymetal::frontend
