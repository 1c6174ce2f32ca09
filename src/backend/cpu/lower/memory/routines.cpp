#include "backend/cpu/lower/memory/routines.h"

#include <fmt/ranges.h>
#include <llvm/ADT/SmallVectorExtras.h>

#include "backend/cpu/passes/memory/prefetch.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

constexpr std::string_view kPrefetching = "lanes.ahead";
constexpr unsigned kAhead = 3;

/// A call of a routine, whose first argument is the members' vectors.
class Call {
 public:
  Call(Emitter& emitter, const Bundle& bundle, Type* type)
      : emitter_(emitter),
        bundle_(bundle),
        row_(FixedVectorType::get(type, kLanes)),
        is_load_(isa<LoadInst>(bundle.anchor())) {}

  bool is_load() const { return is_load_; }
  Value* pointer() const { return getLoadStorePointerOperand(bundle_.anchor()); }

  Value* row(IRBuilderBase& builder, Value* rows, std::size_t member) const {
    return builder.CreateConstGEP1_64(row_, rows, member);
  }
  Value* load_row(IRBuilderBase& builder, Value* rows, std::size_t member) const {
    return builder.CreateAlignedLoad(row_, row(builder, rows, member), Align(kLanes));
  }
  void store_row(IRBuilderBase& builder, Value* rows, std::size_t member, Value* value) const {
    builder.CreateAlignedStore(builder.CreateBitOrPointerCast(value, row_),
                               row(builder, rows, member), Align(kLanes));
  }

  /// `pattern` tells the routine from others for the same members.
  std::vector<Value*> emit(std::string_view pattern, SmallVector<Value*> arguments,
                           function_ref<void(IRBuilder<>&, Function&)> define) const {
    IRBuilder<>& builder = emitter_.builder();
    Value* rows = emitter_.rows(bundle_.members.size() * bundle_.size * kLanes);
    arguments.insert(arguments.begin(), rows);
    for (const auto [index, member] : enumerate(bundle_.members)) {
      if (!is_load_) {
        store_row(builder, rows, index, emitter_.vector(member.access->getOperand(0)));
      }
    }
    builder.CreateCall(routine(pattern, arguments, define), arguments);
    std::vector<Value*> loaded;
    for (std::size_t index = 0; is_load_ && index < bundle_.members.size(); ++index) {
      loaded.push_back(load_row(builder, rows, index));
    }
    return loaded;
  }

 private:
  Function* routine(std::string_view pattern, ArrayRef<Value*> arguments,
                    function_ref<void(IRBuilder<>&, Function&)> define) const {
    Module& module = *emitter_.builder().GetInsertBlock()->getModule();
    const std::string name = fmt::format(
        "{}.p{}.{}{}.{}.{}", is_load_ ? "load" : "store",
        pointer()->getType()->getPointerAddressSpace(), row_->isFPOrFPVectorTy() ? 'f' : 'i',
        bundle_.size,
        fmt::join(map_to_vector(bundle_.members, [](const auto& one) { return one.offset; }), "_"),
        pattern);
    if (Function* known = module.getFunction(name)) {
      return known;
    }
    const auto types = map_to_vector(arguments, [](Value* value) { return value->getType(); });
    Function* function =
        Function::Create(FunctionType::get(Type::getVoidTy(module.getContext()), types, false),
                         Function::InternalLinkage, name, module);
    function->addParamAttr(0, Attribute::NoAlias);
    IRBuilder<> builder(BasicBlock::Create(module.getContext(), "entry", function));
    define(builder, *function);
    builder.CreateRetVoid();
    return function;
  }

  Emitter& emitter_;
  const Bundle& bundle_;
  Type* row_;
  bool is_load_;
};

}  // namespace

