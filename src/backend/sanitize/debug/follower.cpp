#include "backend/sanitize/debug/follower.h"

#include <fmt/format.h>
#include <llvm/Support/Threading.h>

#include <cstring>
#include <semaphore>
#include <thread>

#include "backend/sanitize/debug/window.h"
#include "support/debug_session.h"

namespace anymetal::backend::sanitize::debug {
namespace {

struct Follower {
  const Launch& launch;
  Objects& objects;
  Twin twin = nullptr;
  Shape::Axes threadgroup{};
  Shape::Axes position{};                            ///< In the threadgroup.
  void (*perform)(Frame*, std::uint32_t) = nullptr;  ///< The executor's.
  std::uint32_t point = 0;                           ///< Where the twin has paused.
  std::binary_semaphore twins_turn{0};
  std::binary_semaphore executors_turn{0};
  Window window;
};

// Never destroyed: if a dispatch is stopped, its twin waits for ever.
Follower* follower = nullptr;

std::byte* host_address(Pointer pointer, const Frame& frame) {
  const Object& object = follower->objects.find(pointer);
  return object.data != nullptr
             ? object.data + frame.thread * object.thread_stride + offset_of(pointer)
             : nullptr;
}

/// The first operand of a site that writes is its address.
void show_pointer_written_by(const Site& site, Frame& frame) {
  if (site.op != Op::Store && site.op != Op::Copy && site.op != Op::Fill) {
    return;
  }
  const std::uint32_t object = object_of(frame.slots()[0].value);
  if (object < kFirstBuffer && follower->window.homes[object].is_pointer) {
    Home& home = follower->window.homes[object];
    Pointer value = 0;
    std::memcpy(&value, home.data, sizeof value);
    home.target = host_address(value, frame);
  }
}

void perform(Frame* frame, std::uint32_t site) {
  follower->perform(frame, site);
  show_pointer_written_by(follower->launch.pipeline->plan.sites[site], *frame);
}

void pause(Frame* frame, std::uint32_t point) {
  follower->point = point;
  follower->executors_turn.release();
  follower->twins_turn.acquire();
  const Plan& plan = follower->launch.pipeline->plan;
  show_pointer_written_by(plan.sites[plan.points[point]], *frame);
}

void run_twin(Frame* frame) {
  llvm::set_thread_name("kernel");
  for (std::uint32_t i = 1; i <= follower->launch.pipeline->plan.variables.size(); ++i) {
    follower->window.homes[i].data = host_address(pointer_to(i), *frame);
  }
  follower->window.pause = pause;
  follower->perform = std::exchange(frame->perform, perform);
  follower->twin(frame, &follower->window);
  frame->perform = follower->perform;
  follower->point = kEnded;
  follower->executors_turn.release();
}

std::uint32_t step(Frame* frame, std::uint32_t point) {
  if (frame->position != follower->position ||
      frame->shape->threadgroup_position != follower->threadgroup) {
    return follower->launch.pipeline->step(frame, point);
  }
  if (point == 0) {
    std::thread(run_twin, frame).detach();
  } else {
    follower->twins_turn.release();
  }
  follower->executors_turn.acquire();
  return follower->point;
}

}  // namespace

void follow(const Launch& launch, Objects& objects) {
  const DebugSession* session = debug_session();
  if (session == nullptr) {
    return;
  }
  const auto twin = reinterpret_cast<Twin>(launch.pipeline->code->find(kTwinName));
  follower = twin != nullptr ? new Follower{launch, objects, twin} : nullptr;
  for (int axis = 0; follower != nullptr && axis < 3; ++axis) {
    follower->threadgroup[axis] = session->thread[axis] / launch.grid.threadgroup[axis];
    follower->position[axis] = session->thread[axis] % launch.grid.threadgroup[axis];
  }
}

Step step_of(const Launch& launch) { return follower != nullptr ? step : launch.pipeline->step; }

bool is_followed(const Actor& actor) {
  if (follower == nullptr || actor.launch != &follower->launch ||
      actor.launch->pipeline == nullptr) {
    return false;
  }
  const Shape shape = actor.launch->shape_of(actor.threadgroup);
  return shape.threadgroup_position == follower->threadgroup &&
         position_in(shape.threadgroup_size, actor.thread) == follower->position;
}

void stop_at(const Finding& finding, const Actor& actor) {
  if (is_followed(actor)) {
    fmt::print(stderr, "\n{}: {}: {}\n", finding.severity == Severity::Error ? "error" : "warning",
               finding.kind, finding.message);
    follower->window.has_finding = true;
  }
}

}  // namespace anymetal::backend::sanitize::debug
