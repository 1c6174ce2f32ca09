#include "backend/cpu/bundles.h"

#include <llvm/IR/Instructions.h>

#include "backend/cpu/addresses.h"
#include "ir/kernel.h"

namespace anymetal::backend::cpu {
namespace {

using namespace llvm;

/// The bytes that a bundle may span in each lane.
constexpr std::int64_t kMaxSpan = 64;

/// Bounds the search in blocks with thousands of accesses.
constexpr std::size_t kMaxOpen = 64;

/// The size of a load or store that vector instructions can do; otherwise 0.
unsigned plain_size(const Instruction& access) {
  if (!isa<LoadInst, StoreInst>(access)) {
    return 0;
  }
  // Only one core ever sees a threadgroup's memory.
  const bool is_special = access.isAtomic() || access.isVolatile();
  if (is_special && getLoadStoreAddressSpace(&access) == ir::kDeviceSpace) {
    return 0;
  }
  const std::uint64_t bits = access.getDataLayout().getTypeSizeInBits(getLoadStoreType(&access));
  return bits >= 8 && bits <= 64 && isPowerOf2_64(bits) ? bits / 8 : 0;
}

/// Whether neighbouring lanes leave no room between them for another access.
bool is_dense(const Shape& pointer, unsigned size) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (pointer.leader[lane] != lane && std::abs(pointer.distance(lane)) == size) {
      return true;
    }
  }
  return false;
}

struct OpenBundle {
  std::size_t index;
  Address address;
};

bool accepts(const Bundle& bundle, const Instruction& access, std::int64_t offset) {
  return bundle.members.front().access->getOpcode() == access.getOpcode() &&
         bundle.size == plain_size(access) &&
         all_of(bundle.members, [&](const Bundle::Member& member) {
           const std::int64_t gap = offset - member.offset;
           return gap > -kMaxSpan && gap < kMaxSpan && gap % bundle.size == 0;
         });
}

}  // namespace

std::vector<Bundle> find_bundles(BasicBlock& block, const Analysis& analysis) {
  std::vector<Bundle> bundles;
  std::vector<OpenBundle> open;
  for (Instruction& instruction : block) {
    if (!instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects()) {
      continue;
    }
    const std::size_t none = bundles.size() + 1;
    std::size_t home = none;
    Value* pointer = getLoadStorePointerOperand(&instruction);
    if (const unsigned size = plain_size(instruction);
        size != 0 && !analysis.shape(pointer).is_uniform()) {
      const Address address(pointer, analysis.may_wrap());
      const auto found = find_if(open, [&](const OpenBundle& candidate) {
        return candidate.address.has_terms_of(address) &&
               accepts(bundles[candidate.index], instruction, address.constant());
      });
      home = found != open.end() ? found->index : bundles.size();
      if (found != open.end()) {
        bundles[home].exact =
            std::min({bundles[home].exact, found->address.exact(), address.exact()});
      } else {
        bundles.push_back({.size = size});
        if (!is_dense(analysis.shape(pointer), size)) {
          open.push_back({home, address});
        }
      }
      bundles[home].members.push_back({&instruction, address.constant()});
    }
    erase_if(open, [&](const OpenBundle& other) {
      return other.index != home &&
             conflicts(*bundles[other.index].members.front().access, instruction);
    });
    if (open.size() > kMaxOpen) {
      open.erase(open.begin());
    }
  }
  for (Bundle& bundle : bundles) {
    const bool is_first = bundle.anchor() == bundle.members.front().access;
    const std::int64_t origin = (is_first ? bundle.members.front() : bundle.members.back()).offset;
    for (Bundle::Member& member : bundle.members) {
      member.offset -= origin;
    }
  }
  return bundles;
}

}  // namespace anymetal::backend::cpu
