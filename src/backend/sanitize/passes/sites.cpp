#include "backend/sanitize/passes/sites.h"

#include <llvm/ADT/TypeSwitch.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "backend/sanitize/ordering.h"
#include "backend/sanitize/passes/checks/non_finite.h"
#include "backend/sanitize/passes/checks/product_scopes.h"
#include "backend/sanitize/passes/lines.h"
#include "backend/sanitize/passes/orderings.h"
#include "backend/sanitize/passes/provenance.h"
#include "backend/sanitize/passes/scalars.h"
#include "ir/intrinsics.h"
#include "ir/module.h"
#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

/// What a pointer may point to, as far as the code shows.
struct Reach {
  bool shared = false;     ///< Memory that another thread may write.
  bool recorded = false;   ///< A buffer or threadgroup memory.
  bool undefined = false;  ///< Memory that starts undefined.
  /// The code picks among variables, or our own headers look into a table of theirs. That is how a
  /// value is selected, not how an address is made, so it may depend on an undefined one.
  bool selects = false;
  bool absent = false;  ///< See `kAbsent`.
};

Update update_of(AtomicRMWInst::BinOp op) {
  static const SmallDenseMap<unsigned, Update, 16> kUpdates = {
      {AtomicRMWInst::Xchg, Update::Exchange},
      {AtomicRMWInst::Add, Update::Add},
      {AtomicRMWInst::FAdd, Update::Add},
      {AtomicRMWInst::Sub, Update::Subtract},
      {AtomicRMWInst::FSub, Update::Subtract},
      {AtomicRMWInst::And, Update::And},
      {AtomicRMWInst::Or, Update::Or},
      {AtomicRMWInst::Xor, Update::Xor},
      {AtomicRMWInst::Min, Update::Min},
      {AtomicRMWInst::FMin, Update::Min},
      {AtomicRMWInst::Max, Update::Max},
      {AtomicRMWInst::FMax, Update::Max},
      {AtomicRMWInst::UMin, Update::UnsignedMin},
      {AtomicRMWInst::UMax, Update::UnsignedMax}};
  ensure(kUpdates.contains(op), "an atomic operation that MSL lacks");
  return kUpdates.lookup(op);
}

/// Also true of a field at a constant offset from null, which folds to a small integer.
bool is_null(const Value* object) {
  using namespace PatternMatch;
  std::uint64_t offset = 0;
  return isa<ConstantPointerNull>(object) ||
         (match(object, m_IntToPtr(m_ConstantInt(offset))) && offset < (1U << 20));
}

/// Clang hides the alignment of casts there too. Such an array has no packed struct in it.
bool is_in_array_of_scalars(const Value* pointer) {
  const auto* variable = dyn_cast<AllocaInst>(getUnderlyingObject(pointer));
  const auto* array =
      variable != nullptr ? dyn_cast<ArrayType>(variable->getAllocatedType()) : nullptr;
  return array != nullptr && array->getElementType()->isSingleValueType() &&
         !source_name(*variable).empty();
}

Align alignment_of(Instruction& access) {
  const Value* pointer = getLoadStorePointerOperand(&access);
  const Align stated = getLoadStoreAlignment(&access);
  const unsigned bytes = getLoadStoreType(&access)->getScalarSizeInBits() / 8;
  return isPowerOf2_32(bytes) && (hides_alignment(pointer) || is_in_array_of_scalars(pointer))
             ? std::max(stated, Align(bytes))
             : stated;
}

class SiteLowering {
 public:
  SiteLowering(Lowering& lowering, unsigned simd_width, const Signature& signature)
      : lowering_(lowering),
        plan_(lowering.plan),
        layout_(lowering.function.getDataLayout()),
        builder_(lowering.function.getContext()),
        simd_width_(simd_width),
        kernel_(signature.name),
        provenance_(lowering, signature) {}

