#pragma once

#include <functional>
#include <vector>

#include "metal/command_buffer.h"
#include "support/fail.h"

namespace anymetal::metal_cpp {

using Step = std::function<void(CommandBuffer&)>;

/// What every kind of encoder has. Encoders always run in order; `sanitize` reports where a
/// Mac's need not.
struct Pass {
  /// Becomes the command buffer's open encoder.
  Pass(const MTL::CommandEncoder* encoder, const MTL::CommandBuffer* commands, PassKind kind,
       Ordering ordering = Ordering::Serial);
  /// A part of another encoder's pass.
  explicit Pass(const MTL::CommandBuffer* commands) : commands(keep(commands)) {}
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  virtual ~Pass();

  /// Has a step come before the pass's later work, or after its earlier work.
  virtual void precede(CommandBuffer& batch, const Step& step) { step(batch); }
  virtual void follow(CommandBuffer& batch, const Step& step) { step(batch); }

  /// For `endEncoding`. An encoder may stay in a pool for long, or for ever; its resources should
  /// not.
  virtual void finish(CommandBuffer& /*batch*/) {}

  /// Notes that the commands need an object, which may be null.
  void need(const NS::Object* object) const { impl(commands.get()).need(object); }

  template <class Object>
  void need(const Object* const* objects, std::size_t count) const {
    std::for_each_n(objects, count, [this](const Object* object) { need(object); });
  }

  /// The same for a buffer that is bound, and so resident even if no function takes it.
  void bind(const MTL::Buffer* buffer);

  /// Takes one timestamp now, and one when the pass has ended.
  void time(CommandBuffer& batch, const MTL::CounterSampleBuffer* samples, std::size_t start,
            std::size_t end);

  NS::SharedPtr<MTL::CommandBuffer> commands;
  PassKind kind = PassKind::Render;
  Ordering ordering = Ordering::Serial;
  std::vector<Fence> updated_fences;
  std::atomic<bool> is_open = true;
  std::vector<std::pair<NS::SharedPtr<MTL::CounterSampleBuffer>, std::size_t>> last_samples;
};

template <>
struct Impl<MTL::BlitCommandEncoder> final : MTL::BlitCommandEncoder, Pass {
  explicit Impl(const MTL::CommandBuffer* commands) : Pass(this, commands, PassKind::Blit) {}
};

template <class Encoder>
Pass& pass_of(const Encoder* encoder) {
  if constexpr (std::is_base_of_v<Encoder, MTL::detail::Storing>) {
    return dynamic_cast<Pass&>(*const_cast<Encoder*>(encoder));
  } else {
    return impl(encoder);
  }
}

/// Does the work of an encoder's method. What that throws fails the command buffer.
template <class Encoder, class Work>
void encode(const Encoder* encoder, Work work) {
  if (is_nil(encoder)) {
    return;
  }
  const Pass& pass = pass_of(encoder);
  impl(pass.commands.get()).attempt([&](CommandBuffer& batch) {
    if (!pass.is_open) {
      fail("the encoder is not open; make a new one after endEncoding");
    }
    work(batch);
  });
}

/// The same for work that needs these objects.
template <class Encoder, class Work>
void encode(const Encoder* encoder, std::initializer_list<const NS::Object*> objects, Work work) {
  encode(encoder, [&](CommandBuffer& batch) {
    pass_of(encoder).need(objects.begin(), objects.size());
    work(batch);
  });
}

/// Keeps alive what functions reach only through an argument buffer.
void use_resources(const MTL::CommandEncoder* encoder, std::span<const MTL::Resource* const> all,
                   MTL::ResourceUsage usage);
void use_heaps(const MTL::CommandEncoder* encoder, std::span<const MTL::Heap* const> all);
/// The same for what is in the residency sets of its command buffer and its queue.
void use_residency_sets(const MTL::CommandEncoder* encoder);

}  // namespace anymetal::metal_cpp
