#include "backend/cuda/passes/annotate_accesses.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>

#include "backend/cuda/passes/ahead/early_loader.h"
#include "ir/analysis/access.h"
#include "ir/kernel.h"

namespace anymetal::backend::cuda {

void separate_buffers(llvm::Function& entry, const Signature& signature) {
  std::vector<ir::SharedAccess> accesses;
  llvm::SmallPtrSet<const llvm::Value*, 8> written;
  bool writes_elsewhere = false;
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    for (ir::SharedAccess& access : ir::shared_accesses(instruction)) {
      if (access.pointer->getType()->getPointerAddressSpace() != ir::kDeviceSpace) {
        continue;
      }
      if (access.writes) {
        written.insert_range(access.objects);
        writes_elsewhere = writes_elsewhere || access.objects.empty();
      }
      if (!access.objects.empty() && llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
        accesses.push_back(std::move(access));
      }
    }
  }

  llvm::LLVMContext& context = entry.getContext();
  llvm::MDBuilder metadata(context);
  llvm::MDNode* domain = metadata.createAnonymousAliasScopeDomain();
  llvm::SmallVector<llvm::Metadata*> scopes;
  for (const llvm::Argument& argument : entry.args()) {
    // Read-only buffers may overlap each other, and this kernel casts `const` away.
    if (written.contains(&argument) && !signature.parameters[argument.getArgNo()].is_writable) {
      return;
    }
    scopes.push_back(metadata.createAnonymousAliasScope(domain));
  }

  for (const ir::SharedAccess& access : accesses) {
    llvm::SmallVector<llvm::Metadata*> inside;
    llvm::SmallVector<llvm::Metadata*> outside;
    for (const llvm::Argument& argument : entry.args()) {
      (llvm::is_contained(access.objects, &argument) ? inside : outside)
          .push_back(scopes[argument.getArgNo()]);
    }
    llvm::Instruction& instruction = *access.instruction;
    instruction.setMetadata(llvm::LLVMContext::MD_alias_scope, llvm::MDNode::get(context, inside));
    instruction.setMetadata(llvm::LLVMContext::MD_noalias, llvm::MDNode::get(context, outside));
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
    if (load != nullptr && load->isSimple() && !writes_elsewhere &&
        !load->hasMetadata(kEarlyLoad) &&
        llvm::none_of(access.objects,
                      [&](const llvm::Value* one) { return written.contains(one); })) {
      instruction.setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(context, {}));
    }
  }
}

void scope_atomics(llvm::Function& entry) {
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    if (!instruction.isAtomic()) {
      continue;
    }
    // A sequentially consistent fence is also how a kernel talks to the host.
    if (auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction)) {
      if (fence->getSyncScopeID() == llvm::SyncScope::SingleThread) {
        fence->setSyncScopeID(entry.getContext().getOrInsertSyncScopeID("block"));
      } else if (fence->getOrdering() != llvm::AtomicOrdering::SequentiallyConsistent) {
        fence->setSyncScopeID(entry.getContext().getOrInsertSyncScopeID("device"));
      }
    }
    for (const ir::SharedAccess& access : ir::shared_accesses(instruction)) {
      const bool is_local =
          access.pointer->getType()->getPointerAddressSpace() == ir::kThreadgroupSpace;
      llvm::setAtomicSyncScopeID(
          &instruction, entry.getContext().getOrInsertSyncScopeID(is_local ? "block" : "device"));
    }
  }
}

}  // namespace anymetal::backend::cuda
