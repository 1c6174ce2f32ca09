#include "backend/cpu/lower/cross_lane.h"

#include <llvm/IR/PatternMatch.h>

#include "backend/cpu/lower/memory/lookups.h"
#include "ir/intrinsics.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using ir::Operator;

/// The vector, with the operator's identity in inactive lanes.
Value* contributions(Emitter& emitter, Value* value, Operator op) {
  Value* vector = emitter.vector(value);
  return emitter.is_full() ? vector
                           : emitter.builder().CreateSelect(emitter.mask(), vector,
                                                            ir::identity_of(op, vector->getType()));
}

Value* shuffled(IRBuilderBase& builder, Value* a, Value* b,
                function_ref<unsigned(unsigned)> source) {
  SmallVector<int, kLanes> mask;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    mask.push_back(static_cast<int>(source(lane)));
  }
  return builder.CreateShuffleVector(a, b, mask);
}

Value* combine_halves(IRBuilderBase& builder, Value* vector, Operator op) {
  for (unsigned half = kLanes / 2; half > 0; half /= 2) {
    Value* low = slice(builder, vector, 0, half);
    vector = ir::combine(builder, op, low, slice(builder, vector, half, half));
  }
  return builder.CreateExtractElement(vector, std::uint64_t{0});
}

/// The least or greatest float that is a number, or NaN if none is. The NaNs go first, since
/// passing over them in every step takes x86 three instructions instead of one.
Value* extreme(IRBuilderBase& builder, Value* vector, Operator op) {
  Value* is_number = builder.CreateFCmpORD(vector, vector);
  Value* numbers = builder.CreateSelect(
      is_number, vector, ConstantFP::getInfinity(vector->getType(), op == Operator::Max));
  const auto of_numbers = [&] {
    const IRBuilderBase::FastMathFlagGuard guard(builder);
    builder.getFastMathFlags().setNoNaNs();
    return combine_halves(builder, numbers, op);
  };
  Value* result = of_numbers();
  return builder.CreateSelect(builder.CreateOrReduce(is_number), result,
                              ConstantFP::getNaN(result->getType()));
}

Value* reduce(IRBuilderBase& builder, Value* vector, Operator op) {
  return vector->getType()->isFPOrFPVectorTy() && (op == Operator::Min || op == Operator::Max)
             ? extreme(builder, vector, op)
             : combine_halves(builder, vector, op);
}

Value* reduce_clusters(IRBuilderBase& builder, Value* vector, Operator op, unsigned cluster) {
  for (unsigned step = 1; step < cluster; step *= 2) {
    vector =
        ir::combine(builder, op, vector,
                    shuffled(builder, vector, vector, [&](unsigned lane) { return lane ^ step; }));
  }
  // Min and Max may tell 0 from -0 by the order of their operands.
  return shuffled(builder, vector, vector, [&](unsigned lane) { return lane - lane % cluster; });
}

Value* scan(IRBuilderBase& builder, Value* vector, Operator op, unsigned cluster, bool inclusive) {
  const auto shifted = [&](unsigned by, Value* fill) {
    return shuffled(builder, vector, fill, [&](unsigned lane) {
      return lane % cluster >= by ? lane - by : kLanes + lane;
    });
  };
  Constant* identity = ir::identity_of(op, vector->getType());
  if (!inclusive) {
    vector = shifted(1, op == Operator::Add ? Constant::getNullValue(vector->getType()) : identity);
  }
  for (unsigned step = 1; step < cluster; step *= 2) {
    vector = ir::combine(builder, op, shifted(step, identity), vector);
  }
  return vector;
}

void emit_shuffle(Emitter& emitter, CallInst& call) {
  IRBuilder<>& builder = emitter.builder();
  Value* value = call.getArgOperand(0);
  Value* lane = call.getArgOperand(1);
  // An inactive lane gives 0. An active one may hold poison, and reading it must give some value.
  Value* vector = builder.CreateFreeze(contributions(emitter, value, Operator::Or));
  const ir::Shape& from = emitter.shape(lane);
  if (from.is_uniform()) {
    emitter.define_scalar(&call, builder.CreateExtractElement(
                                     vector, builder.CreateAnd(emitter.scalar(lane), kLanes - 1)));
  } else if (from.is_constant()) {
    emitter.define_vector(&call, shuffled(builder, vector, vector, [&](unsigned to) {
      return from.offset[to] & (kLanes - 1);
    }));
  } else {
    Value* index = builder.CreateAnd(builder.CreateFreeze(emitter.vector(lane)), kLanes - 1);
    emitter.define_vector(&call, permute_by_index(emitter, vector, index));
  }
}

std::optional<Operator> operator_of(const AtomicRMWInst& atomic) {
  switch (atomic.getOperation()) {
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
      return Operator::Add;
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub:
      // The values that the lanes would get back belong to no order of single additions.
      return atomic.use_empty() && atomic.getType()->isFloatTy() ? std::optional(Operator::Add)
                                                                 : std::nullopt;
    case AtomicRMWInst::And:
      return Operator::And;
    case AtomicRMWInst::Or:
      return Operator::Or;
    case AtomicRMWInst::Xor:
      return Operator::Xor;
    case AtomicRMWInst::Min:
      return Operator::Min;
    case AtomicRMWInst::Max:
      return Operator::Max;
    case AtomicRMWInst::UMin:
      return Operator::UnsignedMin;
    case AtomicRMWInst::UMax:
      return Operator::UnsignedMax;
    default:
      return std::nullopt;
  }
}

