#include "backend/sanitize/passes/provenance.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include "ir/kernel.h"
#include "ir/marks.h"

namespace anymetal::backend::sanitize {
namespace {

using namespace llvm;

constexpr std::uint64_t kLargestVector = 32;

/// Types of one template have one name, and a number after a dot.
bool is_named(const llvm::Type* type, StringRef name) {
  const auto* record = dyn_cast<StructType>(type);
  StringRef own = record != nullptr && record->hasName() ? record->getName() : "";
  return own.consume_front(name) && (own.empty() || own.front() == '.');
}

}  // namespace

Provenance::Provenance(const Lowering& lowering, const Signature& signature)
    : lowering_(lowering), signature_(signature) {
  const NamedMDNode* coherent = lowering.function.getParent()->getNamedMetadata(ir::kCoherentMark);
  for (const Parameter& parameter : signature.parameters) {
    is_incoherent_.push_back(coherent != nullptr &&
                             none_of(coherent->operands(), [&](const MDNode* entry) {
                               return entry->getOperand(0).equalsStr(parameter.name);
                             }));
  }
}

void Provenance::describe_read(Site& site, const Value* address) const {
  site.reads_through = parameter_behind(site, address);
  site.is_incoherent = site.reads_through != 0 && is_incoherent_[site.reads_through - 1];
}

void Provenance::describe_write(Site& site, const Value* address) const {
  site.writes_through = parameter_behind(site, address);
  if (site.op == Op::Store && site.suspends && !site.is_atomic) {
    const std::uint64_t size = vector_around(address);
    site.vector_size = site.size < size && size <= kLargestVector ? size : 0;
  }
}

std::uint8_t Provenance::parameter_behind(const Site& site, const Value* address) const {
  if (site.is_atomic || site.record == kUnknownRecord) {
    return 0;
  }
  SmallVector<const Value*> objects;
  getUnderlyingObjects(address, objects, nullptr, 0);
  const auto entry = lowering_.parameters.find(objects.size() == 1 ? objects.front() : nullptr);
  const bool is_buffer = entry != lowering_.parameters.end() &&
                         entry->first->getType()->getPointerAddressSpace() != ir::kThreadgroupSpace;
  return is_buffer && entry->second < UINT8_MAX ? entry->second + 1 : 0;
}

std::uint64_t Provenance::vector_around(const Value* address) const {
  const auto* step = dyn_cast<GetElementPtrInst>(address);
  if (step == nullptr || !(step->hasMetadata(ir::kComponentMark) ||
                           is_named(step->getSourceElementType(), "struct.__am::components"))) {
    return 0;
  }
  const Value* base = step->getPointerOperand();
  if (const auto entry = lowering_.parameters.find(base); entry != lowering_.parameters.end()) {
    const anymetal::Type& type = signature_.parameters[entry->second].type;
    return type.kind == anymetal::Type::Kind::Vector && type.alignment == type.size ? type.size : 0;
  }
  llvm::Type* type = nullptr;
  if (const auto* outer = dyn_cast<GEPOperator>(base)) {
    type = outer->getResultElementType();
  } else if (const auto* global = dyn_cast<GlobalVariable>(base)) {
    type = global->getValueType();
  }
  // The step to a first member or element leaves no instruction.
  for (; type != nullptr && type->getNumContainedTypes() > 0; type = type->getContainedType(0)) {
    if (is_named(type, "struct.__am::vec")) {
      return PowerOf2Ceil(lowering_.function.getDataLayout().getTypeAllocSize(type));
    }
  }
  return 0;
}

}  // namespace anymetal::backend::sanitize
