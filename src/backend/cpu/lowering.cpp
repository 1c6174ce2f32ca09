#include "backend/cpu/lowering.h"

#include <llvm/IR/InstIterator.h>

#include "backend/cpu/lower/memory/addresses.h"
#include "backend/cpu/passes/all_lanes.h"
#include "backend/cpu/passes/annotate.h"
#include "backend/cpu/passes/barriers.h"
#include "backend/cpu/passes/calls.h"
#include "backend/cpu/passes/memory/block_copies.h"
#include "backend/cpu/passes/memory/common_reads.h"
#include "backend/cpu/passes/memory/narrow_accesses.h"
#include "backend/cpu/passes/memory/prefetch.h"
#include "backend/cpu/passes/memory/private_arrays.h"
#include "backend/cpu/passes/memory/stray_stores.h"
#include "backend/cpu/passes/memory/temporaries.h"
#include "backend/cpu/passes/pieces.h"
#include "backend/cpu/passes/products.h"
#include "backend/cpu/passes/scalarize.h"
#include "backend/cpu/passes/thread_inputs.h"
#include "backend/cpu/passes/threadgroup_loop.h"
#include "backend/cpu/passes/tiles.h"
#include "backend/cpu/passes/waiting.h"
#include "ir/passes.h"
#include "ir/passes/canonicalize.h"
#include "support/files/dump.h"

namespace anymetal::backend::cpu {
namespace {

using llvm::Function;

// SROA leaves a temporary in memory for as long as it is only copied whole.
constexpr std::string_view kPromoteCopies = "function(sroa<preserve-cfg>)";
constexpr std::string_view kTidyScalars = "function(early-cse,instsimplify,adce,lower-switch)";
constexpr std::string_view kDropDeadCode = "function(adce)";

/// Whether a function can reach buffers that are not among the kernel's arguments, whose sizes are
/// unknown.
bool loads_pointers(const Function* function) {
  return llvm::any_of(instructions(function), [](const llvm::Instruction& instruction) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    return instruction.getType()->isPointerTy() &&
           (load != nullptr ? load->getPointerAddressSpace() != ir::kThreadSpace
                            : llvm::isa<llvm::IntToPtrInst>(instruction));
  });
}

bool holds_addresses(const Type& type) {
  return type.kind == Type::Kind::Pointer ||
         llvm::any_of(type.fields, [](const Field& field) { return holds_addresses(field.type); });
}

/// Beyond this part of the budget, the code for a row's last lanes is worth a core of its own.
constexpr std::uint64_t kPartsOfLargeKernel = 8;

bool is_one_simd_group(const Specialization& known) {
  return known.threads() != 0 && known.threads() <= kLanes;
}

bool has_whole_rows(const Specialization& known) {
  return known.whole[0] && known.threadgroup[0] % kLanes == 0;
}

}  // namespace

Lowering::Lowering(const Program& program, const Options& options)
    : Compilation(program.kernel, *program.shared, "cpu", program.kernel.signature.name),
      options_(options) {
  needs_.follows_addresses =
      llvm::any_of(program.kernel.signature.parameters,
                   [](const Parameter& parameter) { return holds_addresses(parameter.type); })
          ? 1
          : 0;
}

ir::Passes Lowering::common_passes() {
  return ir::Passes{pass("accept-products", [this] { accept_products(module()); })} +
         ir::flattening(*this, kLanes, budget()) +
         ir::Passes{
             pass("share-temporaries", [this] { share_temporaries(entry()); }),
             // `promote` takes some copies apart, and shows where the others go.
             pass("outline-copies", [this] { outline_copies(entry()); }),
             ir::promotion(*this),
             pass("outline-copies", [this] { outline_copies(entry()); }),
             pass("keep-tensor-loops", [this] { keep_tensor_loops(entry()); }),
         };
}

ir::Passes Lowering::variant_passes() {
  return ir::Passes{
             pass("choose-threadgroups", [this] { choose_threadgroups(); }),
             each_function("thread-inputs",
                           [this](Function& f) { lower_thread_inputs(f, options_.known); }),
         } +
         ir::simplification(*this, budget()) + ir::Passes{checkpoint("simplified")} +
         scalar_passes() + vector_passes();
}

