#include <fmt/format.h>

#include "ir/advice/analyses.h"

namespace anymetal::ir::advice {
namespace {

// False if anything but reads at fixed offsets goes through the pointer.
bool collect_fixed_reads(const llvm::Value& pointer,
                         llvm::SmallVectorImpl<const llvm::LoadInst*>& reads) {
  return llvm::all_of(pointer.users(), [&](const llvm::User* user) {
    if (const auto* read = llvm::dyn_cast<llvm::LoadInst>(user)) {
      reads.push_back(read);
      return read->isSimple();
    }
    const auto* field = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
    return field != nullptr && field->hasAllConstantIndices() && collect_fixed_reads(*field, reads);
  });
}

// Compared with a thread's position: a size, not an array that happens to have one element.
bool is_bound(const Subject& subject, const llvm::LoadInst& read) {
  return llvm::any_of(read.users(), [&](const llvm::User* user) {
    return llvm::isa<llvm::ICmpInst>(user) &&
           llvm::any_of(user->operands(), [&](const llvm::Value* operand) {
             return subject.strides.of(operand).step != 0;
           });
  });
}

}  // namespace

void find_constant_candidates(const Subject& subject, Notes& notes) {
  for (const auto& [argument, parameter] :
       llvm::zip(subject.entry.args(), subject.signature.parameters)) {
    llvm::SmallVector<const llvm::LoadInst*> reads;
    if (parameter.space != AddressSpace::Device || !collect_fixed_reads(argument, reads)) {
      continue;
    }
    // A struct of one field is a number in a wrapper.
    const bool holds_settings = parameter.is_reference || parameter.type.fields.size() > 1;
    if (llvm::any_of(reads, [&](const llvm::LoadInst* read) {
          return holds_settings || is_bound(subject, *read);
        })) {
      notes.add("prefer-constant", parameter.location,
                fmt::format("reads the same bytes of '{0}' in every thread and writes none; "
                            "declare it `constant {1}& {0}`, which a GPU can load ahead of the "
                            "kernel",
                            parameter.name, parameter.type.name));
    }
  }
}

}  // namespace anymetal::ir::advice
