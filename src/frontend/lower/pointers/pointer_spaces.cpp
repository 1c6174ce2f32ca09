#include "frontend/lower/pointers/pointer_spaces.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Operator.h>

#include "ir/kernel.h"

namespace anymetal::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

constexpr std::uint64_t kPointerBytes = 8;

bool contains(const llvm::Type* type, bool (*is_sought)(const llvm::Type*)) {
  return is_sought(type) || llvm::any_of(type->subtypes(), [&](const llvm::Type* part) {
           return contains(part, is_sought);
         });
}

// The type of what lies at an address, if the way to it tells and it has just that size.
const llvm::Type* type_at(const llvm::Value* address, std::uint64_t size,
                          const llvm::DataLayout& layout) {
  llvm::Type* type = nullptr;
  if (const auto* cast = dyn_cast<llvm::AddrSpaceCastInst>(address)) {
    return type_at(cast->getPointerOperand(), size, layout);
  }
  if (const auto* variable = dyn_cast<llvm::AllocaInst>(address)) {
    type = variable->getAllocatedType();
  } else if (const auto* step = dyn_cast<llvm::GEPOperator>(address)) {
    type = step->getResultElementType();
  }
  return type != nullptr && layout.getTypeAllocSize(type) == size ? type : nullptr;
}

bool may_copy_pointers(const llvm::MemTransferInst& copy) {
  const auto* length = dyn_cast<llvm::ConstantInt>(copy.getLength());
  if (length == nullptr) {
    return true;
  }
  const std::uint64_t size = length->getZExtValue();
  const llvm::Type* from = type_at(copy.getRawSource(), size, copy.getDataLayout());
  const llvm::Type* to = type_at(copy.getRawDest(), size, copy.getDataLayout());
  const auto has_pointers = [](const llvm::Type* type) {
    return type != nullptr && contains(type, is_generic);
  };
  return has_pointers(from) || has_pointers(to) ||
         (size >= kPointerBytes && from == nullptr && to == nullptr);
}

// Whether a load or store may move pointers as something else.
bool may_disguise_pointers(const llvm::Instruction& access) {
  llvm::Type* type = llvm::getLoadStoreType(&access);
  if (type->isPointerTy() || contains(type, is_generic)) {
    return !type->isPointerTy();
  }
  const llvm::DataLayout& layout = access.getDataLayout();
  return contains(type, [](const llvm::Type* part) { return part->isIntegerTy(64); }) &&
         type_at(llvm::getLoadStorePointerOperand(&access), layout.getTypeAllocSize(type),
                 layout) != type;
}

}  // namespace

bool is_generic(const llvm::Type* type) {
  return type->isPointerTy() && type->getPointerAddressSpace() == ir::kThreadSpace;
}

std::optional<unsigned> space_asked_by(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<unsigned>>(name)
      .StartsWith("am.is_thread_pointer", ir::kThreadSpace)
      .StartsWith("am.is_device_pointer", ir::kDeviceSpace)
      .StartsWith("am.is_threadgroup_pointer", ir::kThreadgroupSpace)
      .Default(std::nullopt);
}

PointerSpaces::PointerSpaces(llvm::Module& module) {
  nodes_.push_back({.leader = kOpen, .target = kOpen, .spaces = only(ir::kDeviceSpace)});
  const auto visit_all = [&](void (PointerSpaces::*visitor)(const llvm::Instruction&)) {
    for (const llvm::Function& function : module) {
      for (const llvm::Instruction& instruction : llvm::instructions(function)) {
        (this->*visitor)(instruction);
      }
    }
    propagate();
  };
  visit_all(&PointerSpaces::visit);
  is_all_thread_ &= llvm::all_of(values_, [&](const auto& entry) {
    return (nodes_[entry.second].spaces & ~only(ir::kThreadSpace)) == 0;
  });
  // Thread pointers alone may take any disguise.
  if (!is_all_thread_) {
    visit_all(&PointerSpaces::visit_disguise);
  } else {
    nodes_[leader(kOpen)].spaces = only(ir::kThreadSpace);
  }
}

PointerSpaces::Id PointerSpaces::leader(Id id) const {
  while (nodes_[id].leader != id) {
    id = nodes_[id].leader = nodes_[nodes_[id].leader].leader;
  }
  return id;
}

PointerSpaces::Id PointerSpaces::new_node() {
  nodes_.push_back({.leader = static_cast<Id>(nodes_.size())});
  return nodes_.back().leader;
}

PointerSpaces::Id PointerSpaces::node_of(const llvm::Value* value) {
  // All uses of null are one value, which must not join what they are passed to.
  if (isa<llvm::ConstantData>(value)) {
    return new_node();
  }
  const auto [entry, is_new] = values_.try_emplace(value);
  if (is_new) {
    entry->second = new_node();
    nodes_.back().spaces = isa<llvm::GlobalVariable>(value) ? only(ir::kThreadSpace) : 0;
  }
  return entry->second;
}

PointerSpaces::Id PointerSpaces::target_of(Id id) {
  id = leader(id);
  const std::optional<Id> known = nodes_[id].target;
  const Id target = known ? *known : new_node();
  nodes_[id].target = target;
  return target;
}

PointerSpaces::Id PointerSpaces::cell_at(const llvm::Value* address) {
  return is_generic(address->getType()) ? target_of(node_of(address)) : kOpen;
}

