#include "runtime/rendering/late_pass.h"

#include <algorithm>
#include <array>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/rendering/encoded_draws.h"
#include "runtime/rendering/lowering.h"
#include "support/rounding.h"

namespace anymetal::runtime {
namespace {

/// Calls the function with each buffer of the pass that the host has to read.
template <typename Visit>
void for_each_source(BoundPass& pass, Visit visit) {
  for (BoundCommand& command : pass.commands) {
    for (Buffer* buffer : {&command.indirect, &command.records}) {
      if (buffer->length() != 0) {
        visit(*buffer);
      }
    }
  }
}

template <typename T>
T read(const Buffer& staged, std::size_t index = 0) {
  T value = {};
  const backend::View view = view_of(staged.view(index * sizeof value));
  view.memory->read(
      view.offset,
      std::as_writable_bytes(std::span(&value, 1)).first(std::min(view.length, sizeof value)));
  return value;
}

void expand(BoundPass& pass, const BoundCommand& command, const Residents& residents,
            const PassEncoder& encoder) {
  const std::uint32_t total = command.records.length() / sizeof(layout::DrawRecord);
  const auto [first, count] = command.indirect
                                  ? read<std::array<std::uint32_t, 2>>(command.indirect)
                                  : std::array{0U, total};
  if (std::uint64_t{first} + count > total) {
    refuse_at(pass.place_of(command),
              "its range has {} commands from command {} on, and their buffer has {}", count, first,
              total);
  }
  for (std::uint32_t i = first; i < first + count; ++i) {
    const auto record = read<layout::DrawRecord>(command.records, i);
    if (record.count != 0 && record.instances != 0) {
      pass.add({.number = command.number, .encoded = command.range.first + i}, encoder.recording,
               [&] { return draw_of(record, *command.inherited, residents); });
    }
  }
}

std::shared_ptr<PlanState> make_plan(BoundPass pass, const Residents& residents,
                                     const std::shared_ptr<DeviceState>& device) {
  auto plan = std::make_shared<PlanState>(PlanState{device, std::make_unique<Recording>()});
  const PassEncoder encoder(Access::make<Device>(device), *plan->recording);
  for (BoundCommand& command : std::exchange(pass.commands, {})) {
    if (command.inherited) {
      expand(pass, command, residents, encoder);
      continue;
    }
    if (command.indirect) {
      const auto words = read<std::array<std::uint32_t, 5>>(command.indirect);
      command.range = {words[0], words[1], words[2], words[3], words[command.indices ? 4 : 3]};
      pass.check_range(command);
    }
    pass.commands.push_back(std::move(command));
  }
  lower(pass, encoder);
  return plan;
}

}  // namespace

bool is_late(const BoundPass& pass) {
  return std::ranges::any_of(pass.commands, [](const BoundCommand& command) {
    return command.indirect || command.inherited;
  });
}

std::function<std::shared_ptr<PlanState>()> defer(BoundPass pass, const PassEncoder& encoder) {
  Recording& recording = encoder.recording;
  const bool has_records = std::ranges::any_of(
      pass.commands, [](const BoundCommand& command) { return command.inherited.has_value(); });
  Residents residents(has_records ? std::span<const Use>(recording.uses) : std::span<const Use>());
  std::size_t length = 0;
  for_each_source(pass, [&](const Buffer& source) { length += source.length(); });
  Buffer room = buffer_on_host(encoder.device, length);
  encoder.barrier();
  for_each_source(pass, [&](Buffer& source) {
    const Buffer staged = room.view(0, source.length());
    room = room.view(source.length());
    recording.add(
        backend::Copy{recording.use(source, Effect::Read), recording.use(staged, Effect::Write)});
    source = staged;
  });
  return [pass = std::move(pass), residents = std::move(residents),
          device = Access::shared(encoder.device)] { return make_plan(pass, residents, device); };
}

}  // namespace anymetal::runtime