  void run() {
    SmallVector<Instruction*> originals;
    for (Instruction& instruction : instructions(lowering_.function)) {
      if (isa<CallInst, AllocaInst>(instruction) || instruction.mayReadOrWriteMemory()) {
        originals.emplace_back(&instruction);
      }
    }
    for (Instruction* instruction : originals) {
      builder_.SetInsertPoint(instruction);
      if (TypeSwitch<Instruction*, bool>(instruction)
              .Case<AllocaInst, LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, FenceInst,
                    MemIntrinsic, IntrinsicInst, CallInst>(
                  [&](auto* exact) { return replace(*exact); })
              .Default(false)) {
        instruction->eraseFromParent();
      }
    }
  }

 private:
  // Each `replace` emits what takes the place of an instruction, and says whether it did.

  bool replace(AllocaInst& variable) {
    const auto opens = [](User* user) { return starts_scope(*cast<Instruction>(user)); };
    if (none_of(variable.users(), opens)) {
      builder_.SetInsertPoint(variable.getNextNode());
      lowering_.operate(builder_, {.op = Op::Declare}, &variable);
    }
    return false;
  }

  bool replace(LoadInst& load) {
    Value* address = load.getPointerOperand();
    if (lowering_.parameters.contains(&load) ||
        getUnderlyingObject(address) == lowering_.function.getArg(0)) {
      return false;
    }
    order(load.getOrdering(), Ordering::kBefore);
    const Reach reach = reach_of(address, false);
    Site site = access(Op::Load, reach, load.getType(), alignment_of(load));
    site.is_atomic = load.isAtomic();
    provenance_.describe_read(site, address);
    lowering_.operate(builder_, site, address);
    SmallVector<Value*> scalars;
    for (const Leaf& leaf : leaves_of(load.getType(), layout_)) {
      lowering_.add_piece(leaf.type).offset = leaf.offset;
      scalars.push_back(
          lowering_.receive(builder_, scalars.size(), leaf.type, reach.undefined || reach.selects));
    }
    order(load.getOrdering(), Ordering::kAfter);
    replace_with_scalars(builder_, load, scalars);
    return true;
  }

  bool replace(StoreInst& store) {
    llvm::Type* type = store.getValueOperand()->getType();
    SmallVector<Value*> operands = {store.getPointerOperand()};
    append_range(operands, split(builder_, store.getValueOperand()));
    order(store.getOrdering(), Ordering::kBefore);
    Site site = access(Op::Store, reach_of(operands[0], true), type, alignment_of(store));
    site.is_atomic = store.isAtomic();
    provenance_.describe_write(site, operands[0]);
    lowering_.operate(builder_, site, operands);
    for (auto [i, leaf] : enumerate(leaves_of(type, layout_))) {
      plan_.pieces[plan_.sites.back().first_piece + 1 + i].offset = leaf.offset;
    }
    order(store.getOrdering(), Ordering::kAfter);
    return true;
  }

  bool replace(AtomicRMWInst& update) {
    return atomic(update, Op::Update, static_cast<unsigned>(update_of(update.getOperation())),
                  update.getOrdering(), update.getAlign());
  }

  bool replace(AtomicCmpXchgInst& exchange) {
    return atomic(exchange, Op::CompareExchange, 0, exchange.getMergedOrdering(),
                  exchange.getAlign());
  }

  bool replace(FenceInst& fence) {
    const bool is_local = fence.getSyncScopeID() == SyncScope::SingleThread;
    order(fence.getOrdering(), 0, is_local ? Ordering::kThreadgroup : Ordering::kDevice);
    return true;
  }

  bool replace(MemIntrinsic& block) {
    Reach reach = reach_of(block.getRawDest(), true);
    auto* copy = dyn_cast<MemTransferInst>(&block);
    if (copy != nullptr) {
      const Reach source = reach_of(copy->getRawSource(), false);
      reach = {.shared = reach.shared || source.shared,
               .recorded = reach.recorded || source.recorded,
               .selects = source.selects,
               .absent = source.absent};
    }
    Site site = access(copy != nullptr ? Op::Copy : Op::Fill, reach, builder_.getInt8Ty(),
                       block.getDestAlign().valueOrOne());
    site.source_alignment = copy != nullptr ? copy->getSourceAlign().valueOrOne().value() : 1;
    provenance_.describe_write(site, block.getRawDest());
    if (copy != nullptr) {
      provenance_.describe_read(site, copy->getRawSource());
    }
    lowering_.operate(builder_, site, {block.getRawDest(), block.getOperand(1), block.getLength()});
    return true;
  }

