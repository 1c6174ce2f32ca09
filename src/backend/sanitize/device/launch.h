#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "anymetal/line_profile.h"
#include "backend/backend.h"
#include "backend/host/loaded_code.h"
#include "backend/sanitize/frame.h"
#include "backend/sanitize/plan.h"

namespace anymetal::backend::sanitize {

class SanitizePipeline final : public Pipeline {
 public:
  SanitizePipeline(const Program& program, std::string_view bytes);

  std::uint32_t max_threads_per_threadgroup() const override {
    return Limits().threads_per_threadgroup;
  }

  Signature signature;
  std::shared_ptr<const frontend::Source> source;
  Plan plan;
  std::unique_ptr<host::LoadedCode> code;
  Step step;
  /// For costs by line: all of its lines with no counts yet, made at first use.
  mutable std::vector<LineCost> lines;
  mutable std::once_flag has_lines;
};

/// A command, as reports and the race detector remember it.
struct Launch {
  const SanitizePipeline* pipeline = nullptr;  ///< Null for a blit.
  std::string name;                            ///< Such as "kernel 'k'" or "a copy".
  Grid grid;

  /// The inputs of the threadgroup with this flat index.
  Shape shape_of(std::uint64_t threadgroup) const {
    Shape shape{};
    const Size counts = grid.threadgroups();
    for (int axis = 0; axis < 3; ++axis) {
      const std::uint64_t position = threadgroup % counts[axis];
      threadgroup /= counts[axis];
      shape.threadgroup_position[axis] = position;
      shape.threadgroup_size[axis] =
          std::min(grid.threadgroup[axis], grid.threads[axis] - position * grid.threadgroup[axis]);
      shape.dispatch_threadgroup_size[axis] = grid.threadgroup[axis];
      shape.threadgroup_count[axis] = counts[axis];
      shape.grid_size[axis] = grid.threads[axis];
    }
    return shape;
  }
};

/// Where the thread with this flat index stands in a threadgroup of that size.
inline Shape::Axes position_in(const Shape::Axes& size, std::uint32_t thread) {
  return {thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]};
}

/// Whose work a thread of a render pass does, as `src/render/msl/scene.metal` says.
enum class Duty : std::uint32_t { Function, Helper, Renderer };

/// Which vertex or fragment a thread of a render pass is at, as `src/render/msl/scene.metal` says.
struct Invocation {
  enum class Kind : std::uint32_t { None, Vertex, Fragment, UnorderedFragment };

  Kind kind = Kind::None;
  std::uint32_t command = 0;
  std::uint32_t number = 0;  ///< Of the vertex or the primitive.
  std::uint32_t place = 0;   ///< The instance, or x | y << 16.
  Duty duty = Duty::Function;
};

/// A thread at a site.
struct Actor {
  const Launch* launch = nullptr;
  const Site* site = nullptr;  ///< Null if it is not known.
  std::uint64_t threadgroup = 0;
  std::uint32_t thread = 0;
  Invocation invocation;
};

}  // namespace anymetal::backend::sanitize
