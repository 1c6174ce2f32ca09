#pragma once

#include <llvm/IR/Module.h>

/// \file
/// To Clang the address of a threadgroup variable is a constant, so it initialises
///
///     threadgroup half* stages[2] = {front, back};
///
/// by copying a table. But each threadgroup has its own variables, and no table can hold theirs.

namespace anymetal::frontend {

/// Stores such addresses after the copy, and leaves them out of its table.
void store_threadgroup_addresses(llvm::Module& module);

/// Whether the value is, or holds, the address of a threadgroup variable.
bool has_threadgroup_address(const llvm::Constant& value);

}  // namespace anymetal::frontend