  bool replace(IntrinsicInst& call) {
    if (starts_scope(call) && isa<AllocaInst>(call.getArgOperand(0))) {
      lowering_.operate(builder_, {.op = Op::Declare}, call.getArgOperand(0));
    } else if (call.getIntrinsicID() == llvm::Intrinsic::trap) {
      lowering_.operate(builder_, {.op = Op::Trap});
      return true;
    }
    return call.isAssumeLikeIntrinsic() && call.use_empty();
  }

  bool replace(CallInst& call) {
    if (const auto intrinsic = ir::intrinsic_of(&call)) {
      lower(call, *intrinsic);
      return true;
    }
    if (is_failed_scope_check(call)) {
      lowering_.operate(builder_, {.op = Op::PartialScope});
      return true;
    }
    if (is_ordering(call)) {
      order(call.getArgOperand(0));
      return true;
    }
    if (is_invocation(call)) {
      lowering_.operate(builder_, {.op = Op::Invoke, .suspends = true},
                        SmallVector<Value*>(call.args()));
      return true;
    }
    if (is_change_of_duty(call)) {
      lowering_.operate(builder_, {.op = Op::TakeDuty}, call.getArgOperand(0));
      return true;
    }
    if (is_remark(call)) {
      lowering_.operate(builder_, {.op = Op::Remark}, SmallVector<Value*>(call.args()));
      return true;
    }
    if (is_demand_for_agreement(call)) {
      if (!isa<Constant>(call.getArgOperand(0))) {
        cross_lane(call, {.op = Op::Uniform, .size = ir::immediate(call, 1)}, 1);
      }
      return true;
    }
    if (is_line_mark(call)) {
      cross_lane(call, {.op = Op::Count, .code = ir::immediate(call, 0)}, 0);
      return true;
    }
    if (is_finite_check(call)) {
      lowering_.operate(builder_, {.op = Op::CheckFinite}, SmallVector<Value*>(call.args()));
      return true;
    }
    if (!lowering_.is_undefined_marker(&call)) {
      fail<InternalError>("internal error: kernel '{}' calls '{}', which has no definition",
                          kernel_, call.getCalledOperand()->getName().str());
    }
    return false;
  }

  Reach reach_of(Value* pointer, bool writes) {
    SmallVector<const Value*> objects;
    getUnderlyingObjects(pointer, objects, nullptr, 0);
    if (!writes && all_of(objects, is_null)) {
      return {.undefined = true, .absent = true};
    }
    Reach reach;
    for (const Value* object : objects) {
      const unsigned space = object->getType()->getPointerAddressSpace();
      const auto* global = dyn_cast<GlobalVariable>(object);
      if (isa<AllocaInst>(object)) {
        reach.undefined = true;
      } else if (global == nullptr || space == ir::kThreadgroupSpace) {
        reach.recorded = true;
        reach.shared |= space != ir::kConstantSpace;
        reach.undefined |= space != ir::kConstantSpace && space != ir::kDeviceSpace;
        if (writes && space != ir::kThreadgroupSpace) {
          note_write(object);
        }
      }
    }
    APInt offset(64, 0);
    const Value* base = pointer->stripAndAccumulateConstantOffsets(layout_, offset, true);
    const bool picks = isa<PHINode, SelectInst>(base) && objects.size() > 1;
    reach.selects =
        !writes && !reach.recorded && (picks || is_in_stdlib(*builder_.GetInsertPoint()));
    return reach;
  }

  void note_write(const Value* object) {
    if (const auto entry = lowering_.parameters.find(object); entry != lowering_.parameters.end()) {
      plan_.written[entry->second] = 1;
    } else {
      fill(plan_.written, 1);
    }
  }

