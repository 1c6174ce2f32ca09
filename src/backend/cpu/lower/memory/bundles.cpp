#include "backend/cpu/lower/memory/bundles.h"

#include <llvm/IR/Instructions.h>

#include "backend/cpu/launch.h"
#include "backend/cpu/lower/memory/addresses.h"
#include "ir/intrinsics.h"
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
bool is_dense(const ir::Shape& pointer, unsigned size) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (pointer.leader[lane] != lane && std::abs(pointer.distance(lane)) == size) {
      return true;
    }
  }
  return false;
}

/// Whether accesses of `size` bytes, `gap` apart in each lane, can touch a byte in common.
bool may_overlap(const ir::Shape& pointer, std::int64_t gap, std::int64_t size) {
  if (!pointer.has_one_class()) {
    return true;
  }
  const auto is_near = [&](std::uint64_t a, std::uint64_t b) {
    return a - b + gap + size - 1 < static_cast<std::uint64_t>(2 * size - 1);
  };
  return any_of(pointer.offset, [&](std::int64_t a) {
    return any_of(pointer.offset, [&](std::int64_t b) { return is_near(a, b); });
  });
}

/// A bundle that later accesses may still join.
struct OpenBundle {
  std::size_t index;
  ir::LinearAddress address;
  const ir::Shape* shape;
  SmallVector<std::int64_t>
      passed;              ///< ir::Offsets of stores that a joining load would move above.
  bool is_fenced = false;  ///< Lanes have synchronised since its first member.
};

class Bundler {
 public:
  explicit Bundler(const ir::Shapes& analysis) : analysis_(analysis) {}

  void visit(Instruction& instruction) {
    std::optional<ir::LinearAddress> address;
    std::optional<std::size_t> home;
    Value* pointer = getLoadStorePointerOperand(&instruction);
    if (plain_size(instruction) != 0 && !analysis_.shape(pointer).is_uniform()) {
      address = address_of(instruction, analysis_);
      home = place(instruction, *address, analysis_.shape(pointer));
    }
    const std::optional<ir::Intrinsic> intrinsic = ir::intrinsic_of(&instruction);
    for (OpenBundle& open : open_) {
      open.is_fenced |=
          intrinsic == ir::Intrinsic::LockStep || intrinsic == ir::Intrinsic::SimdBarrier;
    }
    erase_if(open_, [&](OpenBundle& open) {
      return open.index != home &&
             conflicts(*bundles_[open.index].members.front().access, instruction) &&
             !(address && lets_pass(open, instruction, *address));
    });
    if (open_.size() > kMaxOpen) {
      open_.erase(open_.begin());
    }
  }

  std::vector<Bundle> take() { return std::move(bundles_); }

 private:
  std::size_t place(Instruction& access, const ir::LinearAddress& address, const ir::Shape& shape) {
    const auto found =
        find_if(open_, [&](const OpenBundle& open) { return accepts(open, access, address); });
    const std::size_t home = found != open_.end() ? found->index : bundles_.size();
    if (found != open_.end()) {
      rely_on(*found, address);
    } else {
      bundles_.push_back({.size = plain_size(access)});
      const bool has_short_runs = isa<LoadInst>(access) && shape.classes() >= kLanes / 2;
      if ((has_short_runs || !is_dense(shape, plain_size(access))) &&
          lanes_sharing(access, shape) == 0) {
        open_.push_back({home, address, &shape});
      }
    }
    bundles_[home].members.push_back({&access, address.offset});
    return home;
  }

  void rely_on(const OpenBundle& open, const ir::LinearAddress& address) {
    unsigned& exact = bundles_[open.index].exact;
    exact = std::min({exact, open.address.exact, address.exact, open.shape->exact});
  }

  bool overlaps_members(const OpenBundle& open, std::int64_t offset) const {
    const Bundle& bundle = bundles_[open.index];
    return any_of(bundle.members, [&](const Bundle::Member& member) {
      return may_overlap(*open.shape, offset - member.offset, bundle.size);
    });
  }

  bool accepts(const OpenBundle& open, const Instruction& access,
               const ir::LinearAddress& address) const {
    const Bundle& bundle = bundles_[open.index];
    const std::int64_t offset = address.offset;
    const auto is_near = [&](const Bundle::Member& member) {
      const std::int64_t gap = offset - member.offset;
      return gap > -kMaxSpan && gap < kMaxSpan && gap % bundle.size == 0;
    };
    if (bundle.anchor()->getOpcode() != access.getOpcode() || bundle.size != plain_size(access) ||
        !open.address.is_parallel_to(address) || !all_of(bundle.members, is_near)) {
      return false;
    }
    // The stores of different lanes in a bundle land in any order.
    if (isa<StoreInst>(access)) {
      return !open.is_fenced || !overlaps_members(open, offset);
    }
    return none_of(open.passed, [&](std::int64_t store) {
      return may_overlap(*open.shape, offset - store, bundle.size);
    });
  }

  /// In `for (i...) x[4 * t + i] += 1` each load and store touches only what no other pair does.
  bool lets_pass(OpenBundle& open, const Instruction& access, const ir::LinearAddress& address) {
    const Bundle& bundle = bundles_[open.index];
    if (!open.address.is_parallel_to(address) || bundle.size != plain_size(access) ||
        !open.shape->has_one_class()) {
      return false;
    }
    rely_on(open, address);
    open.passed.push_back(address.offset);
    return isa<LoadInst>(bundle.anchor()) || !overlaps_members(open, address.offset);
  }

  const ir::Shapes& analysis_;
  std::vector<Bundle> bundles_;
  std::vector<OpenBundle> open_;
};

}  // namespace

unsigned lanes_sharing(const Instruction& access, const ir::Shape& pointer) {
  // Neighbouring words are better had by one load and a shuffle.
  if (!isa<LoadInst>(access) || plain_size(access) != 4 || pointer.has_one_class()) {
    return 0;
  }
  for (const unsigned run : {kLanes / 2, kLanes / 4}) {
    const auto shares = [&](unsigned lane) {
      return pointer.same[lane] == pointer.same[lane - lane % run];
    };
    if (all_of(seq(kLanes), shares)) {
      return run;
    }
  }
  return 0;
}

std::vector<Bundle> find_bundles(BasicBlock& block, const ir::Shapes& analysis) {
  Bundler bundler(analysis);
  for (Instruction& instruction : block) {
    if (instruction.mayReadOrWriteMemory() || instruction.mayHaveSideEffects()) {
      bundler.visit(instruction);
    }
  }
  std::vector<Bundle> bundles = bundler.take();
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
