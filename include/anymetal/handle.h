#pragma once

#include <memory>

// Programs must not name anything in this namespace: it may change in any release.
namespace anymetal::runtime {

struct Access;

/// The base of the runtime's value types. Copies share one object, which lives as long as a handle
/// or unfinished work refers to it. A default-constructed handle is empty, and using it throws.
template <typename State>
class Handle {
 public:
  explicit operator bool() const { return state_ != nullptr; }

  friend bool operator==(const Handle&, const Handle&) = default;

 private:
  friend struct Access;
  std::shared_ptr<State> state_;
};

class Allocation;
class DeviceState;
class EventState;
class HeapState;
class KernelState;
class LibraryState;
class QueueState;
class RenderPipelineState;
class TextureState;
class Watcher;
struct FenceState;
struct PlanState;
struct ProgramState;
struct Submission;

}  // namespace anymetal::runtime
