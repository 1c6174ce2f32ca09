#include <algorithm>
#include <array>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/rendering/lowering.h"
#include "runtime/submission/queue.h"

namespace anymetal {
namespace runtime {
namespace {

bool is_indirect(const BoundCommand& command) { return static_cast<bool>(command.indirect); }

/// Has each draw's indirect arguments copied to where the host can read them.
void stage_indirect(BoundPass& pass, const PassEncoder& encoder) {
  const std::size_t count = std::ranges::count_if(pass.commands, is_indirect);
  Buffer room = buffer_on_host(encoder.device, count * sizeof(DrawRange));
  encoder.barrier();
  for (BoundCommand& draw : pass.commands) {
    if (is_indirect(draw)) {
      const Buffer staged = room.view(0, draw.indirect.length());
      room = room.view(sizeof(DrawRange));
      encoder.recording.add(backend::Copy{encoder.recording.use(draw.indirect, Effect::Read),
                                          encoder.recording.use(staged, Effect::Write)});
      draw.indirect = staged;
    }
  }
}

std::shared_ptr<PlanState> plan_indirect(BoundPass& pass,
                                         const std::shared_ptr<DeviceState>& device) {
  for (BoundCommand& draw : pass.commands) {
    if (is_indirect(draw)) {
      std::array<std::uint32_t, 5> words = {};
      const backend::View view = view_of(draw.indirect);
      view.memory->read(view.offset, std::as_writable_bytes(std::span(words)).first(view.length));
      draw.range = {words[0], words[1], words[2], words[3], words[draw.indices ? 4 : 3]};
      pass.check_range(draw);
    }
  }
  auto plan = std::make_shared<PlanState>(PlanState{device, std::make_unique<Recording>()});
  lower(pass, PassEncoder(Access::make<Device>(device), *plan->recording));
  return plan;
}

}  // namespace
}  // namespace runtime

CommandBuffer& CommandBuffer::render(const RenderPass& pass) {
  runtime::Submission& submission = runtime::encoding(*this);
  runtime::Recording& recording = *submission.recording;
  runtime::DeviceState& device = submission.queue->device;
  if (device.info.apple_gpu) {
    fail("the device '{}' does not take render passes", device.info.name);
  }
  const runtime::PassEncoder encoder(runtime::device_of(*this), recording);
  const runtime::Recording::Mark mark = recording.mark();
  try {
    auto bound = std::make_shared<runtime::BoundPass>(pass, device, recording);
    const std::size_t end_use = recording.uses.size();
    const bool is_late = std::ranges::any_of(bound->commands, runtime::is_indirect);
    if (is_late) {
      stage_indirect(*bound, encoder);
    } else {
      lower(*bound, encoder);
    }
    runtime::claim(*this, std::span(recording.uses).subspan(mark.uses));
    if (is_late) {
      recording.add_step({.kind = runtime::Step::Kind::Replay,
                          .first_use = mark.uses,
                          .end_use = end_use,
                          .make_plan = [bound, owner = device.shared_from_this()] {
                            return plan_indirect(*bound, owner);
                          }});
    }
  } catch (...) {
    recording.roll_back(mark);
    throw;
  }
  return *this;
}

}  // namespace anymetal
