#pragma once

#include <llvm/IR/Function.h>

#include <optional>

#include "anymetal/signature.h"
#include "frontend/lower/thread_input.h"

namespace anymetal::frontend {

/// Where an argument lies in a struct of arguments, and that struct's own layout, in bytes.
struct Member {
  std::uint64_t offset = 0;
  std::uint64_t struct_size = 0;
  std::uint64_t struct_alignment = 1;
};

/// One parameter of a function or one of its results, or one member of such a struct.
struct EntryArgument {
  Parameter parameter;  ///< Unless it is bound, only the name, type and location.
  std::optional<ThreadInput> input;
  std::optional<StageVariable> variable;
  std::optional<std::uint64_t> word;  ///< Its value, if the front end makes that up.
  bool is_enabled = true;
  bool is_copied = false;  ///< Whether the kernel takes the value that is bound, not its address.
  unsigned position = 0;   ///< Among the function's parameters, or in a result that is a value.
  std::optional<Member> member;

  bool is_bindable() const { return !input && !variable && !word; }
  std::uint32_t& index() { return variable ? variable->index : parameter.index; }
};

/// Makes the argument a texture, a sampler or an array of either, as its type says.
void pass_by_id(EntryArgument& argument, Type type);

/// The standard library's `uint f(int axis)`, which the entry calls for some thread inputs.
inline constexpr const char* kTileSizeName = "__am_tile_size";

/// Adds `am.kernel`, which takes what is bound, composes the other arguments and calls the
/// function. Lists the enabled arguments and results in the signature, whose stage must be set.
void add_entry(llvm::Function& function, llvm::ArrayRef<EntryArgument> arguments,
               llvm::ArrayRef<EntryArgument> results, Signature& signature);

/// Makes a constant of `__am_is_fragment()`.
void set_stage(llvm::Module& module, Stage stage);

}  // namespace anymetal::frontend
