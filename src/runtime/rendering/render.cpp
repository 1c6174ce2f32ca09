#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/rendering/late_pass.h"
#include "runtime/rendering/lowering.h"
#include "runtime/submission/queue.h"

namespace anymetal {

CommandBuffer& CommandBuffer::render(const RenderPass& pass) {
  runtime::Submission& submission = runtime::encoding(*this);
  runtime::Recording& recording = *submission.recording;
  const runtime::PassEncoder encoder(runtime::device_of(*this), recording);
  const runtime::Recording::Mark mark = recording.mark();
  runtime::Step late = {.kind = runtime::Step::Kind::Replay, .first_use = mark.uses};
  try {
    runtime::BoundPass bound(pass, submission.queue->device, recording);
    late.end_use = recording.uses.size();
    if (is_late(bound)) {
      late.make_plan = defer(std::move(bound), encoder);
    } else {
      lower(bound, encoder);
    }
    runtime::claim(*this, std::span(recording.uses).subspan(mark.uses));
  } catch (...) {
    recording.roll_back(mark);
    throw;
  }
  if (late.make_plan != nullptr) {
    recording.add_step(std::move(late));
  }
  return *this;
}

}  // namespace anymetal
