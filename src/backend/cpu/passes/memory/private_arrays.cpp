#include "backend/cpu/passes/memory/private_arrays.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include "backend/cpu/launch.h"
#include "ir/analysis/shapes.h"
#include "ir/calls.h"
#include "ir/intrinsics.h"
#include "support/fail.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;
using llvm::Type;

/// Variables whose addresses meet in phis, selects or comparisons, and so must be laid out alike.
struct Family {
  SetVector<Value*> pointers;
  SetVector<Instruction*> accesses;
  bool escapes = false;
  bool is_lent = false;     ///< To a called function.
  bool holds_sums = false;  ///< Of a packed product, which takes them as floats in [index][lane].
  unsigned unit = 8;        ///< The bytes that divide every access and its address.
};

void add_access(Family& family, Instruction& access) {
  const std::uint64_t bits = access.getDataLayout().getTypeSizeInBits(getLoadStoreType(&access));
  family.escapes |= bits < 8 || !isPowerOf2_64(bits);
  family.unit =
      std::min<std::uint64_t>({family.unit, bits / 8, getLoadStoreAlignment(&access).value()});
  family.accesses.insert(&access);
}

Family family_of(AllocaInst& variable) {
  Family family;
  family.pointers.insert(&variable);
  const auto add_source = [&](Value* operand) {
    if (operand->getType()->isPointerTy() && !isa<UndefValue, ConstantPointerNull>(operand)) {
      family.pointers.insert(operand);
    }
  };
  const auto add_sources = [&](User& user) { for_each(user.operand_values(), add_source); };
  for (std::size_t next = 0; next < family.pointers.size(); ++next) {
    Value* pointer = family.pointers[next];
    if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst>(pointer)) {
      add_sources(*cast<User>(pointer));
    } else if (auto* argument = dyn_cast<llvm::Argument>(pointer)) {
      for (CallInst* call : ir::calls_of(*argument->getParent())) {
        add_source(call->getArgOperand(argument->getArgNo()));
      }
    } else if (!isa<AllocaInst>(pointer)) {
      family.escapes = true;
      continue;
    }
    for (Use& use : pointer->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (isa<GetElementPtrInst, PHINode, SelectInst, FreezeInst>(user)) {
        family.pointers.insert(user);
      } else if (isa<ICmpInst>(user)) {
        add_sources(*user);
      } else if (isa<LoadInst>(user) || (isa<StoreInst>(user) && use.getOperandNo() == 1)) {
        add_access(family, *user);
      } else if (Function* callee = ir::callee_of(user)) {
        family.is_lent = true;
        family.pointers.insert(callee->getArg(use.getOperandNo()));
      } else if (ir::intrinsic_of(user) == ir::Intrinsic::OfferProduct) {
        family.holds_sums = true;
        family.unit = std::min<unsigned>(family.unit, sizeof(float));
      } else {
        family.escapes = true;
      }
    }
  }
  ensure(!family.holds_sums || (!family.escapes && family.unit == sizeof(float)),
         "the sums of a matmul2d are not an array of floats");
  return family;
}

/// Cuts an access into units, which now lie a whole row of lanes apart.
void split_access(Instruction& access, unsigned unit) {
  Type* type = getLoadStoreType(&access);
  const unsigned size = access.getDataLayout().getTypeStoreSize(type);
  if (size == unit) {
    setLoadStoreAlignment(&access, Align(unit));
    return;
  }
  IRBuilder<> builder(&access);
  Type* whole = builder.getIntNTy(8 * size);
  Type* piece = builder.getIntNTy(8 * unit);
  auto* store = dyn_cast<StoreInst>(&access);
  Value* bits = store != nullptr ? builder.CreateBitOrPointerCast(store->getValueOperand(), whole)
                                 : Constant::getNullValue(whole);
  for (std::uint64_t offset = 0; offset < size; offset += unit) {
    Value* address = builder.CreatePtrAdd(getLoadStorePointerOperand(&access),
                                          builder.getInt64(offset * kLanes));
    if (store != nullptr) {
      builder.CreateStore(builder.CreateTrunc(builder.CreateLShr(bits, 8 * offset), piece),
                          address);
    } else {
      Value* loaded = builder.CreateZExt(builder.CreateLoad(piece, address), whole);
      bits = builder.CreateOr(builder.CreateShl(loaded, 8 * offset), bits);
    }
  }
  if (store == nullptr) {
    access.replaceAllUsesWith(builder.CreateBitOrPointerCast(bits, type));
  }
  access.eraseFromParent();
}

