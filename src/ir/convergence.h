#pragma once

#include <llvm/IR/Function.h>

/// \file
/// Lock step and reconvergence, which every device must honour.
///
/// **In the source**, lanes that part at an `if`, `switch`, loop or call rejoin at the end of that
/// construct, and a SIMD operation sees the lanes that are active at its place. After `flatten`
/// this reads: of the lanes of a SIMD group, those whose next instruction comes first in the
/// function's layout run next, together. Each statement's stores are visible to the loads of the
/// next one, in all lanes.
///
/// **The optimiser** keeps neither the layout nor the order of accesses that look independent
/// within one thread. The passes here restate the rule in terms that it does keep:
///
/// - Lanes run a block together exactly when they are in the same iteration of every natural loop
///   around it.
/// - Accesses of different lanes are ordered wherever a cross-lane operation with side effects
///   (a barrier or `lock_step`) stands between them.

namespace anymetal::ir {

/// Gives a function one return, in its last block, and each loop one back edge, from a block at the
/// end of the loop's source text. Inlining then keeps the layout in source order.
void close_constructs(llvm::Function& function);

/// In `if (c) { simd_sum(x); break; }` the sum is in the source loop but outside the natural one,
/// where lanes from different iterations would meet. This ends such paths with a branch on
/// `leave()` whose untaken side goes to the latch. Needs a flattened function.
void pin_loop_exits(llvm::Function& function);

/// Puts `lock_step()` between a store and a load, in either order, that may touch the same bytes
/// from different lanes with no barrier between them.
void order_lanes(llvm::Function& function);

}  // namespace anymetal::ir
