#include "backend/cuda/passes/device_writes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/analysis/access.h"
#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {
namespace {

using namespace llvm;

// The size of the aligned pieces that a write covers wholly or not at all.
std::uint64_t unit_of(const ir::SharedAccess& write) {
  const Instruction* instruction = write.instruction;
  if (const auto* store = dyn_cast<StoreInst>(instruction)) {
    return MinAlign(write.size, store->getAlign().value());
  }
  if (const auto* block = dyn_cast<MemIntrinsic>(instruction)) {
    return MinAlign(write.size, block->getDestAlign().valueOrOne().value());
  }
  // No matrix has elements narrower than a half.
  return ir::intrinsic_of(instruction) == ir::Intrinsic::MatrixStore ? 2 : write.size;
}

DeviceWrites find_device_writes(Function& entry) {
  DeviceWrites writes;
  SetVector<const Value*> pointers;
  for (Function* function : ir::callees_first(entry)) {
    for (Instruction& instruction : instructions(*function)) {
      for (const ir::SharedAccess& access : ir::shared_accesses(instruction)) {
        if (access.writes && ir::callee_of(&instruction) == nullptr &&
            access.pointer->getType()->getPointerAddressSpace() == ir::kDeviceSpace) {
          pointers.insert(access.pointer);
          writes.unit = std::min(writes.unit, unit_of(access));
        }
      }
    }
  }
  for (std::size_t next = 0; next < pointers.size(); ++next) {
    SmallVector<const Value*> objects;
    getUnderlyingObjects(pointers[next], objects, nullptr, /*MaxLookup=*/0);
    for (const Value* object : objects) {
      const auto* argument = dyn_cast<llvm::Argument>(object);
      if (argument == nullptr) {
        writes.is_anywhere |= !isa<UndefValue, ConstantPointerNull>(object);
      } else if (argument->getParent() != &entry) {
        for (const CallInst* call : ir::calls_of(*const_cast<Function*>(argument->getParent()))) {
          pointers.insert(call->getArgOperand(argument->getArgNo()));
        }
      } else if (argument->getArgNo() >= 64) {
        writes.is_anywhere = true;
      } else {
        writes.parameters |= std::uint64_t{1} << argument->getArgNo();
      }
    }
  }
  return writes;
}

constexpr const char* kParameters = "am.writes.parameters";
constexpr const char* kAnywhere = "am.writes.anywhere";
constexpr const char* kUnit = "am.writes.unit";

}  // namespace

void note_device_writes(Function& entry) {
  const DeviceWrites writes = find_device_writes(entry);
  entry.addFnAttr(kParameters, std::to_string(writes.parameters));
  entry.addFnAttr(kAnywhere, writes.is_anywhere ? "1" : "0");
  entry.addFnAttr(kUnit, std::to_string(writes.unit));
}

DeviceWrites device_writes_of(const Function& entry) {
  // If a pass were to lose the note, everything would come back, byte by byte.
  return {entry.getFnAttributeAsParsedInteger(kParameters),
          entry.getFnAttributeAsParsedInteger(kAnywhere, 1) != 0,
          entry.getFnAttributeAsParsedInteger(kUnit, 1)};
}

}  // namespace anymetal::backend::cuda
