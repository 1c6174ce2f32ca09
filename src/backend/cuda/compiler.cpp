#include "backend/cuda/compiler.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Target/TargetMachine.h>

#include "backend/cuda/image.h"
#include "backend/cuda/lower/arithmetic.h"
#include "backend/cuda/lower/kernel_entry.h"
#include "backend/cuda/lower/simd_operations.h"
#include "backend/cuda/lower/tensor_cores.h"
#include "backend/cuda/lower/wide/merged_products.h"
#include "backend/cuda/lower/wide/wide_products.h"
#include "backend/cuda/passes/ahead/early_start.h"
#include "backend/cuda/passes/ahead/merged_threadgroups.h"
#include "backend/cuda/passes/ahead/prefetch.h"
#include "backend/cuda/passes/alignment.h"
#include "backend/cuda/passes/annotate_accesses.h"
#include "backend/cuda/passes/calls.h"
#include "backend/cuda/passes/cold_constants.h"
#include "backend/cuda/passes/define_phis.h"
#include "backend/cuda/passes/device_writes.h"
#include "backend/cuda/passes/divergent_regions.h"
#include "backend/cuda/passes/hold_locks.h"
#include "backend/cuda/passes/matrices/matrix_layout.h"
#include "backend/cuda/passes/matrices/matrix_operands.h"
#include "backend/cuda/passes/matrices/staged_tiles.h"
#include "backend/cuda/passes/reconverge.h"
#include "backend/cuda/passes/thread_inputs.h"
#include "backend/cuda/passes/thread_table.h"
#include "backend/cuda/target.h"
#include "ir/passes.h"
#include "ir/passes/bfloat_rounding.h"
#include "ir/passes/chosen_subnormals.h"
#include "ir/product_offer.h"
#include "support/fail.h"
#include "support/files/dump.h"
#include "support/pass_times.h"

namespace anymetal::backend::cuda {
namespace {

// By now every cross-lane operation names its lanes, so any pass may run.
constexpr std::string_view kFinish =
    "globaldce,function(nvvm-intr-range,infer-address-spaces,scalarizer<min-bits=32>,early-cse,"
    "instcombine<no-verify-fixpoint>,simplifycfg,jump-threading,correlated-propagation,"
    "loop-mssa(loop-rotate,licm<allowspeculation>),loop(indvars),gvn,loop-unroll<O3>,"
    "instcombine<no-verify-fixpoint>,loop(loop-unroll-full),"
    "sroa<modify-cfg>,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg),globaldce";

/// NVIDIA's assembler takes a few seconds for this much, and a call costs more than on a CPU.
constexpr ir::Budget kBudget = {.operations = 1 << 16};

void refuse_undefined(const llvm::Module& module, std::string_view kernel) {
  for (const llvm::Function& function : module) {
    if (function.isDeclaration() && !function.isIntrinsic() && !function.use_empty()) {
      fail<CompileError>("kernel '{}' calls '{}', which the cuda device does not provide", kernel,
                         function.getName().str());
    }
  }
}

/// LLVM defines each variable of PTX before those that point to it, and would end the process.
void refuse_circular_constants(const llvm::Module& module, std::string_view kernel) {
  for (const llvm::GlobalVariable& variable : module.globals()) {
    llvm::SmallSetVector<const llvm::User*, 8> holders;
    holders.insert(&variable);
    for (std::size_t next = 0; next < holders.size(); ++next) {
      for (const llvm::User* user : holders[next]->users()) {
        if (user == &variable) {
          fail<CompileError>(
              "kernel '{}' uses a constant that holds its own address, which cuda cannot have; "
              "link its parts by index",
              kernel);
        }
        if (llvm::isa<llvm::Constant>(user)) {
          holders.insert(user);
        }
      }
    }
  }
}

/// Whether the function gets a pointer out of memory or a number. It errs towards yes.
bool makes_pointers(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const llvm::Type* type = instruction.getType()->getScalarType();
    if (llvm::isa<llvm::IntToPtrInst>(instruction)) {
      return type->getPointerAddressSpace() != ir::kThreadgroupSpace;
    }
    return llvm::isa<llvm::LoadInst>(instruction) &&
           (type->isPointerTy() || type->isAggregateType());
  });
}

/// The compilation of one variant, from kernel IR to LLVM's code for NVPTX.
class Lowering final : public ir::Compilation {
 public:
  Lowering(const Program& program, Variant variant, const Target& target)
      : Compilation(program.kernel, *program.shared, "cuda",
                    fmt::format("{}.cuda-{:x}", program.kernel.signature.name, variant)),
        signature_(program.kernel.signature),
        promises_(Promises::of(variant)),
        threads_(block_size(signature_, promises_)),
        target_(target),
        machine_(target.machine()),
        has_offers_(!ir::ProductOffer::all_in(module()).empty()),
        image_{.variant = variant, .may_start_early = target.has_dependent_launch()} {}

  ir::Passes common_passes() override {
    return ir::Passes{
               pass("hardware-math", [this] { use_hardware_math(module()); }),
               pass("accept-products",
                    [this] { accept_wide_products(module(), target_, signature_, promises_); }),
           } +
           ir::flattening(*this, kWarpSize, kBudget) + ir::Passes{ir::promotion(*this)};
  }

  ir::Passes variant_passes() override {
    return ir::Passes{
               pass("positions", [this] { derive_positions(entry(), promises_); }),
               pass("align-objects", [this] { align_objects(entry(), signature_, promises_); }),
           } +
           ir::simplification(*this, kBudget) + ir::Passes{checkpoint("simplified")} +
           memory_passes() + warp_passes() + kernel_passes();
  }

