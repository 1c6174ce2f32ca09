#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/finding.h"
#include "anymetal/notifications.h"
#include "anymetal/signature.h"
#include "backend/backend.h"
#include "runtime/submission/hazards.h"

namespace anymetal::runtime {

namespace rules {
struct Pass;
struct Passes;
}  // namespace rules

/// Memory that never moves and is handed out again after `reset`.
class Arena {
 public:
  /// Aligned as `backend::InlineBytes` promises.
  std::span<std::byte> allocate(std::size_t length);
  void reset();

 private:
  struct alignas(32) Cell {
    std::byte bytes[32];
  };
  std::vector<std::vector<Cell>> chunks_;
  std::size_t chunk_ = 0;
  std::size_t used_ = 0;
};

/// Keeps a buffer alive, and says what is done to it.
struct Use {
  std::shared_ptr<Allocation> allocation;
  backend::View view;
  Effect effect = Effect::Read;
  const KernelState* kernel = nullptr;
  const Parameter* parameter = nullptr;
  std::shared_ptr<const Watcher> watcher;
};

/// The unit in which a queue works through a command buffer.
struct Step {
  enum class Kind { Run, Replay, Wait, Signal };

  Kind kind = Kind::Run;
  std::size_t first_command = 0;
  std::size_t end_command = 0;
  std::size_t first_use = 0;
  std::size_t end_use = 0;
  std::shared_ptr<PlanState> plan;
  std::shared_ptr<EventState> event;
  std::uint64_t value = 0;
  bool is_fence = false;         ///< Whether the event stands for the update of a fence.
  std::shared_ptr<Epoch> epoch;  ///< On `sanitize` only.
  /// For a replay that depends on results: gives its plan once all work before it has ended.
  std::function<std::shared_ptr<PlanState>()> make_plan;
  std::shared_ptr<rules::Pass> pass;  ///< On `sanitize` only; see `begin_pass`.
};

/// A fence, with the index of the step that waits for it or that signals its update.
struct FenceUse {
  std::shared_ptr<FenceState> fence;
  std::size_t step = 0;
};

/// Encoded commands with all that they refer to. Queues recycle it, so encoding rarely allocates.
struct Recording {
  std::vector<backend::Command> commands;
  std::vector<std::shared_ptr<KernelState>> kernels;  ///< One for each command; null for a blit.
  std::vector<Use> uses;
  std::vector<Step> steps;
  std::vector<std::shared_ptr<FenceState>> updated_fences;  ///< Since the last barrier.
  std::vector<FenceUse> fence_waits;
  std::vector<FenceUse> fence_updates;
  Arena arena;
  std::vector<std::shared_ptr<const backend::GraphicsWork>> graphics;  ///< Of its commands.
  std::vector<Buffer> scratch;               ///< What its render passes work in.
  Buffer log;                                ///< Empty unless a kernel logs or asserts.
  std::function<void(LogMessage)> take_log;  ///< Empty if messages are to be printed.
  std::vector<Finding> warnings;             ///< About its bindings; on `sanitize` only.
  std::shared_ptr<rules::Passes> passes;     ///< Null unless it has some.
  std::size_t dispatches = 0;
  bool needs_barrier = false;

  /// Adds a command, behind a barrier if one is due.
  void add(const backend::Command& command, std::shared_ptr<KernelState> kernel = nullptr);

  /// Keeps the buffer alive and returns its view.
  backend::View use(const Buffer& buffer, Effect effect, const KernelState* kernel = nullptr,
                    const Parameter* parameter = nullptr);

  /// Makes a step of the commands that are in none yet, and one that signals their fences.
  void close_run();

  /// Adds a step after all commands so far.
  void add_step(Step step);

  /// A point to return to if commands that belong together cannot all be encoded. No step may be
  /// added in between.
  struct Mark {
    std::size_t commands = 0;
    std::size_t uses = 0;
    std::size_t dispatches = 0;
  };

  Mark mark() const { return {commands.size(), uses.size(), dispatches}; }
  void roll_back(const Mark& mark);

  /// Its own, and those of the plans that it replays, each once.
  std::vector<Finding> all_warnings() const;

  std::span<const Use> uses_of(const Step& step) const;
  void clear();

 private:
  std::size_t closed_commands_ = 0;
  std::size_t closed_uses_ = 0;
  std::size_t closed_updates_ = 0;
};

struct PlanState {
  std::shared_ptr<DeviceState> device;
  std::unique_ptr<Recording> recording;
  std::unique_ptr<backend::Graph> graph;  ///< Null if the device has no cheaper form.
};

}  // namespace anymetal::runtime
