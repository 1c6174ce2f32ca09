#include "backend/host/partition.h"

#include <fmt/format.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <numeric>

#include "ir/calls.h"
#include "ir/module.h"
#include "support/pass_times.h"
#include "support/process/parallel.h"

namespace anymetal::backend::host {
namespace {

/// With fewer instructions, a module of its own costs more than it saves.
constexpr unsigned kLeastPart = 400;

struct Part {
  llvm::SmallPtrSet<const llvm::GlobalValue*, 4> functions;
  unsigned size = 0;
  std::string bitcode;
};

/// Runs of functions, callees first. The cut does not depend on the cores, so nor does the code.
std::vector<Part> cut(llvm::Function& entry) {
  std::vector<Part> parts(1);
  for (const llvm::Function* function : ir::callees_first(entry)) {
    if (parts.back().size >= kLeastPart) {
      parts.emplace_back();
    }
    parts.back().functions.insert(function);
    parts.back().size += function->getInstructionCount();
  }
  return parts;
}

}  // namespace

std::vector<std::string> generate_in_parts(llvm::Function& entry, std::string_view name,
                                           Generate generate) {
  llvm::Module& module = *entry.getParent();
  std::vector<Part> parts = cut(entry);
  if (parts.size() == 1) {
    return {generate(module, name)};
  }
  time_pass("partition", [&] {
    for (const auto [index, function] : llvm::enumerate(ir::callees_first(entry))) {
      if (function != &entry) {
        function->setName(fmt::format("{}.{}", entry.getName().str(), index));
        function->setLinkage(llvm::GlobalValue::ExternalLinkage);
      }
    }
    // A context serves one thread, so the parts travel as bitcode. Each has all the constants.
    for (Part& part : parts) {
      llvm::ValueToValueMapTy map;
      part.bitcode =
          ir::to_bitcode(*llvm::CloneModule(module, map, [&](const llvm::GlobalValue* value) {
            return !llvm::isa<llvm::Function>(value) || part.functions.contains(value);
          }));
    }
  });
  std::vector<std::size_t> largest_first(parts.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater(), [&](std::size_t i) { return parts[i].size; });
  std::vector<std::string> objects(parts.size());
  in_parallel(parts.size(), [&](std::size_t turn) {
    const std::size_t index = largest_first[turn];
    objects[index] =
        generate(*ir::load(parts[index].bitcode, name).module, fmt::format("{}.{}", name, index));
  });
  return objects;
}

}  // namespace anymetal::backend::host
