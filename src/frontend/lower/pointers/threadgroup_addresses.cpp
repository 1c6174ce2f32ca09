#include "frontend/lower/pointers/threadgroup_addresses.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/kernel.h"

namespace anymetal::frontend {
namespace {

using namespace llvm;

/// Stores the addresses in `value`, which lies `offset` bytes into what is copied. Gives the rest.
Constant* store_addresses(IRBuilderBase& builder, const MemCpyInst& copy, Constant* value,
                          std::uint64_t offset) {
  if (!has_threadgroup_address(*value)) {
    return value;
  }
  llvm::Type* type = value->getType();
  if (!type->isAggregateType()) {
    builder.CreateAlignedStore(
        value, builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), copy.getRawDest(), offset),
        commonAlignment(copy.getDestAlign().valueOrOne(), offset));
    return Constant::getNullValue(type);
  }
  const DataLayout& layout = copy.getDataLayout();
  auto* record = dyn_cast<StructType>(type);
  SmallVector<Constant*> rest;
  for (unsigned i = 0; i < value->getNumOperands(); ++i) {
    Constant* part = value->getAggregateElement(i);
    const std::uint64_t start = record != nullptr
                                    ? layout.getStructLayout(record)->getElementOffset(i)
                                    : i * layout.getTypeAllocSize(part->getType());
    rest.push_back(store_addresses(builder, copy, part, offset + start));
  }
  return record != nullptr ? ConstantStruct::get(record, rest)
                           : ConstantArray::get(cast<ArrayType>(type), rest);
}

}  // namespace

bool has_threadgroup_address(const Constant& value) {
  if (const auto* global = dyn_cast<GlobalValue>(&value)) {
    return global->getAddressSpace() == ir::kThreadgroupSpace;
  }
  return any_of(value.operand_values(),
                [](const Value* part) { return has_threadgroup_address(*cast<Constant>(part)); });
}

void store_threadgroup_addresses(Module& module) {
  for (GlobalVariable& table : module.globals()) {
    if (!table.hasInitializer() || !has_threadgroup_address(*table.getInitializer())) {
      continue;
    }
    for (User* user : make_early_inc_range(table.users())) {
      if (auto* copy = dyn_cast<MemCpyInst>(user)) {
        IRBuilder<> builder(copy->getNextNode());
        builder.SetCurrentDebugLocation(copy->getDebugLoc());
        auto* rest = new GlobalVariable(module, table.getValueType(), true, table.getLinkage(),
                                        store_addresses(builder, *copy, table.getInitializer(), 0),
                                        table.getName(), nullptr, GlobalValue::NotThreadLocal,
                                        table.getAddressSpace());
        rest->copyAttributesFrom(&table);
        copy->setSource(rest);
      }
    }
  }
}

}  // namespace anymetal::frontend