  /// A site that the caller adds next.
  Site access(Op op, const Reach& reach, llvm::Type* type, Align alignment) {
    Site site{.op = op,
              // What an access costs depends on all of its lanes.
              .suspends = reach.shared || (reach.recorded && !plan_.marks.empty()),
              .variant = reach.selects,
              .code = reach.absent ? kAbsent : 0,
              .size = static_cast<std::uint32_t>(layout_.getTypeStoreSize(type)),
              .alignment = static_cast<std::uint32_t>(alignment.value())};
    if (reach.recorded && plan_.recorded.size() < kUnknownRecord) {
      site.record = plan_.recorded.size();
      plan_.recorded.push_back(plan_.sites.size());
    }
    return site;
  }

  void order(Value* ordering) {
    lowering_.operate(builder_, {.op = Op::Fence, .suspends = true}, ordering);
  }

  /// LLVM's own orderings hold for all memory.
  void order(AtomicOrdering strength, std::uint32_t side, std::uint32_t reach = Ordering::kDevice) {
    if (isStrongerThanMonotonic(strength)) {
      constexpr std::uint32_t kAcquires = Ordering::kAcquires | Ordering::kAcquiresUnwritten;
      order(builder_.getInt32(Ordering::kMemories | side | reach |
                              (isReleaseOrStronger(strength) ? Ordering::kReleases : 0) |
                              (isAcquireOrStronger(strength) ? kAcquires : 0)));
    }
  }

  void receive(Instruction& instruction, bool may_be_undefined) {
    if (instruction.getType()->isVoidTy()) {
      return;
    }
    SmallVector<Value*> scalars;
    for (const Leaf& leaf : leaves_of(instruction.getType(), layout_)) {
      scalars.push_back(lowering_.receive(builder_, scalars.size(), leaf.type, may_be_undefined));
    }
    replace_with_scalars(builder_, instruction, scalars);
  }

  bool atomic(Instruction& instruction, Op op, unsigned code, AtomicOrdering strength,
              Align align) {
    order(strength, Ordering::kBefore);
    const SmallVector<Value*> operands(instruction.operands());
    const Reach reach = reach_of(operands[0], true);
    Site site = access(op, reach, operands[1]->getType(), align);
    site.code = code;
    site.is_atomic = true;
    lowering_.operate(builder_, site, operands);
    receive(instruction, reach.undefined);
    order(strength, Ordering::kAfter);
    return true;
  }

  void input(CallInst& call, Value* base, std::size_t offset) {
    offset += call.arg_empty() ? 0 : sizeof(std::uint32_t) * ir::immediate(call, 0);
    call.replaceAllUsesWith(builder_.CreateLoad(
        call.getType(), builder_.CreatePtrAdd(base, builder_.getInt64(offset))));
  }

  void shape_input(CallInst& call, std::size_t offset) {
    Value* at = lowering_.frame_at(builder_, offsetof(Frame, shape));
    input(call, builder_.CreateLoad(builder_.getPtrTy(), at), offset);
  }

  /// A site whose operands are the first few of the call.
  void cross_lane(CallInst& call, Site site, unsigned operand_count) {
    SmallVector<Value*> operands;
    for (unsigned i = 0; i < operand_count; ++i) {
      append_range(operands, split(builder_, call.getArgOperand(i)));
    }
    site.suspends = true;
    lowering_.operate(builder_, site, operands);
    receive(call, true);
  }

  void require_matrix_width(const CallInst& call) const {
    if (simd_width_ == 32) {
      return;
    }
    const SourceLocation at = ir::location_of(call);
    const std::string message = fmt::format(
        "kernel '{}' uses simdgroup_matrix, which needs a SIMD width of 32, not {}: run it at the "
        "default width",
        kernel_, simd_width_);
    throw CompileError(fmt::format("{}:{}:{}: error: {}", at.file, at.line, at.column, message),
                       {{.kind = "unsupported", .message = message, .locations = {at}}});
  }