/// An ordering holds for all of an affine value if it does for its two ends and it does not wrap.
Value* test_ends(Emitter& emitter, Value* value, CmpInst::Predicate predicate, Value* bound) {
  const ir::Shape& shape = emitter.shape(value);
  ir::Offsets distances{};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    distances[lane] = shape.distance(lane);
  }
  const auto [low, high] = std::ranges::minmax_element(distances);
  IRBuilder<>& builder = emitter.builder();
  Value* first = emitter.lane(value, low - distances.begin());
  Value* last = emitter.lane(value, high - distances.begin());
  const bool is_upper_bound = ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
  Value* holds =
      builder.CreateICmp(predicate, is_upper_bound ? last : first, emitter.scalar(bound));
  if (shape.align < shape.bits && shape.high_bits() == ir::Partition{}) {
    return holds;
  }
  return builder.CreateAnd(
      holds,
      builder.CreateICmp(CmpInst::isSigned(predicate) ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE,
                         first, last));
}

Value* test_all(Emitter& emitter, Value* condition, bool expected) {
  using namespace PatternMatch;
  IRBuilder<>& builder = emitter.builder();
  if (emitter.shape(condition).is_uniform()) {
    return builder.CreateICmpEQ(emitter.scalar(condition), builder.getInt1(expected));
  }
  Value* a = nullptr;
  Value* b = nullptr;
  CmpPredicate predicate;
  if (match(condition, m_Not(m_Value(a)))) {
    return test_all(emitter, a, !expected);
  }
  if (expected ? match(condition, m_LogicalAnd(m_Value(a), m_Value(b)))
               : match(condition, m_LogicalOr(m_Value(a), m_Value(b)))) {
    Value* first = test_all(emitter, a, expected);
    return builder.CreateLogicalAnd(first, test_all(emitter, b, expected));
  }
  if (match(condition, m_ICmp(predicate, m_Value(a), m_Value(b))) &&
      ICmpInst::isRelational(predicate) && a->getType()->isIntegerTy()) {
    CmpInst::Predicate relation =
        expected ? CmpInst::Predicate(predicate) : CmpInst::getInversePredicate(predicate);
    if (emitter.shape(a).is_uniform()) {
      std::swap(a, b);
      relation = CmpInst::getSwappedPredicate(relation);
    }
    if (emitter.shape(a).is_affine() && emitter.shape(b).is_uniform()) {
      return test_ends(emitter, a, relation, b);
    }
  }
  return builder.CreateICmpEQ(builder.CreateFreeze(emitter.bits_of(emitter.vector(condition))),
                              builder.getInt32(expected ? ~0U : 0));
}

}  // namespace

void emit_exchange(Emitter& emitter, CallInst& call) {
  IRBuilder<>& builder = emitter.builder();
  const ir::Intrinsic intrinsic = *ir::intrinsic_of(&call);
  if (intrinsic == ir::Intrinsic::Shuffle) {
    emit_shuffle(emitter, call);
    return;
  }
  if (intrinsic == ir::Intrinsic::Ballot) {
    Value* vote = call.getArgOperand(0);
    Value* votes = emitter.shape(vote).is_uniform()
                       ? builder.CreateSelect(emitter.scalar(vote), emitter.bits_of(emitter.mask()),
                                              builder.getInt32(0))
                       : emitter.bits_of(emitter.where_active(emitter.vector(vote)));
    emitter.define_scalar(&call, builder.CreateZExt(votes, call.getType()));
    return;
  }
  const auto op = static_cast<Operator>(ir::immediate(call, 1));
  const unsigned cluster = ir::immediate(call, 2);
  Value* vector = contributions(emitter, call.getArgOperand(0), op);
  if (intrinsic == ir::Intrinsic::Scan) {
    emitter.define_vector(&call, scan(builder, vector, op, cluster == 0 ? kLanes : cluster,
                                      ir::immediate(call, 3) != 0));
  } else if (cluster == 0) {
    emitter.define_scalar(&call, reduce(builder, vector, op));
  } else {
    emitter.define_vector(&call, reduce_clusters(builder, vector, op, cluster));
  }
}

bool emit_combined_atomic(Emitter& emitter, AtomicRMWInst& atomic) {
  const std::optional<Operator> op = operator_of(atomic);
  if (!op || !emitter.shape(atomic.getPointerOperand()).is_uniform()) {
    return false;
  }
  IRBuilder<>& builder = emitter.builder();
  Value* vector = contributions(emitter, atomic.getValOperand(), *op);
  Value* total = reduce(builder, vector, *op);
  Value* old =
      builder.CreateAtomicRMW(atomic.getOperation(), emitter.scalar(atomic.getPointerOperand()),
                              total, atomic.getAlign(), atomic.getOrdering());
  if (!atomic.use_empty()) {
    Value* before = scan(builder, vector, *op, kLanes, false);
    old = emitter.splat(old);
    emitter.define_vector(&atomic, atomic.getOperation() == AtomicRMWInst::Sub
                                       ? builder.CreateSub(old, before)
                                       : ir::combine(builder, *op, old, before));
  }
  return true;
}

Value* emit_all_lanes_test(Emitter& emitter, Value* condition) {
  return test_all(emitter, condition, true);
}

}  // namespace anymetal::backend::cpu
