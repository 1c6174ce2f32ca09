#include "ir/advice/advice.h"

#include <fmt/format.h>
#include <llvm/IR/Dominators.h>

#include "anymetal/error.h"
#include "ir/advice/analyses.h"
#include "ir/module.h"
#include "ir/passes.h"

namespace anymetal::ir::advice {

void Notes::add(std::string_view kind, const SourceLocation& location, std::string_view text) {
  const SourceLocation& at = location.line != 0 ? location : signature_.location;
  Finding finding = {.kind = std::string(kind),
                     .severity = Severity::Warning,
                     .message = fmt::format(
                         "{} '{}' {}", signature_.stage == Stage::Kernel ? "kernel" : "function",
                         signature_.name, text),
                     .locations = {at}};
  if (llvm::none_of(findings_, [&](const Finding& other) {
        return other.kind == kind && other.locations[0].line == at.line &&
               other.locations[0].file == at.file;
      })) {
    findings_.push_back(std::move(finding));
  }
}

std::vector<Finding> on_code(const Kernel& kernel, MathMode math_mode, const Shape& shape) {
  // Not 32, so that a 32 in the result is the author's and not `threads_per_simdgroup`.
  constexpr unsigned kOtherSimdWidth = 64;
  const Module loaded = load(kernel);
  Notes notes(kernel.signature);
  if (math_mode == MathMode::Fast) {
    find_nan_tests(*loaded.module, notes);
  }
  try {
    flatten(loaded.entry(), kOtherSimdWidth);
  } catch (const LimitError&) {
    return notes.take();  // Whoever builds the kernel reports that it is too large.
  }
  run_llvm(*loaded.module, "function(sroa<preserve-cfg>)");
  find_fragile_convergence(loaded.entry(), notes);
  run_passes(*loaded.module, "function(early-cse,simplifycfg,adce)");
  llvm::Function& entry = loaded.entry();
  find_unused_axes(entry, shape.threadgroups, notes);
  const llvm::DominatorTree dominators(entry);
  const llvm::LoopInfo loops(dominators);
  const LaneStrides strides(entry);
  for (const auto find :
       {find_hard_coded_simd_width, find_uncoalesced_accesses, find_half_accumulation,
        find_constant_candidates, find_large_private_memory}) {
    find({kernel.signature, entry, loops, strides}, notes);
  }
  return notes.take();
}

}  // namespace anymetal::ir::advice
