// A command buffer's way through its queue, until it is scheduled.
#include <fmt/format.h>

#include "anymetal/notifications.h"
#include "command_buffer.h"
#include "workers.h"

namespace anymetal::metal_cpp {

// A Mac waits for ever. Another thread that is encoding one of them will soon commit it.
void Impl<MTL::CommandBuffer>::enter_queue() {
  Impl<MTL::CommandQueue>& owner = impl(queue.get());
  const auto has_room = [&] { return owner.uncommitted.size() < owner.capacity; };
  const auto is_in_other_hands = [](const MTL::CommandBuffer* other) {
    return impl(other).open_encoder != nullptr &&
           impl(other).encoding_thread != std::this_thread::get_id();
  };
  std::unique_lock lock(owner.mutex);
  while (!has_room() && !owner.on_room.wait_for(lock, kPatience, has_room)) {
    if (std::ranges::none_of(owner.uncommitted, is_in_other_hands)) {
      stop_on_misuse(fmt::format(
          "commandBuffer would wait for ever: the queue has its limit of {} command buffers, and "
          "none is committed; commit or release some, or give it a higher maxCommandBufferCount",
          owner.capacity));
    }
  }
  owner.uncommitted.push_back(this);
}

std::vector<Gate> Impl<MTL::CommandBuffer>::leave_queue(bool commits) {
  Impl<MTL::CommandQueue>& owner = impl(queue.get());
  const std::scoped_lock lock(owner.mutex);
  if (std::erase(owner.uncommitted, this) != 0) {
    owner.on_room.notify_one();
  }
  if (!commits) {
    return {};
  }
  for (const Gate& gate : std::exchange(gates, {})) {
    when_reached(gate.event, gate.value, [is_open = gate.is_open] { *is_open = true; });
    owner.gates.push_back(gate);
  }
  std::erase_if(owner.gates, [](const Gate& gate) { return gate.is_open->load(); });
  return owner.gates;
}

void Impl<MTL::CommandBuffer>::schedule_after(std::span<const Gate> closed) {
  static const auto* const workers = new Workers;
  const auto left = std::make_shared<std::atomic<std::size_t>>(closed.size());
  for (const Gate& gate : closed) {
    when_reached(gate.event, gate.value, [left, commands = keep(this)] {
      if (--*left == 0) {
        workers->post([commands] { commands->schedule(); });
      }
    });
  }
}

void Impl<MTL::CommandBuffer>::schedule() {
  std::call_once(scheduling, [this] {
    is_held = false;
    call_each(scheduled_handlers, this);
    const std::scoped_lock lock(mutex);
    is_scheduled = true;
    on_change.notify_all();
  });
}

}  // namespace anymetal::metal_cpp

namespace MTL {

using namespace anymetal::metal_cpp;

void CommandBuffer::waitUntilScheduled() {
  if (is_nil(this)) {
    return;
  }
  Impl<CommandBuffer>& self = impl(this);
  self.await_commit("waitUntilScheduled");
  std::unique_lock lock(self.mutex);
  self.on_change.wait(lock, [&] { return self.is_scheduled; });
}

}  // namespace MTL
