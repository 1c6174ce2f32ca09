#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/trace.h"
#include "runtime/rendering/late_pass.h"
#include "runtime/rendering/lowering.h"
#include "runtime/rendering/native_pass.h"
#include "runtime/rendering/pass_trace.h"
#include "runtime/submission/queue.h"
#include "runtime/textures/native.h"

namespace anymetal {

CommandBuffer& CommandBuffer::render(const RenderPass& pass) {
  runtime::Submission& submission = runtime::encoding(*this);
  runtime::Recording& recording = *submission.recording;
  const runtime::PassEncoder encoder(runtime::device_of(*this), recording);
  const runtime::Recording::Mark mark = recording.mark();
  runtime::Step late = {.kind = runtime::Step::Kind::Replay, .first_use = mark.uses};
  const bool is_traced = runtime::trace::is_on();
  const double start = is_traced ? runtime::now() : 0;
  if (is_traced) {
    runtime::begin_trace(pass);
  }
  try {
    runtime::BoundPass bound(pass, submission.queue->device, recording);
    const bool is_native = runtime::graphics_of(bound.device) != nullptr;
    if (is_traced && !is_native) {
      count_on_device(bound, encoder.device);
    }
    late.end_use = recording.uses.size();
    if (is_native) {
      runtime::add_graphics(*this, {native_pass(pass, bound, recording)});
      ++recording.dispatches;  // Like a kernel, and unlike a blit, it may take any time.
    } else if (is_late(bound)) {
      late.make_plan = defer(bound, encoder);
    } else {
      lower(bound, encoder);
    }
    runtime::claim(*this, std::span(recording.uses).subspan(mark.uses));
    if (is_traced) {
      end_trace(bound, *this, start);
    }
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
