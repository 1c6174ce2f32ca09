#include "backend/cpu/passes/memory/clamp_stores.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <cmath>

#include "backend/cpu/passes/memory/confine_stores.h"
#include "backend/host/bounds.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// The bytes by which an address may differ from its root: a few 32-bit indices into wide elements,
/// and far less than lies between the arena and the rest of the process.
constexpr double kFurthest = 0x1p39;

/// A bound on the bytes that it adds to its pointer, either way.
double reach_of(const GetElementPtrInst& step) {
  const DataLayout& layout = step.getDataLayout();
  double reach = 0;
  for (auto index = gep_type_begin(step); index != gep_type_end(step); ++index) {
    if (StructType* record = index.getStructTypeOrNull()) {
      reach += static_cast<double>(layout.getTypeAllocSize(record));
    } else {
      reach +=
          std::ldexp(static_cast<double>(index.getSequentialElementStride(layout)),
                     static_cast<int>(ComputeMaxSignificantBits(index.getOperand(), layout)) - 1);
    }
  }
  return reach;
}

class Clamper {
 public:
  explicit Clamper(Function& function) : function_(function), builder_(function.getContext()) {}

  void run(unsigned space) {
    SmallVector<Use*> addresses;
    for (Instruction& instruction : instructions(function_)) {
      if (Use* address = written_by(instruction, space)) {
        addresses.push_back(address);
      }
    }
    for (Use* address : addresses) {
      address->set(rebuilt(*address, kFurthest, *cast<Instruction>(address->getUser())));
    }
  }

 private:
  /// Loads and comparisons keep the address as it was.
  Value* rebuilt(Value* address, double allowance, Instruction& write) {
    auto* step = dyn_cast<GetElementPtrInst>(address);
    const double left = step != nullptr ? allowance - reach_of(*step) : -1;
    if (left < 0) {
      return clamped(address);
    }
    Value* base = rebuilt(step->getPointerOperand(), left, write);
    Instruction* copy = step->clone();
    copy->dropPoisonGeneratingFlags();
    copy->setOperand(0, base);
    copy->insertBefore(write.getIterator());
    return copy;
  }

  Value* clamped(Value* root) {
    Value*& known = clamped_[root];
    if (known != nullptr) {
      return known;
    }
    auto* definition = dyn_cast<Instruction>(root);
    builder_.SetInsertPoint(definition != nullptr
                                ? *definition->getInsertionPointAfterDef()
                                : function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    llvm::Type* type = function_.getDataLayout().getIntPtrType(root->getType());
    Value* distance = builder_.CreateSub(builder_.CreatePtrToInt(root, type),
                                         arena(offsetof(host::Window, first), type));
    Value* excess = builder_.CreateBinaryIntrinsic(Intrinsic::usub_sat, distance,
                                                   arena(offsetof(host::Window, count), type));
    // As an offset from the root, so that alias analysis still sees one object.
    return known = builder_.CreatePtrAdd(root, builder_.CreateNeg(excess));
  }

  Value* arena(std::size_t field, llvm::Type* type) {
    GlobalVariable* window = function_.getParent()->getOrInsertGlobal(
        host::kArenaSymbol, ArrayType::get(builder_.getInt8Ty(), sizeof(host::Window)));
    window->setConstant(true);
    Value* value = builder_.CreateLoad(
        builder_.getInt64Ty(), builder_.CreateConstGEP1_64(builder_.getInt8Ty(), window, field));
    const auto* vector = dyn_cast<VectorType>(type);
    return vector != nullptr ? builder_.CreateVectorSplat(vector->getElementCount(), value) : value;
  }

  Function& function_;
  IRBuilder<> builder_;
  DenseMap<Value*, Value*> clamped_;
};

}  // namespace

void clamp_stores(Module& module, unsigned space) {
  for (Function& function : module) {
    if (!function.isDeclaration()) {
      Clamper(function).run(space);
    }
  }
}

}  // namespace anymetal::backend::cpu