std::vector<Value*> call_lane_routine(Emitter& emitter, const Bundle& bundle, Type* type) {
  const Call call(emitter, bundle, type);
  const bool reads_buffers =
      call.is_load() && call.pointer()->getType()->getPointerAddressSpace() == ir::kDeviceSpace;
  Value* pointers = emitter.scratch(0);
  emitter.builder().CreateAlignedStore(emitter.vector(call.pointer()), pointers, Align(kCacheLine));
  const auto define = [&](IRBuilder<>& builder, Function& function) {
    BasicBlock* entry = builder.GetInsertBlock();
    BasicBlock* loop = BasicBlock::Create(builder.getContext(), "lane", &function);
    BasicBlock* end = BasicBlock::Create(builder.getContext(), "end", &function);
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    // The bits of the lanes that are left; there is at least one.
    PHINode* left = builder.CreatePHI(builder.getInt32Ty(), 2);
    Value* lane =
        builder.CreateZExt(builder.CreateBinaryIntrinsic(Intrinsic::cttz, left, builder.getTrue()),
                           builder.getInt64Ty());
    Type* pointer_type = call.pointer()->getType();
    Value* pointer =
        builder.CreateLoad(pointer_type, builder.CreateGEP(pointer_type, function.getArg(1), lane));
    if (reads_buffers) {
      emit_prefetch(builder, builder.CreatePtrAdd(pointer, function.getArg(kAhead)), Cache::First);
    }
    for (const auto [index, member] : enumerate(bundle.members)) {
      Value* to = builder.CreateGEP(type, call.row(builder, function.getArg(0), index), lane);
      Value* from = builder.CreatePtrAdd(pointer, builder.getInt64(member.offset));
      if (!call.is_load()) {
        std::swap(to, from);
      }
      builder.CreateAlignedStore(builder.CreateAlignedLoad(type, from, Align(1)), to, Align(1));
    }
    Value* rest = builder.CreateAnd(left, builder.CreateSub(left, builder.getInt32(1)));
    left->addIncoming(function.getArg(2), entry);
    left->addIncoming(rest, loop);
    builder.CreateCondBr(builder.CreateIsNull(rest), end, loop);
    builder.SetInsertPoint(end);
  };
  SmallVector<Value*> arguments = {pointers, emitter.bits_of(emitter.mask())};
  if (reads_buffers) {
    arguments.push_back(emitter.builder().getInt64(0));
  }
  return call.emit(reads_buffers ? kPrefetching : "lanes", arguments, define);
}

std::optional<LaneLoads> lane_loads_of(Instruction& instruction) {
  auto* call = dyn_cast<CallInst>(&instruction);
  const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->getName().ends_with(kPrefetching)) {
    return std::nullopt;
  }
  return LaneLoads{call->getArgOperand(1), &call->getArgOperandUse(kAhead)};
}

std::vector<Value*> call_chunk_routine(Emitter& emitter, const Bundle& bundle, Type* type,
                                       ArrayRef<Chunk> chunks) {
  const Call call(emitter, bundle, type);
  const auto define = [&](IRBuilder<>& builder, Function& function) {
    Value* rows = function.getArg(0);
    const auto address = [&](const Chunk& chunk) {
      return builder.CreatePtrAdd(function.getArg(1), builder.getInt64(chunk.start));
    };
    const auto shuffle = [&](ArrayRef<Elements> results) {
      return permute(builder, emitter.target().register_bytes, type, results);
    };
    if (call.is_load()) {
      std::vector<Elements> members(bundle.members.size(), Elements(kLanes));
      for (const Chunk& chunk : chunks) {
        distribute(chunk,
                   builder.CreateAlignedLoad(FixedVectorType::get(type, chunk.cells.size()),
                                             address(chunk), Align(1)),
                   members);
      }
      for (const auto [index, vector] : enumerate(shuffle(members))) {
        call.store_row(builder, rows, index, vector);
      }
      return;
    }
    std::vector<Elements> members(bundle.members.size());
    for (std::size_t index = 0; index < members.size(); ++index) {
      members[index] = elements_of(call.load_row(builder, rows, index));
    }
    for (const auto [chunk, vector] : zip(chunks, shuffle(contents_of(chunks, members)))) {
      builder.CreateAlignedStore(vector, address(chunk), Align(1));
    }
  };
  const ir::Shape& shape = emitter.shape(call.pointer());
  const auto distances =
      map_to_vector(seq(kLanes), [&](unsigned lane) { return shape.distance(lane); });
  return call.emit(fmt::format("{}", fmt::join(distances, "_")), {emitter.scalar(call.pointer())},
                   define);
}

}  // namespace anymetal::backend::cpu
