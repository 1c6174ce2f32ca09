#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "anymetal/finding.h"
#include "anymetal/handle.h"
#include "backend/commands.h"
#include "runtime/submission/history.h"

/// \file
/// Finds missing order between the host and a queue, and between two queues, on `sanitize`; its
/// back end finds what is missing within one submission. Work counts as in flight until the host
/// has learnt of its end, so a forgotten wait is found however fast the kernel was.

namespace anymetal::runtime {

struct Recording;
struct Step;

/// For each queue of a `sanitize` device, how many of its steps are known to have ended.
using Clock = std::map<std::uint64_t, std::uint64_t>;

void merge(Clock& into, const Clock& other);

/// An event with the value that a queue waits for.
using Gate = std::pair<std::shared_ptr<EventState>, std::uint64_t>;
using Gates = std::vector<Gate>;

bool is_open(const Gate& gate);

/// What hazards need to know of a queue.
struct Timeline {
  Timeline();

  const std::uint64_t id;
  /// Event values that committed work waits for. Until they come, the host may touch its buffers.
  Gates gates;
};

/// What `watch_flight` knows of a command buffer.
struct Flight {
  std::atomic<bool> is_up = false;  ///< From its commit until its work has ended.
  std::shared_ptr<Epoch> last;      ///< On `sanitize`, its last step of work.
};

namespace hazards {

/// Enters the uses of a command buffer that is being committed into their histories.
void commit(Timeline& timeline, Recording& recording, Flight* flight);

/// Counts the step on its queue's clock, and reports another queue's step that it should follow.
std::optional<Finding> start(const Step& step, Clock& clock);

/// Throws a KernelFault of kind "hazard" if the host may not do this now.
void check_host(History& history, const backend::View& view, Effect effect);

/// Whether the work may be running, as far as the host can know.
bool is_in_flight(const Flight& flight);

void host_saw(const Clock& clock);
Clock host_clock();

}  // namespace hazards
}  // namespace anymetal::runtime