void scale_offset(GetElementPtrInst& address) {
  IRBuilder<> builder(&address);
  Value* offset = emitGEPOffset(&builder, address.getDataLayout(), &address, true);
  address.replaceAllUsesWith(builder.CreatePtrAdd(address.getPointerOperand(),
                                                  builder.CreateShl(offset, Log2_32(kLanes))));
  address.eraseFromParent();
}

void replicate(AllocaInst& variable, std::optional<unsigned> unit) {
  BasicBlock& entry = variable.getFunction()->getEntryBlock();
  IRBuilder<> builder(&entry, entry.getFirstInsertionPt());
  const std::uint64_t size = alignTo(*variable.getAllocationSize(variable.getDataLayout()),
                                     std::max(variable.getAlign(), Align(unit.value_or(1))));
  Value* rows = builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), size * kLanes));
  CallInst* index = ir::call(builder, ir::Intrinsic::SimdLane, builder.getInt32Ty());
  index->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, kLanes)));
  Value* lane = builder.CreateZExt(index, builder.getInt64Ty());
  variable.replaceAllUsesWith(
      builder.CreatePtrAdd(rows, builder.CreateMul(lane, builder.getInt64(unit ? *unit : size))));
  variable.eraseFromParent();
}

std::vector<Family> families_of(ArrayRef<WeakVH> variables) {
  std::vector<Family> families;
  SmallPtrSet<Value*, 16> seen;
  for (Value* variable : variables) {
    if (variable != nullptr && !seen.contains(variable)) {
      families.push_back(family_of(*cast<AllocaInst>(variable)));
      seen.insert_range(families.back().pointers);
    }
  }
  return families;
}

bool can_be_shared(const Family& family, ir::Compilation& compilation) {
  if (family.escapes || family.is_lent || family.holds_sums) {
    return false;
  }
  const ir::Shapes& analysis =
      compilation.shapes(*cast<Instruction>(family.pointers.front())->getFunction());
  const auto is_uniform = [&](const Value* value) { return analysis.is_uniform(value); };
  return all_of(family.accesses, [&](const Instruction* access) {
    return isa<LoadInst>(access) || (all_of(access->operands(), is_uniform) &&
                                     analysis.schedule().is_complete(access->getParent()));
  });
}

void widen(ArrayRef<Family> families) {
  // Splitting a load can replace a pointer that another family lists, so accesses come last.
  for (const Family& family : families) {
    for (Value* pointer : family.pointers) {
      if (auto* variable = dyn_cast<AllocaInst>(pointer)) {
        replicate(*variable, family.escapes ? std::nullopt : std::optional(family.unit));
      } else if (auto* address = dyn_cast<GetElementPtrInst>(pointer); address && !family.escapes) {
        scale_offset(*address);
      }
    }
  }
  for (const Family& family : families) {
    for (Instruction* access :
         family.escapes ? ArrayRef<Instruction*>() : family.accesses.getArrayRef()) {
      split_access(*access, family.unit);
    }
  }
}

}  // namespace

bool widen_private_arrays(ir::Compilation& compilation) {
  std::vector<WeakVH> variables;
  for (Function* function : compilation.functions()) {
    for (Instruction& instruction : instructions(*function)) {
      if (isa<AllocaInst>(instruction)) {
        variables.emplace_back(&instruction);
      }
    }
  }
  // What is read from a widened variable varies, and may in turn be stored in a shared one.
  for (bool changed = false;; changed = true) {
    std::vector<Family> families = families_of(variables);
    erase_if(families, [&](const Family& family) { return can_be_shared(family, compilation); });
    if (families.empty()) {
      return changed;
    }
    widen(families);
    compilation.invalidate();
  }
}

}  // namespace anymetal::backend::cpu
