#pragma once

#include "backend/sanitize/passes/lowering.h"

namespace anymetal::backend::sanitize {

/// A LineMark before there is a plan to hold its file's name.
struct SourceMark {
  std::string file;
  LineMark mark;
};

/// Starts each block of the user's functions with a call that becomes an Op::Count. It runs before
/// flattening, so that code which is folded away is still known, and counts as never reached.
std::vector<SourceMark> mark_lines(llvm::Function& kernel);

void adopt_lines(Lowering& lowering, llvm::ArrayRef<SourceMark> marks);

bool is_line_mark(const llvm::CallInst& call);

}  // namespace anymetal::backend::sanitize
