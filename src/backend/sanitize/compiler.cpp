#include "backend/sanitize/compiler.h"

#include <fmt/format.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>

#include "backend/host/machine.h"
#include "backend/line_counts.h"
#include "backend/sanitize/debug/twin.h"
#include "backend/sanitize/passes/addresses.h"
#include "backend/sanitize/passes/checks/divisions.h"
#include "backend/sanitize/passes/checks/fillings.h"
#include "backend/sanitize/passes/checks/non_finite.h"
#include "backend/sanitize/passes/checks/overflow.h"
#include "backend/sanitize/passes/checks/product_scopes.h"
#include "backend/sanitize/passes/checks/regrouping.h"
#include "backend/sanitize/passes/definedness.h"
#include "backend/sanitize/passes/lines.h"
#include "backend/sanitize/passes/order_blocks.h"
#include "backend/sanitize/passes/orderings.h"
#include "backend/sanitize/passes/promote.h"
#include "backend/sanitize/passes/resumable.h"
#include "backend/sanitize/passes/sites.h"
#include "ir/module.h"
#include "ir/passes.h"
#include "ir/passes/llvm_passes.h"
#include "support/debug_session.h"

namespace anymetal::backend::sanitize {
namespace {

/// The variant that counts costs by line.
constexpr Variant kCounting = 1;

/// An oracle takes no liberties: arithmetic wraps and rounds as written, whatever the math mode.
void drop_assumptions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    instruction.dropPoisonGeneratingAnnotations();
    if (llvm::isa<llvm::FPMathOperator>(instruction)) {
      instruction.copyFastMathFlags(llvm::FastMathFlags());
    }
  }
}

/// Leaves nothing but the step function and the declarations that it uses.
void strip(llvm::Module& module) {
  for (llvm::GlobalVariable& global : module.globals()) {
    global.setInitializer(nullptr);
  }
  for (llvm::GlobalVariable& global : llvm::make_early_inc_range(module.globals())) {
    global.removeDeadConstantUsers();
    global.eraseFromParent();
  }
}

class Instrumentation final : public ir::Compilation {
 public:
  Instrumentation(const Program& program, const SanitizeOptions& options, Variant variant)
      : Compilation(program.kernel, *program.shared, "sanitize", program.kernel.signature.name),
        options_(options),
        signature_(program.kernel.signature),
        counts_(variant == kCounting) {}

  ir::Passes variant_passes() override {
    const unsigned width = options_.simd_width;
    ir::Passes counting;
    if (counts_) {
      counting.push_back(pass("mark-lines", [this] { lines_ = mark_lines(entry()); }));
    }
    ir::Passes passes =
        counting +
        ir::Passes{
            debug_pass("pin-variables", [this] { variables_.pin(module()); }),
            // Before inlining, `exp` and `matmul2d` are still one operation each.
            pass("check-finite",
                 [this] {
                   if (options_.report_non_finite) {
                     add_finite_checks(entry());
                   }
                 }),
            pass("check-scopes", [this] { add_scope_checks(module()); }),
            each_function("doubt-quotients", doubt_quotients),
            pass("expose-fillings", [this] { expose_fillings(module()); }),
            pass("expose-orderings", [this] { expose_orderings(module()); }),
        } +
        ir::flattening(*this, width) +
        ir::Passes{
            // A value has one shadow, and AIR fills a vector by inserting into what it held.
            each_function("split-vectors",
                          [](llvm::Function& f) { ir::run_llvm(f, "scalarizer"); }),
            each_function("order-blocks", order_blocks),
            pass("make-step", [this] { make_step(); }),
            pass("promote", [this] { promote_variables(*lowering_, *cells_); }),
            debug_pass("unpin-variables", [this] { variables_.unpin(entry()); }),
            pass("expose-globals", [this] { expose_globals(*lowering_); }),
            pass("dump", [this] { ir::dump(module(), name(), "sanitize.promoted"); }),
            pass("sites", [=, this] { lower_sites(*lowering_, width, signature_); }),
            pass("addresses", [this] { lower_addresses(*lowering_, *cells_, name()); }),
            debug_pass("place-variables", [this] { placed_ = variables_.place(); }),
            pass("definedness", [this] { track_definedness(*lowering_); }),
            pass("watch-sums", [this] { watch_sums(*lowering_); }),
            pass("resumable", [this] { make_resumable(*lowering_); }),
            pass("check-sums", [this] { add_sum_checks(*lowering_); }),
            pass("check-overflow", [this] { add_overflow_checks(*lowering_); }),
            debug_pass("add-twin", [this] { debug::add_twin(entry(), placed_, name()); }),
            pass("strip",
                 [this] {
                   if (!is_debugged()) {
                     llvm::StripDebugInfo(module());
                   }
                   strip(module());
                 }),
            checkpoint("sanitize"),
        };
    std::erase_if(passes, [](const ir::Pass& each) { return each.run == nullptr; });
    return passes;
  }

  Plan& plan() { return lowering_->plan; }

 private:
  bool is_debugged() const {
    return debug_session() != nullptr && debug_session()->kernel == name();
  }

  /// Empty, and then left out, except under a debugger.
  template <typename Work>
  ir::Pass debug_pass(const char* title, const Work& work) {
    return is_debugged() ? pass(title, work) : ir::Pass();
  }

  void make_step() {
    lowering_.emplace(entry());
    set_entry(lowering_->function);
    adopt_lines(*lowering_, lines_);
    adopt_quotients(*lowering_);
    mark_signed_arithmetic(*lowering_);
    mark_fast_arithmetic(*lowering_);
    drop_assumptions(entry());
    cells_.emplace(entry());
  }

  SanitizeOptions options_;
  const Signature& signature_;
  bool counts_;
  std::vector<SourceMark> lines_;
  std::optional<Lowering> lowering_;
  std::optional<Cells> cells_;
  debug::Variables variables_;
  std::vector<debug::PlacedVariable> placed_;
};

}  // namespace

std::string SanitizeCompiler::target() const {
  return fmt::format("{} width {}{}", host::Machine::of("sanitize").processor().key(),
                     options_.simd_width, options_.report_non_finite ? " non-finite" : "");
}

Variant SanitizeCompiler::variant_for_arguments(const Signature& /*signature*/,
                                                std::span<const Argument> /*arguments*/) const {
  return line_counts::is_wanted() ? kCounting : kGeneric;
}

std::string SanitizeCompiler::compile(const Program& program, Variant variant) const {
  Instrumentation code(program, options_, variant);
  code.finish();
  const host::CodeGenerator generator(host::Machine::of("sanitize").processor(),
                                      llvm::CodeGenOptLevel::None);
  generator.retarget(code.module());
  code.plan().object = generator.emit(code.module(), code.name() + ".sanitize");
  return serialize(code.plan());
}

std::shared_ptr<ir::Compilation> SanitizeCompiler::begin(const Program& program,
                                                         Variant variant) const {
  return std::make_shared<Instrumentation>(program, options_, variant);
}

}  // namespace anymetal::backend::sanitize
