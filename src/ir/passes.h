#pragma once

#include <llvm/IR/Module.h>

#include <string_view>

namespace llvm {
class TargetMachine;
}

namespace anymetal::ir {

/// The first step of every back end. It leaves the entry as the only defined function, with
///
/// - everything inlined, blocks in source order (convergence.h) and locations kept;
/// - Apple's arithmetic spelled out: saturating float-to-integer conversions, masked shift counts
///   and integer divisions that cannot trap;
/// - the SIMD width and the intrinsics' immediates constant.
///
/// Variables are still allocas, and no access to memory has been moved or removed.
void flatten(llvm::Module& module, unsigned simd_width);

/// The second step of `cpu` and `cuda`: drops debug information, makes convergence explicit,
/// promotes variables, unrolls small constant loops and simplifies. The result is scalar SSA for
/// one thread, in which cross-lane operations are `convergent` and loads from `constant` memory are
/// invariant. Replace what is known of the thread inputs before calling it.
void simplify(llvm::Module& module);

/// Runs an LLVM pipeline written as for `opt -passes`.
void run_passes(llvm::Module& module, std::string_view pipeline,
                llvm::TargetMachine* target = nullptr);

}  // namespace anymetal::ir