ir::Passes Lowering::scalar_passes() {
  const Specialization* known = &options_.known;
  constexpr Order kCallersFirst = Order::CallersFirst;
  return {
      pass("common-reads",
           [=, this] {
             if (!is_one_simd_group(*known)) {
               yield_after_common_reads(entry());
             }
           }),
      pass("waiting",
           [=, this] {
             is_one_simd_group(*known) ? weaken_barriers(entry()) : yield_while_waiting(entry());
           }),
      pass("distinct-arguments",
           [=, this] { mark_distinct_arguments(entry(), known->distinct_buffers); }),
      each_function("block-copies", expand_block_copies),
      local_passes("promote-copies", kPromoteCopies),
      pass("pass-in-memory", [this] { pass_in_memory(entry()); }),
      each_function("scalarize", scalarize),
      pass("check-wrap",
           [this] {
             const bool loads = llvm::any_of(functions(), loads_pointers);
             options_.allows_wrap &= !loads;
             needs_.follows_addresses |= loads ? 1 : 0;
           }),
      local_passes("tidy-scalars", kTidyScalars),
      each_function("canonicalize", ir::canonicalize),
      pass("private-arrays", [this] { return widen_private_arrays(*this); }),
      pass("stray-stores", [this] { return confine_private_stores(*this); }),
      pass("idle-lanes", [=, this] { return guard_idle_lanes(entry(), *known); }),
      // A function needs its mask only once the copies of its calls are known.
      each_function(
          "all-lanes",
          [this](Function& f) {
            add_mask(f, *this);
            const bool is_never_full = options_.part == Part::Edge && needs_.runs_in_rows != 0;
            return !is_never_full && add_all_lanes_paths(f, *this);
          },
          kCallersFirst),
      each_function(
          "tiles", [this](Function& f) { return form_tiles(f, *this); }, kCallersFirst),
      each_function(
          "narrow-accesses", [this](Function& f) { return merge_narrow_accesses(f, *this); },
          kCallersFirst),
      local_passes("drop-dead-code", kDropDeadCode),
      each_function("canonicalize", ir::canonicalize),
      each_function(
          "mask-calls", [this](Function& f) { return add_mask(f, *this); }, kCallersFirst),
      checkpoint("scalar"),
      pass("annotate",
           [this] {
             if (dumping()) {
               dump(name(), "shapes.ll", annotate(*this));
             }
             return false;
           }),
  };
}

ir::Passes Lowering::vector_passes() {
  return {
      pass("widen",
           [this] {
             group_ = widen(*this);
             set_entry(*group_.function);
           }),
      checkpoint("widened"),
      local_passes("drop-dead-code", kDropDeadCode),
      pass("products", [this] { lower_products(group_, target()); }),
      pass("prefetch-products", [this] { prefetch_between_products(group_); }),
      pass("prefetch-rows", [this] { prefetch_next_rows(group_, target()); }),
      pass("barriers", [this] { suspend_at_barriers(group_); }),
      pass("prefetch", [this] { prefetch_next_groups(group_, target()); }),
      each_function("pieces", cut_into_pieces),
      pass("threadgroup-loop",
           [this] {
             const char* symbol = options_.part == Part::Edge ? kEdgeSymbol : kMainSymbol;
             const Needs whole = add_threadgroup_loop(group_, options_.known, symbol);
             needs_.frame_bytes = whole.frame_bytes;
             needs_.shared_bytes = whole.shared_bytes;
             set_entry(*module().getFunction(symbol));
           }),
      checkpoint("looped"),
  };
}

bool Lowering::runs_in_rows() const {
  return (options_.known.long_rows || options_.known.is_generic()) &&
         llvm::all_of(functions(), [](const Function* f) { return ignores_threadgroups(*f); }) &&
         !may_wait(entry());
}

bool Lowering::needs_edge_entry() const {
  const Specialization& known = options_.known;
  if (!runs_in_rows()) {
    return known.threads() != 0 && known.edges_repack();
  }
  std::uint64_t size = 0;
  for (Function* function : functions()) {
    size += ir::Sizes(*function).total();
  }
  return !has_whole_rows(known) && size > budget().operations / kPartsOfLargeKernel;
}

void Lowering::choose_threadgroups() {
  Specialization& known = options_.known;
  if (runs_in_rows()) {
    needs_.runs_in_rows = 1;
    known.whole = {has_whole_rows(known), true, true};
    known.threadgroup = {kLanes, 1, 1};
  }
  if (options_.part == Part::Interior) {
    known.whole.fill(true);
  }
}

ir::Execution Lowering::execution() {
  return {.lanes = ir::Execution::Lanes::Vector, .may_wrap = options_.allows_wrap};
}

}  // namespace anymetal::backend::cpu
