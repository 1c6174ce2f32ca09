#include "backend/host/debugger_notice.h"

#include <cstdint>
#include <mutex>
#include <utility>

#include "support/process/mutex.h"

// The layouts and the two names are those of GDB's JIT interface.

namespace anymetal::backend::host {

struct DebuggerNotice::Entry {
  Entry* next = nullptr;
  Entry* previous = nullptr;
  const char* object = nullptr;
  std::uint64_t size = 0;
};

struct DebuggerList {
  enum class Action : std::uint32_t { None, Add, Remove };

  std::uint32_t version = 1;
  Action action = Action::None;
  DebuggerNotice::Entry* subject = nullptr;
  DebuggerNotice::Entry* first = nullptr;
};

// Protected, so that we never write to the list of another compiler in the process.
#ifdef __APPLE__
#define ANYMETAL_FOR_DEBUGGERS [[gnu::used, gnu::visibility("default")]]
#else
#define ANYMETAL_FOR_DEBUGGERS [[gnu::used, gnu::visibility("protected")]]
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
ANYMETAL_FOR_DEBUGGERS DebuggerList __jit_debug_descriptor;

/// Debuggers keep a breakpoint here.
ANYMETAL_FOR_DEBUGGERS [[gnu::noinline]] void __jit_debug_register_code() {
  asm volatile("" ::: "memory");
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {

Mutex& list_mutex() {
  static auto* const mutex = new Mutex;
  return *mutex;
}

void announce(DebuggerList::Action action, DebuggerNotice::Entry& entry) {
  __jit_debug_descriptor.action = action;
  __jit_debug_descriptor.subject = &entry;
  __jit_debug_register_code();
}

}  // namespace

DebuggerNotice::DebuggerNotice(std::string object)
    : object_(std::move(object)),
      entry_(std::make_unique<Entry>(Entry{.object = object_.data(), .size = object_.size()})) {
  const std::scoped_lock lock(list_mutex());
  entry_->next = std::exchange(__jit_debug_descriptor.first, entry_.get());
  if (entry_->next != nullptr) {
    entry_->next->previous = entry_.get();
  }
  announce(DebuggerList::Action::Add, *entry_);
}

DebuggerNotice::~DebuggerNotice() {
  const std::scoped_lock lock(list_mutex());
  (entry_->previous != nullptr ? entry_->previous->next : __jit_debug_descriptor.first) =
      entry_->next;
  if (entry_->next != nullptr) {
    entry_->next->previous = entry_->previous;
  }
  announce(DebuggerList::Action::Remove, *entry_);
}

}  // namespace anymetal::backend::host
