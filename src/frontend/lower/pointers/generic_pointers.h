#pragma once

#include <llvm/IR/Module.h>

/// \file
/// Kernel IR has no generic address space. Each generic pointer moves to the one space that it can
/// lie in, and a function is copied for callers that differ in that:
///
///     float first(const float* p);              float first.1(const device float* p);
///     first(buffer) + first(tile)        =>     float first.2(const threadgroup float* p);
///
/// One that may lie in several spaces is *tagged*: its top six bits name the space, and each access
/// through it becomes a switch over them. A device pointer needs no tag, so the host can write a
/// generic pointer as it writes any other.

namespace anymetal::frontend {

/// Takes pointers in space 0 as generic, as Clang and Metal.jl do, and answers the calls of
/// `am.is_{thread,device,threadgroup}_pointer`. A cast to the wrong space gives null. The module
/// must hold only what its entry reaches, with no recursion and no indirect call.
void resolve_generic_pointers(llvm::Module& module);

/// Makes an instruction of each constant expression that yields a pointer in this space.
void expand_constant_pointers(llvm::Module& module, unsigned space);

}  // namespace anymetal::frontend
