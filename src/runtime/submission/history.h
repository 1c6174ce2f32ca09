#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "backend/commands.h"

namespace anymetal::runtime {

enum class Effect { Read, Write, Synchronize };

/// One step of a committed command buffer, as hazards see it.
struct Epoch;

/// The uses of a block of memory that the host may not have seen the end of. A look-up costs
/// little more than what it finds, however many views of the block are in use.
class History {
 public:
  struct Entry {
    std::shared_ptr<Epoch> epoch;
    Effect effect = Effect::Read;
    std::string user;
    std::weak_ptr<const void> owner;  ///< The buffer that was used.
  };

  /// Whether an entry no longer matters, and may be dropped.
  using IsOver = std::function<bool(const Entry&)>;

  static constexpr std::uint64_t kHost = UINT64_MAX;

  /// Takes the place of the queue's last use of the same view with the same effect.
  void add(std::uint64_t queue, const backend::View& view, Entry entry, const IsOver& is_over);

  /// Visits the uses, by others than `queue`, that share bytes with this one while either writes.
  void for_each_conflict(std::uint64_t queue, const backend::View& view, Effect effect,
                         const IsOver& is_over, const std::function<void(const Entry&)>& visit);

  /// Who last wrote the device's copy of managed memory, if it was not synchronised since.
  std::string unsynchronized;

 private:
  /// Views whose lengths are within a factor of two: those that reach a byte start shortly before.
  struct Group {
    std::uint64_t queue;
    Effect effect;
    std::size_t longest;

    auto operator<=>(const Group&) const = default;
  };

  /// By offset and length.
  using Entries = std::map<std::pair<std::size_t, std::size_t>, Entry>;

  void sweep(const IsOver& is_over);

  std::map<Group, Entries> groups_;
  std::size_t adds_before_sweep_ = 0;
};

}  // namespace anymetal::runtime