  /// Generates the code, once all passes have run.
  Image image() {
    refuse_circular_constants(module(), signature_.name);
    image_.entry = entry().getName().str();
    image_.follows_pointers = llvm::any_of(module(), makes_pointers);
    time_pass("generate-code", [&] { image_.ptx = emit_ptx(module(), *machine_); });
    dump(name(), "ptx", image_.ptx);
    time_pass("assemble", [&] { image_.cubin = assemble(image_.ptx, target_); });
    return image_;
  }

 private:
  using Function = llvm::Function;

  // Whether a product is accepted depends on the variant.
  bool is_common() const override { return !has_offers_; }

  // Tiles are staged and prefetched in pieces as wide as their alignment allows.
  ir::Passes memory_passes() {
    return {
        pass("device-writes",
             [this] {
               note_device_writes(entry());
               return false;
             }),
        pass("matrix-operands", [this] { prepare_matrix_operands(entry(), threads_); }),
        each_function("widen-accesses",
                      [this](Function& f) { widen_accesses(f, signature_, promises_, kBudget); }),
        pass("stage-tiles", [this] { stage_tiles(entry(), target_, signature_, promises_); }),
        pass("prefetch-tiles",
             [this] { prefetch_tiles(entry(), threads_, promises_.is_distinct); }),
    };
  }

  ir::Passes warp_passes() {
    return {
        pass("matrix-layout", [this] { order_ = settle_matrix_layout(entry(), threads_); }),
        pass("surplus-threads", [this] { exit_surplus_threads(entry(), promises_); }),
        each_function("hold-locks", hold_locks),
        pass("mask-arguments", [this] { add_mask_arguments(entry()); }),
        each_function(
            "reconverge", [this](Function& f) { return reconverge_if_needed(f); },
            Order::CallersFirst),
        pass("merge-products",
             [this] { return merge_products(entry(), target_, signature_, promises_); }),
        each_function("cross-lane", [this](Function& f) { return lower_cross_lane(f); }),
        pass("wide-products",
             [this] {
               WideProducts products = lower_wide_products(entry(), signature_);
               image_.maps = std::move(products.maps);
               resident_blocks_ = products.resident_blocks;
             }),
    };
  }

  ir::Passes kernel_passes() {
    return {
        pass("separate-buffers",
             [this] {
               if (promises_.is_distinct) {
                 separate_buffers(entry(), signature_);
               }
             }),
        each_function("scope-atomics", scope_atomics),
        pass("kernel-entry",
             [this] {
               image_.writes = device_writes_of(entry());
               make_kernel();
             }),
        each_function("thread-inputs",
                      [this](Function& f) { lower_thread_inputs(f, promises_, order_); }),
        checkpoint("warps"),
        local_passes("finish", kFinish, {.target = machine_.get()}),
        pass("merge-threadgroups",
             [this] { image_.most_merged = merge_threadgroups(entry(), promises_); }),
        each_function("select-arithmetic",
                      [this](Function& f) {
                        if (!target_.converts_to_bfloat()) {
                          ir::round_integers_once(f);
                        }
                        ir::keep_chosen_subnormals(f);
                        select_arithmetic(f);
                      }),
        each_function("pin-parameters", pin_parameters),
        each_function("define-phis", define_phis),
        pass("early-start",
             [this] {
               if (image_.may_start_early) {
                 wait_for_earlier_kernel(entry());
               }
             }),
        each_function("cold-constants", move_constants_to_edges),
        pass("refuse-undefined", [this] { refuse_undefined(module(), signature_.name); }),
        checkpoint("lowered"),
    };
  }

  bool reconverge_if_needed(Function& function) {
    if (llvm::none_of(llvm::make_pointer_range(function), has_cross_lane)) {
      return false;
    }
    if (&function != &entry()) {
      apply_mask(function);
    }
    reconverge(function, threads_);
    return true;
  }

  bool lower_cross_lane(Function& function) {
    if (llvm::none_of(llvm::make_pointer_range(function), has_cross_lane)) {
      return false;
    }
    const ir::Shapes warp = warp_shapes(function, threads_);
    lower_matrices(function, target_);
    lower_simd_operations(function, warp, target_, order_);
    return true;
  }

  void make_kernel() {
    const KernelEntry kernel = build_kernel(entry(), signature_, promises_);
    set_entry(*kernel.function);
    if (resident_blocks_ > 1) {
      entry().addFnAttr("nvvm.minctasm", std::to_string(resident_blocks_));
    }
    image_.reserved_shared_memory = kernel.reserved_shared_memory;
    module().setTargetTriple(machine_->getTargetTriple());
    module().setDataLayout(machine_->createDataLayout());
  }

  const Signature& signature_;
  Promises promises_;
  unsigned threads_;
  Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  bool has_offers_;
  unsigned resident_blocks_ = 1;
  LaneOrder order_ = LaneOrder::Natural;
  Image image_;
};

class Compiler final : public backend::Compiler {
 public:
  std::string target() const override { return target_.name(); }

  Variant variant_for(const Grid& grid) const override { return cuda::variant_for(grid); }

  Variant variant_for_arguments(const Signature& signature,
                                std::span<const Argument> arguments) const override {
    return cuda::variant_for(signature, arguments);
  }

  std::string compile(const Program& program, Variant variant) const override {
    Lowering lowering(program, variant, target_);
    lowering.finish();
    return lowering.image().to_bytes();
  }

  std::shared_ptr<ir::Compilation> begin(const Program& program, Variant variant) const override {
    return std::make_shared<Lowering>(program, variant, target_);
  }

 private:
  Target target_ = Target::choose();
};

}  // namespace

std::unique_ptr<backend::Compiler> make_compiler() { return std::make_unique<Compiler>(); }

}  // namespace anymetal::backend::cuda
