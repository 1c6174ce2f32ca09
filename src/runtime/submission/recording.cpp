#include "runtime/submission/recording.h"

#include <algorithm>

#include "runtime/access.h"
#include "runtime/memory/allocation.h"
#include "runtime/submission/event.h"

namespace anymetal::runtime {

std::span<std::byte> Arena::allocate(std::size_t length) {
  constexpr std::size_t kCellsInChunk = 512;
  const std::size_t cells = (length + sizeof(Cell) - 1) / sizeof(Cell);
  while (chunk_ < chunks_.size() && used_ + cells > chunks_[chunk_].size()) {
    ++chunk_;
    used_ = 0;
  }
  if (chunk_ == chunks_.size()) {
    chunks_.emplace_back(std::max(cells, kCellsInChunk));
  }
  Cell* const first = chunks_[chunk_].data() + used_;
  used_ += cells;
  return {reinterpret_cast<std::byte*>(first), length};
}

void Arena::reset() {
  chunk_ = 0;
  used_ = 0;
}

void Recording::add(const backend::Command& command, std::shared_ptr<KernelState> kernel) {
  if (needs_barrier) {
    if (commands.size() > closed_commands_) {
      commands.emplace_back(backend::Barrier{});
      kernels.emplace_back();
    }
    updated_fences.clear();
    needs_barrier = false;
  }
  dispatches += kernel != nullptr ? 1 : 0;
  commands.push_back(command);
  kernels.push_back(std::move(kernel));
}

backend::View Recording::use(const Buffer& buffer, Effect effect, const KernelState* kernel,
                             const Parameter* parameter) {
  const backend::View view = view_of(buffer);
  uses.push_back(
      {Access::shared(buffer), view, effect, kernel, parameter, Access::watcher(buffer)});
  return view;
}

void Recording::close_run() {
  if (commands.size() > closed_commands_) {
    steps.push_back({.first_command = std::exchange(closed_commands_, commands.size()),
                     .end_command = commands.size(),
                     .first_use = std::exchange(closed_uses_, uses.size()),
                     .end_use = uses.size()});
  }
  if (closed_updates_ < fence_updates.size()) {
    for (; closed_updates_ < fence_updates.size(); ++closed_updates_) {
      fence_updates[closed_updates_].step = steps.size();
    }
    steps.push_back({.kind = Step::Kind::Signal,
                     .event = std::make_shared<EventState>(),
                     .value = 1,
                     .is_fence = true});
  }
}

void Recording::add_step(Step step) {
  close_run();
  steps.push_back(std::move(step));
}

void Recording::roll_back(const Mark& mark) {
  commands.resize(mark.commands);
  kernels.resize(mark.commands);
  uses.resize(mark.uses);
  dispatches = mark.dispatches;
  // A barrier that was due may be among what has gone.
  needs_barrier = true;
}

std::vector<Finding> Recording::all_warnings() const {
  std::vector<Finding> all;
  const auto gather = [&](const Recording& recording) {
    for (const Finding& warning : recording.warnings) {
      if (std::ranges::count(all, warning.message, &Finding::message) == 0) {
        all.push_back(warning);
      }
    }
  };
  gather(*this);
  for (const Step& step : steps) {
    if (step.plan != nullptr) {
      gather(*step.plan->recording);
    }
  }
  return all;
}

std::span<const Use> Recording::uses_of(const Step& step) const {
  if (step.plan != nullptr) {
    return step.plan->recording->uses;
  }
  return std::span(uses).subspan(step.first_use, step.end_use - step.first_use);
}

void Recording::clear() {
  take_log = nullptr;
  commands.clear();
  kernels.clear();
  uses.clear();
  steps.clear();
  updated_fences.clear();
  fence_waits.clear();
  fence_updates.clear();
  arena.reset();
  graphics.clear();
  scratch.clear();
  log = {};
  warnings.clear();
  passes = nullptr;
  dispatches = 0;
  needs_barrier = false;
  closed_commands_ = 0;
  closed_uses_ = 0;
  closed_updates_ = 0;
}

}  // namespace anymetal::runtime
