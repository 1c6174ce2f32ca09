#pragma once

#include <vector>

#include "backend/sanitize/device/objects.h"
#include "backend/sanitize/device/races.h"
#include "backend/sanitize/device/tally.h"

namespace anymetal::backend::sanitize {

/// Checks and performs the memory accesses of one dispatch. One that is out of bounds is not
/// performed: a read gives zeros.
class Accesses {
 public:
  /// The tally may be null.
  Accesses(const Plan& plan, Objects& objects, Races& races, Reporter& reporter, Tally* tally)
      : plan_(plan), objects_(objects), races_(races), reporter_(reporter), tally_(tally) {}

  void load(const Site& site, Frame& frame);
  void store(const Site& site, Frame& frame);
  void atomic(const Site& site, Frame& frame);
  void declare(Frame& frame);

  /// An Op::Copy or Op::Fill. All lanes read before any writes.
  void copy(const Site& site, Lanes lanes);

  void load_matrix(const Site& site, Lanes lanes);
  void store_matrix(const Site& site, Lanes lanes);

  std::uint64_t refused() const { return refused_; }

 private:
  /// Where an access lands; `data` is null if it must not be performed.
  struct Target {
    const Object* object = nullptr;
    std::byte* data = nullptr;
  };

  struct Request {
    Pointer pointer;
    std::uint64_t size;
    std::uint32_t alignment;
    bool writes;
  };

  Slot argument(const Site& site, Frame& frame, unsigned slot) const {
    return operand(frame.slots()[slot], plan_.pieces_of(site)[slot]);
  }

  /// The value of an operand that goes into an address.
  std::uint64_t address(const Site& site, Frame& frame, unsigned slot);
  /// Where a load or copy reads. If nowhere, `instead` becomes what it gets.
  Target source(const Site& site, Frame& frame, unsigned slot, std::uint64_t size, Slot& instead);
  Target resolve(const Site& site, std::uint32_t thread, Request request);
  void complain(const Site& site, std::uint32_t thread, Request request, Problem problem);
  Slot read(const Site& site, std::uint32_t thread, Target target, unsigned size);
  std::uint32_t origin_at(const Site& site, std::uint32_t thread, Target target,
                          std::uint64_t undefined);
  void write(const Site& site, std::uint32_t thread, Target target, unsigned size, Slot value);
  void note_read(const Site& site, std::uint32_t thread, Target target, std::uint64_t size);
  /// Tells those who follow the accesses that are performed.
  void observe(const Site& site, std::uint32_t thread, const Object& object, Request request);
  void follow_writes(const Site& site, std::uint32_t thread, const Object& object, Request request);
  void rewrite_vector(const Site& site, std::uint32_t thread, Target component);
  void check_written(const Site& site, std::uint32_t thread, Target target);
  Target matrix_element(const Site& site, Frame& frame, unsigned element, bool writes);

  const Plan& plan_;
  Objects& objects_;
  Races& races_;
  Reporter& reporter_;
  Tally* tally_;
  std::vector<Slot> in_transit_;
  std::uint64_t refused_ = 0;
};

}  // namespace anymetal::backend::sanitize
