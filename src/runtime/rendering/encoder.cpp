#include "runtime/rendering/encoder.h"

#include <algorithm>

#include "runtime/programs/binding.h"

namespace anymetal::runtime {

Buffer PassEncoder::scratch(Scratch kind, std::size_t length) const {
  // No parameter is then too short for one element.
  constexpr std::size_t kLeast = 256;
  const auto index = static_cast<std::size_t>(kind);
  recording.scratch.resize(std::max(recording.scratch.size(), index + 1));
  Buffer& buffer = recording.scratch[index];
  length = std::max(length, kLeast);
  if (buffer.length() < length) {
    // Growing by halves bounds the sum of those that earlier commands still hold.
    buffer =
        device.uninitialized_buffer(std::max(length, buffer.length() * 3 / 2), Storage::Private);
  }
  return buffer.view(0, length);
}

void PassEncoder::dispatch(const std::shared_ptr<KernelState>& kernel, const Size& groups,
                           const Size& threadgroup, Arguments arguments) const {
  if (const auto command = runtime::bind(*kernel, {.groups = groups, .threadgroup = threadgroup},
                                         arguments, recording)) {
    recording.add(*command, kernel);
  }
}

void PassEncoder::clear(const Buffer& buffer) const {
  recording.add(backend::Fill{recording.use(buffer, Effect::Write), 0});
}

}  // namespace anymetal::runtime
