#include "support/process/parallel.h"

#include <atomic>
#include <future>
#include <vector>

#include "support/pass_times.h"
#include "support/process/processors.h"

namespace anymetal {

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&, callback = PassObserver::current()] {
    const PassObserver observer(callback);
    for (std::size_t index = next++; index < count; index = next++) {
      task(index);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < count && helpers.size() + 1 < usable_processors()) {
    // With both policies, a helper for which no thread can be had runs in `get`.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

}  // namespace anymetal