std::optional<PointerSpaces::Id> PointerSpaces::known_cell_at(const llvm::Value* address) const {
  if (!is_generic(address->getType())) {
    return kOpen;
  }
  const auto entry = values_.find(address);
  return entry != values_.end() ? nodes_[entry->second].target : std::nullopt;
}

void PointerSpaces::unify(Id a, Id b) {
  while (leader(a) != leader(b)) {
    Node& kept = nodes_[leader(a)];
    Node& gone = nodes_[leader(b)];
    gone.leader = kept.leader;
    kept.spaces |= gone.spaces;
    kept.is_read |= gone.is_read;
    if (!kept.target || !gone.target) {
      kept.target = kept.target ? kept.target : gone.target;
      return;
    }
    a = *kept.target;
    b = *gone.target;
  }
}

void PointerSpaces::flow(Id from, Id to) {
  flows_.emplace_back(from, to);
  const Id target = target_of(from);
  unify(target, target_of(to));
}

void PointerSpaces::visit(const llvm::Instruction& instruction) {
  is_all_thread_ &= !isa<llvm::AddrSpaceCastInst>(instruction);
  if (const auto* call = dyn_cast<llvm::CallBase>(&instruction)) {
    visit_call(*call);
  } else if (const auto* store = dyn_cast<llvm::StoreInst>(&instruction)) {
    if (is_generic(store->getValueOperand()->getType())) {
      const Id cell = cell_at(store->getPointerOperand());
      flow(node_of(store->getValueOperand()), cell);
    }
  } else if (isa<llvm::ReturnInst>(instruction) &&
             is_generic(instruction.getFunction()->getReturnType())) {
    const Id result = node_of(instruction.getFunction());
    flow(node_of(instruction.getOperand(0)), result);
  }
  if (!is_generic(instruction.getType()) || isa<llvm::CallBase>(instruction)) {
    return;
  }
  const Id node = node_of(&instruction);
  if (isa<llvm::AllocaInst>(instruction)) {
    nodes_[node].spaces = only(ir::kThreadSpace);
  } else if (const auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
    const Id cell = cell_at(load->getPointerOperand());
    nodes_[leader(cell)].is_read = true;
    flow(cell, node);
  } else if (isa<llvm::IntToPtrInst>(instruction)) {
    flow(kOpen, node);
  } else {
    for (const llvm::Value* operand : instruction.operands()) {
      if (is_generic(operand->getType())) {
        flow(node_of(operand), node);
      } else if (operand->getType()->isPointerTy()) {
        nodes_[node].spaces = only(operand->getType()->getPointerAddressSpace());
        unify(kOpen, target_of(node));
      }
    }
  }
}

void PointerSpaces::visit_call(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  if (const auto* copy = dyn_cast<llvm::MemTransferInst>(&call)) {
    if (may_copy_pointers(*copy)) {
      const Id source = cell_at(copy->getRawSource());
      unify(source, cell_at(copy->getRawDest()));
    }
    return;
  }
  for (const auto& [argument, parameter] : llvm::zip(call.args(), callee->args())) {
    if (is_generic(parameter.getType()) && !callee->isDeclaration()) {
      const Id passed = node_of(argument);
      flow(passed, node_of(&parameter));
    }
  }
  if (is_generic(call.getType())) {
    const Id result = node_of(callee);
    nodes_[result].spaces |= callee->isDeclaration() ? only(ir::kThreadSpace) : 0;
    flow(result, node_of(&call));
  }
}

void PointerSpaces::visit_disguise(const llvm::Instruction& instruction) {
  if (isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
    if (may_disguise_pointers(instruction)) {
      unify(kOpen, cell_at(llvm::getLoadStorePointerOperand(&instruction)));
    }
  } else if (isa<llvm::ExtractValueInst>(instruction) && is_generic(instruction.getType())) {
    flow(kOpen, node_of(&instruction));
  } else if (isa<llvm::PtrToIntInst, llvm::InsertValueInst>(instruction)) {
    const llvm::Value* operand = instruction.getOperand(instruction.getNumOperands() - 1);
    if (is_generic(operand->getType())) {
      flow(node_of(operand), kOpen);
    }
  }
}

void PointerSpaces::propagate() {
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& [from, to] : flows_) {
      const Spaces arriving = nodes_[leader(from)].spaces;
      Spaces& spaces = nodes_[leader(to)].spaces;
      changed |= (arriving & ~spaces) != 0;
      spaces |= arriving;
    }
  }
}

Spaces PointerSpaces::of(const llvm::Value* pointer) const {
  const auto entry = values_.find(pointer);
  return entry != values_.end() ? nodes_[entry->second].spaces : 0;
}

Spaces PointerSpaces::held_at(const llvm::Value* address) const {
  const std::optional<Id> cell = known_cell_at(address);
  return cell ? nodes_[leader(*cell)].spaces : 0;
}

bool PointerSpaces::leads_to_mixed(const llvm::Value* address) const {
  llvm::SmallDenseSet<Id> seen;
  for (std::optional<Id> cell = known_cell_at(address);
       cell && seen.insert(leader(*cell)).second;) {
    const Node& node = nodes_[leader(*cell)];
    if (node.is_read && is_mixed(node.spaces)) {
      return true;
    }
    cell = node.target;
  }
  return false;
}

}  // namespace anymetal::frontend
