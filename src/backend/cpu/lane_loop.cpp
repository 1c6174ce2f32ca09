#include "backend/cpu/lane_loop.h"

#include <llvm/ADT/SmallVectorExtras.h>

#include "backend/cpu/arithmetic.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// Vectors of other integers are packed in memory.
Type* addressable(Type* type) {
  return type->isIntOrIntVectorTy() ? type->getWithNewBitWidth(std::max<unsigned>(
                                          8, PowerOf2Ceil(type->getScalarSizeInBits())))
                                    : type;
}

/// Vectors pass through memory, where any element is one load away.
class LaneLoop {
 public:
  LaneLoop(Emitter& emitter, ArrayRef<Value*> inputs, LaneBody body)
      : emitter_(emitter), builder_(emitter.builder()), inputs_(inputs), body_(body) {
    for (const auto [index, input] : enumerate(inputs)) {
      if (input->getType()->isVectorTy()) {
        builder_.CreateAlignedStore(builder_.CreateZExt(input, addressable(input->getType())),
                                    emitter.scratch(index), Align(kCacheLine));
      }
    }
  }

  std::vector<Value*> unrolled() {
    std::vector<Value*> vectors;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      for (const auto [index, result] : enumerate(run(builder_.getInt64(lane)))) {
        if (lane == 0) {
          vectors.push_back(PoisonValue::get(FixedVectorType::get(result->getType(), kLanes)));
        }
        vectors[index] = builder_.CreateInsertElement(vectors[index], result, lane);
      }
    }
    return vectors;
  }

  std::vector<Value*> rolled() {
    // The bits of the lanes that are left; there is at least one.
    Value* active = emitter_.bits_of(emitter_.mask());
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* after = emitter_.new_block("lanes.end");
    BasicBlock* loop = emitter_.new_block("lane");
    builder_.CreateBr(loop);
    builder_.SetInsertPoint(loop);
    PHINode* left = builder_.CreatePHI(active->getType(), 2);
    Value* lane = builder_.CreateZExt(
        builder_.CreateBinaryIntrinsic(Intrinsic::cttz, left, builder_.getTrue()),
        builder_.getInt64Ty());
    std::vector<Value*> results = run(lane);
    const auto place = [&](std::size_t index) { return emitter_.scratch(inputs_.size() + index); };
    for (const auto [index, result] : enumerate(results)) {
      Type* type = addressable(result->getType());
      builder_.CreateStore(builder_.CreateZExt(result, type),
                           builder_.CreateGEP(type, place(index), lane));
    }
    Value* next = builder_.CreateAnd(left, builder_.CreateSub(left, builder_.getInt32(1)));
    left->addIncoming(active, before);
    left->addIncoming(next, builder_.GetInsertBlock());
    builder_.CreateCondBr(builder_.CreateIsNotNull(next), loop, after);
    builder_.SetInsertPoint(after);
    for (const auto [index, result] : enumerate(results)) {
      Type* type = FixedVectorType::get(result->getType(), kLanes);
      result = builder_.CreateTrunc(
          builder_.CreateAlignedLoad(addressable(type), place(index), Align(kCacheLine)), type);
    }
    return results;
  }

 private:
  std::vector<Value*> run(Value* lane) {
    SmallVector<Value*> scalars(inputs_);
    for (const auto [index, input] : enumerate(scalars)) {
      if (input->getType()->isVectorTy()) {
        Type* type = input->getType()->getScalarType();
        Value* place = builder_.CreateGEP(addressable(type), emitter_.scratch(index), lane);
        // Volatile keeps LLVM from extracting the element from the register instead.
        input = builder_.CreateTrunc(
            builder_.CreateLoad(addressable(type), place, /*isVolatile=*/true), type);
      }
    }
    return body_(scalars);
  }

  Emitter& emitter_;
  IRBuilder<>& builder_;
  ArrayRef<Value*> inputs_;
  LaneBody body_;
};

/// The one operand that varies, if the value is a step from an index to an address, which a
/// processor's addressing does for free.
Value* index_behind(const Emitter& emitter, Value* value) {
  const auto varies = [&](const Value* operand) { return !emitter.shape(operand).is_uniform(); };
  if (!isa<GetElementPtrInst, SExtInst, ZExtInst>(value) ||
      count_if(cast<User>(value)->operands(), varies) != 1) {
    return nullptr;
  }
  return *find_if(cast<User>(value)->operands(), varies);
}

Value* rebuild(Emitter& emitter, Value* value, Value* innermost) {
  const Value* index = index_behind(emitter, value);
  if (index == nullptr) {
    return innermost;
  }
  const auto operands = map_to_vector(cast<User>(value)->operands(), [&](Value* operand) {
    return operand == index ? rebuild(emitter, operand, innermost) : emitter.scalar(operand);
  });
  return emit_operation(emitter.builder(), *cast<Instruction>(value), operands, 0);
}

}  // namespace

std::vector<Value*> for_each_lane(Emitter& emitter, ArrayRef<Value*> inputs, LaneBody body) {
  LaneLoop loop(emitter, inputs, body);
  return emitter.take_unrolling() ? loop.unrolled() : loop.rolled();
}

std::vector<Value*> for_each_thread(Emitter& emitter, ArrayRef<Value*> inputs, LaneBody body) {
  const auto emitted = map_to_vector(inputs, [&](Value* input) {
    while (Value* index = index_behind(emitter, input)) {
      input = index;
    }
    return emitter.shape(input).is_uniform() ? emitter.scalar(input) : emitter.vector(input);
  });
  return for_each_lane(emitter, emitted, [&](ArrayRef<Value*> innermost) {
    SmallVector<Value*> scalars;
    for (const auto [input, scalar] : zip(inputs, innermost)) {
      scalars.push_back(rebuild(emitter, input, scalar));
    }
    return body(scalars);
  });
}

}  // namespace anymetal::backend::cpu
