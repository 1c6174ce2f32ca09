#include "tile/passes/place_barriers.h"

#include <algorithm>
#include <map>
#include <set>

#include "tile/passes/allocate_tiles.h"

namespace anymetal::tile::ir {
namespace {

struct Use {
  const Buffer* buffer;  // Null where some threads return: no barrier can follow that.
  Access::Mode mode;
  bool by_thread;

  friend auto operator<=>(const Use&, const Use&) = default;
};

using Uses = std::set<Use>;

// Each orders what the one before it does.
enum class Fence { None, Threadgroup, Device };

Fence fence_for(const Use& use) {
  return use.buffer == nullptr || use.buffer->space == Space::Device ? Fence::Device
                                                                     : Fence::Threadgroup;
}

bool conflict(const Use& a, const Use& b) {
  if (b.buffer == nullptr) {
    return !a.by_thread || a.buffer->pool_offset;
  }
  if (a.buffer == b.buffer) {
    return (a.mode != b.mode || a.mode == Access::Write) && !(a.by_thread && b.by_thread);
  }
  const auto& x = a.buffer->pool_offset;
  const auto& y = b.buffer->pool_offset;
  return x && y && *x < *y + bytes_of(*b.buffer) && *y < *x + bytes_of(*a.buffer);
}

// A statement as seen from outside.
struct Effect {
  Uses exposed;  // Reached from its start without a barrier.
  Uses pending;  // Not yet behind a barrier at its end.
  Fence fence = Fence::None;

  void then(const Effect& next) {
    std::ranges::copy_if(next.exposed, std::inserter(exposed, exposed.end()),
                         [&](const Use& use) { return fence < fence_for(use); });
    std::erase_if(pending, [&](const Use& use) { return next.fence >= fence_for(use); });
    pending.insert(next.pending.begin(), next.pending.end());
    fence = std::max(fence, next.fence);
  }
};

class Placer {
 public:
  explicit Placer(const Kernel& kernel) {
    std::map<const Buffer*, int> counts;
    for (const Stmt& stmt : kernel.body) {
      for (const Access& access : accesses(stmt)) {
        const Buffer& buffer = *access.element->buffer;
        if (buffer.space == Space::Device && buffer.writable && ++counts[&buffer] > 1) {
          users_fence_ = Fence::Device;
        }
      }
    }
  }

  // `jumped` is what may be pending where a step ends early.
  Effect place(Block& block, bool repeats, const Uses& jumped = {}) {
    std::vector<Effect> effects;
    effects.reserve(block.size());
    for (Stmt& stmt : block) {
      effects.push_back(effect_of(stmt));
    }
    std::vector before(block.size(), Fence::None);
    const auto scan = [&](Uses carried) {
      Effect total{.pending = std::move(carried)};
      for (std::size_t i = 0; i < block.size(); ++i) {
        before[i] = std::max(before[i], needed(total.pending, effects[i].exposed));
        total.then({.fence = before[i]});
        total.then(effects[i]);
      }
      return total;
    };
    Effect total = scan({});
    if (repeats) {
      total.pending.insert(jumped.begin(), jumped.end());
      total = scan(total.pending);
      total.pending.insert(jumped.begin(), jumped.end());
    }

    Block result;
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (before[i] != Fence::None) {
        result.push_back({.kind = Kind::Barrier, .fences_device = before[i] == Fence::Device});
      }
      result.push_back(std::move(block[i]));
    }
    block = std::move(result);
    return total;
  }

 private:
  static Fence needed(const Uses& earlier, const Uses& later) {
    Fence fence = Fence::None;
    for (const Use& a : earlier) {
      if (std::ranges::any_of(later, [&](const Use& b) { return conflict(a, b); })) {
        fence = std::max(fence, fence_for(a));
      }
    }
    return fence;
  }

  static Uses uses_of(const Stmt& outer) {
    Uses uses;
    visit(outer, [&](const Stmt& stmt) {
      const bool is_tile = stmt.is_tile_operation();
      // A tile operation answers for its body, whose own turn then adds nothing stronger.
      for (const auto& [element, mode] : is_tile ? accesses(stmt) : own_accesses(stmt)) {
        if (is_memory(element) && element->buffer->writable &&
            !uses.contains({element->buffer.get(), mode, false})) {
          uses.insert({element->buffer.get(), mode, !is_tile});
        }
      }
    });
    return uses;
  }

  // The builder keeps reads of writable memory out of conditions and loop counts.
  Effect effect_of(Stmt& stmt) {
    if (stmt.kind == Kind::Barrier) {
      stmt.fences_device = users_fence_ == Fence::Device;
      return {.fence = users_fence_};
    }
    if (!stmt.is_collective_control()) {
      const Uses uses = uses_of(stmt);
      Effect effect{uses, uses};
      if (stmt.divergent && contains(stmt, Kind::Return)) {
        effect.exposed.insert({nullptr, Access::Write, true});
      }
      return effect;
    }
    const bool jumps = stmt.kind == Kind::For && is_cut_short(stmt);
    Effect effect = place(stmt.body, stmt.kind == Kind::For, jumps ? uses_of(stmt) : Uses());
    if (stmt.kind == Kind::If) {
      const Effect other = place(stmt.otherwise, false);
      effect.exposed.insert(other.exposed.begin(), other.exposed.end());
      effect.pending.insert(other.pending.begin(), other.pending.end());
      effect.fence = std::min(effect.fence, other.fence);
    } else if (jumps || (stmt.kind == Kind::For && as_integer(stmt.operands[0]).value_or(0) < 1)) {
      effect.fence = Fence::None;
    }
    return effect;
  }

  Fence users_fence_ = Fence::Threadgroup;
};

}  // namespace

void place_barriers(Kernel& kernel) { Placer(kernel).place(kernel.body, false); }

}  // namespace anymetal::tile::ir
