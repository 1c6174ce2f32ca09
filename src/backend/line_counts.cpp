#include "backend/line_counts.h"

#include <list>

#include "support/process/mutex.h"

namespace anymetal::backend::line_counts {
namespace {

struct Listeners {
  Mutex mutex;
  std::list<Listener> all;
};

Listeners& listeners() {
  static auto* const instance = new Listeners;  // Kernels may run while the process exits.
  return *instance;
}

}  // namespace

std::shared_ptr<void> listen(Listener listener) {
  Listeners& state = listeners();
  std::unique_lock lock(state.mutex);
  const auto entry = state.all.insert(state.all.end(), std::move(listener));
  lock.unlock();
  return {&*entry, [&state, entry](void* /*listener*/) {
            const std::scoped_lock again(state.mutex);
            state.all.erase(entry);
          }};
}

bool is_wanted() {
  const std::scoped_lock lock(listeners().mutex);
  return !listeners().all.empty();
}

void publish(std::span<const LineCost> lines) {
  const std::scoped_lock lock(listeners().mutex);
  for (const Listener& listener : listeners().all) {
    listener(lines);
  }
}

}  // namespace anymetal::backend::line_counts
