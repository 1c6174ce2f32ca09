// Unretained references and purgeable resources.
#include "needs.h"

#include <mutex>
#include <unordered_map>

namespace anymetal::metal_cpp {

/// What is known of the objects that some command buffer has needed, or that were made purgeable.
struct Ledger {
  struct Entry {
    std::vector<std::shared_ptr<Needs>> needs;
    MTL::PurgeableState state = MTL::PurgeableStateNonVolatile;
  };

  static Ledger& instance() {
    static auto* const ledger = [] {
      on_last_release = [](const NS::Object* object) { instance().forget(object); };
      return new Ledger;  // Objects may outlive static ones.
    }();
    return *ledger;
  }

  static bool is_in_flight(const std::shared_ptr<Needs>& needs) {
    return !needs->is_abandoned_ && needs->is_in_flight_ && needs->is_in_flight_();
  }

  static bool is_over(const std::shared_ptr<Needs>& needs) {
    return needs->is_abandoned_ || (needs->is_in_flight_ && !needs->is_in_flight_());
  }

  void forget(const NS::Object* object);

  std::mutex mutex;
  std::unordered_map<const NS::Object*, Entry> entries;
};

namespace {

constexpr std::string_view kLifetime = "lifetime";
constexpr std::string_view kKeepIt =
    "keep it until the command buffer has completed, or let the command buffer retain it";

}  // namespace

void Ledger::forget(const NS::Object* object) {
  const auto* made = dynamic_cast<const MTL::detail::Labelled*>(object);
  if (made == nullptr) {
    return;
  }
  bool is_needed = false;
  {
    const std::scoped_lock lock(mutex);
    const auto node = entries.extract(object);
    if (!node) {
      return;
    }
    for (const std::shared_ptr<Needs>& needs : node.mapped().needs) {
      if (!needs->retains_) {
        is_needed |= is_in_flight(needs);
        // That is a mistake only if the command buffer is ever committed.
        if (!needs->is_in_flight_ && needs->lost_.empty()) {
          needs->lost_ = name_of(made);
        }
      }
    }
  }
  if (is_needed) {
    report_misuse(impl(made->device()).held,
                  fmt::format("{} is deallocated while a command buffer with unretained references "
                              "may still use it; {}",
                              name_of(made), kKeepIt),
                  kLifetime);
  }
}

void Needs::add(const NS::Object* object) {
  if (is_nil(object)) {
    return;
  }
  Ledger& ledger = Ledger::instance();
  const std::scoped_lock lock(ledger.mutex);
  std::vector<std::shared_ptr<Needs>>& needs = ledger.entries[object].needs;
  if (std::ranges::count(needs, this, &std::shared_ptr<Needs>::get) == 0) {
    std::erase_if(needs, Ledger::is_over);
    needs.push_back(shared_from_this());
    objects_.push_back(object);
  }
}

std::vector<std::string> Needs::commit(const CommandBuffer& commands) {
  std::function<bool()> is_in_flight = watch_flight(commands);
  std::vector<std::string> mistakes;
  Ledger& ledger = Ledger::instance();
  const std::scoped_lock lock(ledger.mutex);
  is_in_flight_ = std::move(is_in_flight);
  if (!lost_.empty()) {
    mistakes.push_back(fmt::format(
        "{} was deallocated before the commit of a command buffer with unretained references that "
        "uses it; {}",
        lost_, kKeepIt));
  }
  for (const NS::Object* object : std::exchange(objects_, {})) {
    // Another object may have the address of one that is gone.
    if (const auto entry = ledger.entries.find(object);
        entry != ledger.entries.end() && entry->second.state != MTL::PurgeableStateNonVolatile &&
        std::ranges::count(entry->second.needs, this, &std::shared_ptr<Needs>::get) != 0) {
      mistakes.push_back(fmt::format(
          "{} is volatile or empty at the commit of a command buffer that uses it; make it "
          "non-volatile first",
          name_of(static_cast<const MTL::detail::Labelled*>(object))));
    }
  }
  return mistakes;
}

void Needs::abandon() {
  const std::scoped_lock lock(Ledger::instance().mutex);
  is_abandoned_ = true;
}

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

PurgeableState Allocation::setPurgeableState(PurgeableState state) {
  if (is_nil(this)) {
    return {};  // NOLINT(bugprone-invalid-enum-default-initialization): nil gives zero.
  }
  Ledger& ledger = Ledger::instance();
  std::unique_lock lock(ledger.mutex);
  Ledger::Entry& entry = ledger.entries[this];
  const PurgeableState before = entry.state;
  if (state == PurgeableStateKeepCurrent) {
    return before;
  }
  // What was emptied stays so until the program takes it back.
  const bool is_kept = state == PurgeableStateNonVolatile;
  entry.state = before == PurgeableStateEmpty && !is_kept ? before : state;
  if (!is_kept && std::ranges::any_of(entry.needs, Ledger::is_in_flight)) {
    lock.unlock();
    report_misuse(impl(device()).held,
                  fmt::format("{} is made volatile or empty while a command buffer may still use "
                              "it; wait for that first",
                              name_of(this)),
                  kLifetime);
  }
  return before;
}

}  // namespace MTL
