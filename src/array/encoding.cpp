#include "anymetal/array/encoding.h"

#include "array/store.h"
#include "runtime/submission/watcher.h"

namespace anymetal {

using namespace array;

Encoding::Encoding(CommandBuffer& commands)
    : device_(runtime::device_of(commands)),
      context_(Context::enter(commands.barrier().set_ordering(Ordering::Serial))) {}

Encoding::~Encoding() { context_.leave(); }

Array Encoding::wrap(const Buffer& buffer, DType dtype, const Shape& shape, const Shape& strides,
                     std::int64_t offset) {
  const Array x = Array::wrap(buffer, dtype, shape, strides, offset);
  if (&context_of(x) != &context_) {
    fail<OperandError>("wrap: the buffer is on '{}', which is not the command buffer's device",
                       x.device().name());
  }
  // One store for each buffer, so that a write knows of every pending reader.
  for (const Array& earlier : wrapped_) {
    if (store_of(earlier).buffer == store_of(x).buffer) {
      return Access::make(Access::store(earlier), dtype, shape, x.strides(), offset);
    }
  }
  store_of(x).is_shared = false;
  return wrapped_.emplace_back(x);
}

}  // namespace anymetal
