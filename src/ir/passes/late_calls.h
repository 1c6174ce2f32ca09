#pragma once

#include <llvm/IR/Instructions.h>

#include <cstdint>

/// \file
/// The standard library's code for textures covers every format and sampler, and one call needs a
/// small part of it. Its functions are *late*: the first round of inlining leaves them alone, so
/// that the user's code shows which texture and sampler each call has. Each is then copied for the
/// constants that reach its `i64` and `i1` parameters, without the branches that those rule out.
///
///     %texture = load ptr %bound, !am.traits !{i64 70}
///     %traits = call i64 @__am_traits_of(ptr %texture)     =>
///     call @sample(i64 %traits, i64 3, ptr %texture)           call @sample.1(i64 70, i64 3, ...)
///
/// Calls with equal constants share a copy, which is an ordinary function.

namespace anymetal::ir {

bool is_late(const llvm::Function& function);

/// Records the traits of the texture whose id the instruction loads.
void note_traits(llvm::LoadInst& load, std::uint64_t traits);

/// Leaves no call of a late function, and returns whether there was one. The callers' variables
/// stay as they are.
bool specialize_late_calls(llvm::Function& entry);

/// If the function is such a copy, frees it of the variables that inlining its calls has left. That
/// is done once, not at each of its own calls, and for `sanitize` too.
void tidy_late_copy(llvm::Function& function);

}  // namespace anymetal::ir
