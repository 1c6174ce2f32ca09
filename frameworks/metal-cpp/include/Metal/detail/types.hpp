#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "Foundation/Foundation.hpp"
#include "Metal/detail/data_type.hpp"

#ifdef __BLOCKS__
#include <Block.h>
#endif

// What `dispatch_data_t` and `dispatch_queue_t` point to in C++: an NS::Data and an NS::Object.
struct dispatch_data_s;
struct dispatch_queue_s;

namespace MTL {

struct Size {
  Size() = default;
  Size(NS::UInteger width, NS::UInteger height, NS::UInteger depth)
      : width(width), height(height), depth(depth) {}
  static Size Make(NS::UInteger width, NS::UInteger height, NS::UInteger depth) {
    return {width, height, depth};
  }

  NS::UInteger width;
  NS::UInteger height;
  NS::UInteger depth;
};

struct Origin {
  Origin() = default;
  Origin(NS::UInteger x, NS::UInteger y, NS::UInteger z) : x(x), y(y), z(z) {}
  static Origin Make(NS::UInteger x, NS::UInteger y, NS::UInteger z) { return {x, y, z}; }

  NS::UInteger x;
  NS::UInteger y;
  NS::UInteger z;
};

struct Region {
  Region() = default;
  Region(NS::UInteger x, NS::UInteger width) : Region(x, 0, width, 1) {}
  Region(NS::UInteger x, NS::UInteger y, NS::UInteger width, NS::UInteger height)
      : Region(x, y, 0, width, height, 1) {}
  Region(NS::UInteger x, NS::UInteger y, NS::UInteger z, NS::UInteger width, NS::UInteger height,
         NS::UInteger depth)
      : origin(x, y, z), size(width, height, depth) {}
  static Region Make1D(NS::UInteger x, NS::UInteger width) { return {x, width}; }
  static Region Make2D(NS::UInteger x, NS::UInteger y, NS::UInteger width, NS::UInteger height) {
    return {x, y, width, height};
  }
  static Region Make3D(NS::UInteger x, NS::UInteger y, NS::UInteger z, NS::UInteger width,
                       NS::UInteger height, NS::UInteger depth) {
    return {x, y, z, width, height, depth};
  }

  Origin origin;
  Size size;
};

struct SamplePosition {
  SamplePosition() = default;
  SamplePosition(float x, float y) : x(x), y(y) {}
  static SamplePosition Make(float x, float y) { return {x, y}; }

  float x;
  float y;
};

struct ResourceID {
  std::uint64_t _impl;
};

using GPUAddress = std::uint64_t;

struct SizeAndAlign {
  NS::UInteger size;
  NS::UInteger align;
};

struct DispatchThreadgroupsIndirectArguments {
  std::uint32_t threadgroupsPerGrid[3];
};

struct IndirectCommandBufferExecutionRange {
  std::uint32_t location;
  std::uint32_t length;
};

class Device;

namespace detail {

/// What every object that a device makes has.
class ANYMETAL_NS_API Labelled : public NS::Object {
 public:
  /// Devices are never destroyed.
  ANYMETAL_NS_READ_ONLY(Device*, device)
  ANYMETAL_NS_OBJECT_PROPERTY(NS::String, label, setLabel)

 private:
  friend struct NS::detail::Builder;
};

#ifdef __BLOCKS__
/// A block dies with the scope that made it unless it is copied.
template <class... Arguments>
std::function<void(Arguments...)> hold(void (^block)(Arguments...)) {
#if __has_feature(objc_arc)
  void (^copy)(Arguments...) = block;
  return [copy](Arguments... arguments) { copy(arguments...); };
#else
  const std::shared_ptr<void> copy(_Block_copy(reinterpret_cast<const void*>(block)),
                                   _Block_release);
  return [copy](Arguments... arguments) { ((void (^)(Arguments...))copy.get())(arguments...); };
#endif
}
#endif

/// A parameter that takes a function or, where the compiler has them, a block.
template <class... Arguments>
struct Handler : std::function<void(Arguments...)> {
  using Function = std::function<void(Arguments...)>;
  using Function::Function;
  Handler(Function function) : Function(std::move(function)) {}
#ifdef __BLOCKS__
  Handler(void (^block)(Arguments...)) : Function(block != nullptr ? hold(block) : nullptr) {}
#endif
};

}  // namespace detail
}  // namespace MTL

// A property that is read as `name()` or `isName()`.
#define ANYMETAL_MTL_FLAG(name, Name, initial)         \
  ANYMETAL_NS_PROPERTY(bool, name, set##Name, initial) \
  bool is##Name() const { return name(); }