  void matrix_access(CallInst& call, bool writes) {
    require_matrix_width(call);
    SmallVector<Value*> operands(ArrayRef<Use>(call.arg_begin() + (writes ? 1 : 0), 3));
    llvm::Type* element = (writes ? call.getArgOperand(0) : &call)->getType()->getScalarType();
    if (writes) {
      append_range(operands, split(builder_, call.getArgOperand(0)));
    }
    Site site = access(writes ? Op::MatrixStore : Op::MatrixLoad, reach_of(operands[0], writes),
                       element, layout_.getABITypeAlign(element));
    site.suspends = true;
    writes ? provenance_.describe_write(site, operands[0])
           : provenance_.describe_read(site, operands[0]);
    lowering_.operate(builder_, site, operands);
    receive(call, true);
  }

  void lower(CallInst& call, ir::Intrinsic intrinsic) {
    Value* frame = lowering_.function.getArg(0);
    const auto immediate = [&](unsigned operand) { return ir::immediate(call, operand); };
    switch (intrinsic) {
      case ir::Intrinsic::ThreadgroupPosition:
        return shape_input(call, offsetof(Shape, threadgroup_position));
      case ir::Intrinsic::ThreadgroupSize:
        return shape_input(call, offsetof(Shape, threadgroup_size));
      case ir::Intrinsic::DispatchThreadgroupSize:
        return shape_input(call, offsetof(Shape, dispatch_threadgroup_size));
      case ir::Intrinsic::ThreadgroupCount:
        return shape_input(call, offsetof(Shape, threadgroup_count));
      case ir::Intrinsic::GridSize:
        return shape_input(call, offsetof(Shape, grid_size));
      case ir::Intrinsic::ThreadPosition:
        return input(call, frame, offsetof(Frame, position));
      case ir::Intrinsic::SimdLane:
        return input(call, frame, offsetof(Frame, lane));
      case ir::Intrinsic::SimdGroup:
        return input(call, frame, offsetof(Frame, group));
      case ir::Intrinsic::Barrier:
        return cross_lane(call, {.op = Op::Barrier, .code = immediate(0)}, 0);
      case ir::Intrinsic::SimdBarrier:
        return cross_lane(call, {.op = Op::SimdBarrier, .code = immediate(0)}, 0);
      case ir::Intrinsic::LockStep:
        return;  // Every access is in lock step here.
      case ir::Intrinsic::Ballot:
        return cross_lane(call, {.op = Op::Ballot}, 1);
      case ir::Intrinsic::Shuffle:
        return cross_lane(call, {.op = Op::Shuffle}, 2);
      case ir::Intrinsic::Reduce:
        return cross_lane(call, {.op = Op::Reduce, .code = immediate(1), .size = immediate(2)}, 1);
      case ir::Intrinsic::Scan:
        return cross_lane(call,
                          {.op = Op::Scan,
                           .variant = immediate(3) != 0,
                           .code = immediate(1),
                           .size = immediate(2)},
                          1);
      case ir::Intrinsic::MatrixLoad:
      case ir::Intrinsic::MatrixStore:
        return matrix_access(call, intrinsic == ir::Intrinsic::MatrixStore);
      case ir::Intrinsic::MatrixMultiply:
        require_matrix_width(call);
        return cross_lane(call, {.op = Op::MatrixMultiply}, 3);
      default:
        fail<InternalError>("internal error: '{}' is left in kernel '{}' after flattening",
                            call.getCalledOperand()->getName().str(), kernel_);
    }
  }

  Lowering& lowering_;
  Plan& plan_;
  const DataLayout& layout_;
  IRBuilder<> builder_;
  unsigned simd_width_;
  std::string_view kernel_;
  Provenance provenance_;
};

}  // namespace

void lower_sites(Lowering& lowering, unsigned simd_width, const Signature& signature) {
  SiteLowering(lowering, simd_width, signature).run();
}

}  // namespace anymetal::backend::sanitize
