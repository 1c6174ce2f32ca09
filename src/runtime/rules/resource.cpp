#include "runtime/rules/resource.h"

#include <mutex>
#include <unordered_map>

#include "anymetal/validation.h"
#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/textures/texture.h"

namespace anymetal {
namespace runtime::rules {
namespace {

using Declared = std::unordered_map<const backend::Memory*, std::shared_ptr<Resource>>;

Declared& resources() {
  static auto* const all = new Declared;  // Buffers may outlive static objects.
  return *all;
}

bool is_checked(const Buffer& buffer) { return buffer && state_of(buffer).device()->finds_hazards; }

}  // namespace

Mutex& resource_mutex() {
  static auto* const mutex = new Mutex;
  return *mutex;
}

std::shared_ptr<Resource> resource_in(const backend::Memory* memory) {
  const auto found = resources().find(memory);
  return found != resources().end() ? found->second : nullptr;
}

void forget(const backend::Memory* memory) {
  const std::scoped_lock lock(resource_mutex());
  resources().erase(memory);
}

void forget(const backend::Memory* memory, std::size_t offset, std::size_t length) {
  const std::scoped_lock lock(resource_mutex());
  if (const std::shared_ptr<Resource> heap = resource_in(memory)) {
    for (Trace& trace : heap->traces) {
      std::erase_if(trace.runs, [&](const backend::ByteSet::Run& run) {
        return run.begin < offset + length && offset < run.end;
      });
    }
    std::erase_if(heap->traces, [](const Trace& trace) { return trace.runs.empty(); });
  }
}

}  // namespace runtime::rules

namespace rules = runtime::rules;
using runtime::state_of;

Buffer memory_of(const Texture& texture) { return state_of(texture).stored.buffer; }

void declare_resource(const Buffer& buffer, Tracking tracking) {
  if (rules::is_checked(buffer)) {
    const std::scoped_lock lock(rules::resource_mutex());
    rules::resources().try_emplace(
        state_of(buffer).memory(),
        std::make_shared<rules::Resource>(rules::Resource{tracking == Tracking::Tracked}));
  }
}

void expose_address(const Buffer& buffer, std::string name) {
  if (rules::is_checked(buffer)) {
    const std::scoped_lock lock(rules::resource_mutex());
    if (const auto resource = rules::resource_in(state_of(buffer).memory())) {
      resource->name = std::move(name);
    }
  }
}

}  // namespace anymetal
