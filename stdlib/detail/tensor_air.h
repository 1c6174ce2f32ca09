// The tensor functions that Apple's compiler leaves to the driver, in terms of the tensor library.
// src/frontend/air/operations/tensor_calls.cpp writes the calls. The functions have Apple's names.
#pragma once

#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

namespace __am {
namespace air {

using namespace metal;
using namespace mpp::tensor_ops;

// A slice does not know its tensor's address space. With a field for each, no pointer has to pass
// through an integer, where back ends would lose sight of its buffer.
struct any_pointer {
  template <class T>
  __AM_TRANSPARENT auto& field() {
    using Void = typename placed_like<T, void>::type;
    if constexpr (__is_same(Void, device void)) {
      return in_device;
    } else if constexpr (__is_same(Void, constant void)) {
      return in_constant;
    } else if constexpr (__is_same(Void, threadgroup void)) {
      return in_threadgroup;
    } else {
      return in_thread;
    }
  }

  __AM_TRANSPARENT void copy(const thread any_pointer& other) {
    in_device = other.in_device;
    in_constant = other.in_constant;
    in_threadgroup = other.in_threadgroup;
    in_thread = other.in_thread;
  }

  device void* in_device;
  constant void* in_constant;
  threadgroup void* in_threadgroup;
  thread void* in_thread;
};

// A `tensor_inline`. Operations are not told the rank, so there are always four axes, and those
// that the tensor lacks have an extent of 1. Metal.jl leaves 128 bytes for one.
template <class Index, int Rank>
struct descriptor {
  static constexpr int kAxes = Rank < 4 ? 4 : Rank;

  template <class T, class... Planes>
  __AM_TRANSPARENT auto view() {
    array<Index, Rank> sizes, strides;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      sizes[axis] = axes[axis].extent;
      strides[axis] = axes[axis].stride;
    }
    return tensor<T, dextents<Index, Rank>, tensor_inline, Planes...>(
        element_address<T>(static_cast<stored_t<T>*>(data.template field<T>()), offset), sizes,
        strides,
        Planes(static_cast<stored_t<typename Planes::element_type>*>(scales.template field<T>()) +
               offset / long(Planes::get_block_size(0)))...);
  }

  any_pointer data, scales;
  long offset;  // In elements.
  int element_bits;
  struct {
    Index extent, stride;
  } axes[kAxes];
};

// By AIR's number for a type: float, half, bfloat, integers of 8, 16 and 32 bits, and from 16 on
// the formats of 2, 4 and 8 bits.
__AM_TRANSPARENT int bits_of_type(uchar type) {
  if (type >= 16) {
    return type < 20 ? 2 : type < 24 ? 4 : 8;
  }
  return type == 0 || type >= 7 ? 32 : type == 3 || type == 4 ? 8 : 16;
}

// `Given` is the type of the indices that the kernel passes.
template <class Given, int Rank>
struct tensor_calls {
  using Index = conditional_t<sizeof(Given) == sizeof(long), long, int>;
  using Descriptor = descriptor<Index, Rank>;

  static __AM_TRANSPARENT thread Descriptor& at(thread void* place) {
    return *static_cast<thread Descriptor*>(place);
  }
  static __AM_TRANSPARENT array<Index, Rank> indices(thread void* place) {
    array<Index, Rank> all;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      all[axis] = static_cast<thread Given*>(place)[axis];
    }
    return all;
  }

  static __AM_TRANSPARENT long offset_of(thread void* place, thread void* index) {
    return at(place).offset + at(place).template view<char>().__offset(indices(index));
  }

  static __AM_TRANSPARENT constexpr size_t get_descriptor_size() { return sizeof(Descriptor); }

  template <class Void>
  static __AM_TRANSPARENT void init_strided(thread void* place, Void* data, thread void* extents,
                                            thread void* strides, uchar type,
                                            Void* scales = nullptr) {
    thread Descriptor& made = at(place);
    made.data.copy({});
    made.scales.copy({});
    made.data.template field<Void>() = data;
    made.scales.template field<Void>() = scales;
    made.offset = 0;
    made.element_bits = bits_of_type(type);
    const auto sizes = indices(extents), steps = indices(strides);
#pragma unroll
    for (int axis = 0; axis < Descriptor::kAxes; ++axis) {
      made.axes[axis].extent = axis < Rank ? sizes[axis] : 1;
      made.axes[axis].stride = axis < Rank ? steps[axis] : 0;
    }
  }

  static __AM_TRANSPARENT void slice(thread void* place, thread void* source, thread void* origin,
                                     thread void* extents) {
    thread Descriptor &part = at(place), &whole = at(source);
    part.data.copy(whole.data);
    part.scales.copy(whole.scales);
    part.offset = offset_of(source, origin);
    part.element_bits = whole.element_bits;
    const auto sizes = indices(extents);
#pragma unroll
    for (int axis = 0; axis < Descriptor::kAxes; ++axis) {
      part.axes[axis].extent = axis < Rank ? sizes[axis] : 1;
      part.axes[axis].stride = whole.axes[axis].stride;
    }
  }

  // Plane 0 is the data, and the other one the scales.
  static __AM_TRANSPARENT Index get_extent(thread void* place, ushort axis, ushort plane = 0) {
    const Index extent = at(place).axes[axis].extent;
    return plane > 0 && axis == 0 ? extent / 32 : extent;
  }
  static __AM_TRANSPARENT Index get_stride(thread void* place, ushort axis, ushort plane = 0) {
    const Index stride = at(place).axes[axis].stride;
    return plane > 0 && axis > 0 ? stride / 32 : stride;
  }

  template <class Byte>
  static __AM_TRANSPARENT Byte* get_data_pointer(thread void* place, thread void* index,
                                                 ushort plane = 0) {
    thread Descriptor& whole = at(place);
    const long offset = offset_of(place, index);
    return plane > 0 ? static_cast<Byte*>(whole.scales.template field<Byte>()) + offset / 32
                     : static_cast<Byte*>(whole.data.template field<Byte>()) +
                           offset * whole.element_bits / 8;
  }
  template <class T>
  static __AM_TRANSPARENT auto load(thread void* place, thread void* index) {
    return at(place).template view<T>().get(indices(index));
  }
  template <class T>
  static __AM_TRANSPARENT void store(thread void* place, thread void* index, plain_t<T> value) {
    at(place).template view<T>().set(value, indices(index));
  }
};

// What a `tensor_handle` points to. A `store` is not told the rank, so the layout is the same for
// all, and the axes that a tensor lacks are zeros.
template <class Pointer>
struct bound_tensor {
  Pointer data;
  int extents[16], strides[16];
};

template <class Given, int Rank>
struct handle_calls {
  template <class Pointer = device void*>
  static __AM_TRANSPARENT const device auto& at(device void* handle) {
    return *static_cast<const device bound_tensor<Pointer>*>(handle);
  }

  static __AM_TRANSPARENT int get_extent(device void* handle, ushort axis) {
    return at(handle).extents[axis];
  }
  static __AM_TRANSPARENT int get_stride(device void* handle, ushort axis) {
    return at(handle).strides[axis];
  }
  template <class Byte>
  static __AM_TRANSPARENT Byte* get_data_pointer(device void* handle, thread void* index,
                                                 uchar type) {
    long offset = 0;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      offset += long(static_cast<thread Given*>(index)[axis]) * get_stride(handle, axis);
    }
    return at<Byte*>(handle).data + offset * bits_of_type(type) / 8;
  }
};

// The kinds of an operation's operands.
template <class T, int Rank>
struct in_handle {
  static __AM_TRANSPARENT auto at(thread void* place) {
    const device auto& bound = handle_calls<int, Rank>::template at<stored_t<T>*>(
        *static_cast<device void* thread*>(place));
    array<int, Rank> sizes, strides;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      strides[axis] = bound.strides[axis];
      const bool is_absent = axis > 0 && (bound.extents[axis] | strides[axis]) == 0;
      sizes[axis] = is_absent ? 1 : bound.extents[axis];
    }
    return tensor<T, dextents<int, Rank>, tensor_inline>(bound.data, sizes, strides);
  }
};

// `Sizes` are its static extents, or -1, if Apple's header has told them.
template <class T, int Rank, int... Sizes>
struct in_slice {
  struct Slice {
    array<int, Rank> origin;
    device void* handle;
  };

  static __AM_TRANSPARENT auto at(thread void* place) {
    thread Slice& slice = *static_cast<thread Slice*>(place);
    auto part = in_handle<T, Rank>::at(&slice.handle);
    const array<int, Rank> fixed = {{Sizes...}};
    array<int, Rank> sizes;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) {
      // Along an absent axis the origin is padding.
      const int origin =
          part.get_stride(axis) == 0 && part.get_extent(axis) == 1 ? 0 : slice.origin[axis];
      sizes[axis] = fixed[axis] > 0 ? fixed[axis] : max(part.get_extent(axis) - origin, 0);
      part.__data = element_address<T>(part.__data, long(origin) * part.get_stride(axis));
    }
    part.__extents = sizes;
    return part;
  }
};

template <class T, int Rank, class... Planes>
struct in_descriptor {
  static __AM_TRANSPARENT auto at(thread void* place) {
    return tensor_calls<int, Rank>::at(place).template view<T, Planes...>();
  }
};

template <class Cooperative>
struct in_threads {
  static __AM_TRANSPARENT thread Cooperative& at(thread void* place) {
    return *static_cast<thread Cooperative*>(place);
  }
};

template <class Operation, class Left, class Right, class Destination>
__AM_TRANSPARENT void run(thread void* left, thread void* right, thread void* destination) {
  Operation().run(Left::at(left), Right::at(right), Destination::at(destination));
}

template <class Operation, class Left, class Right, class Destination>
__AM_TRANSPARENT void run(thread void* left, thread void* right, thread void* destination,
                          thread void* offsets) {
  Operation operation;
  operation.set_offsets(*static_cast<thread int2*>(offsets));
  operation.run(Left::at(left), Right::at(right), Destination::at(destination));
}

// What is asked of a cooperative tensor without naming its scope.
template <class T>
struct element_calls {
  // The last index stands for the storage as a whole.
  static __AM_TRANSPARENT thread T* get_element_pointer(thread void* storage, ushort element) {
    return static_cast<thread T*>(storage) + (element == 0xffff ? 0 : element);
  }
  static __AM_TRANSPARENT thread T* elements(thread void* storage, ushort element) {
    return get_element_pointer(storage, element);
  }
  static __AM_TRANSPARENT ushort get_element_index(thread void* storage, thread void* element) {
    return static_cast<thread T*>(element) - static_cast<thread T*>(storage);
  }

  static __AM_TRANSPARENT void destory() {}
  // Apple's header has compared the shapes, and here nothing else matters.
  static __AM_TRANSPARENT bool is_iterator_compatible() { return true; }
  static __AM_TRANSPARENT bool is_compatible_as_input() { return true; }
};

template <class Operation, class Cooperative>
struct cooperative_calls : in_threads<Cooperative> {
  using T = typename Cooperative::value_type;
  using Layout = typename Cooperative::layout;
  using in_threads<Cooperative>::at;

  static __AM_TRANSPARENT constexpr size_t data_size() { return sizeof(Cooperative); }
  static __AM_TRANSPARENT ushort num_elements() { return Cooperative::get_capacity(); }
  static __AM_TRANSPARENT bool is_valid_element(ushort element) {
    return Layout::is_valid(element);
  }
  static __AM_TRANSPARENT void init(thread void* storage) { at(storage).__clear(); }

  static __AM_TRANSPARENT void copy(thread void* to, thread void* from) {
    Cooperative::__copy(at(from).__elements, at(to).__elements);
  }
  static __AM_TRANSPARENT void move(thread void* to, thread void* from) { copy(to, from); }

  template <class Index>
  static __AM_TRANSPARENT void get_coordinate(ushort element, thread void* result) {
    const auto index = Layout::index(element);
#pragma unroll
    for (size_t axis = 0; axis < Cooperative::get_rank(); ++axis) {
      static_cast<thread Index*>(result)[axis] = index[axis];
    }
  }

  template <class View>
  static __AM_TRANSPARENT void load(thread void* storage, thread void* source) {
    at(storage).load(View::at(source));
  }
  template <class View>
  static __AM_TRANSPARENT void store(thread void* storage, thread void* destination) {
    at(storage).store(View::at(destination));
  }

  // The rest are for the destination of a reduction.
  template <class Self = Operation>
  using Whole = typename Self::template cooperative_tensor_destination_t<T, T, T>;

  static __AM_TRANSPARENT ushort map_index(ushort element) {
    return Layout::template follow<typename Whole<>::layout>(element);
  }
  static __AM_TRANSPARENT void reduce_rows(thread void* source, thread void* lines, T identity,
                                           uint op) {
    __reduce(in_threads<Whole<>>::at(source), at(lines), reduction_operation(op), identity);
  }
  static __AM_TRANSPARENT void reduce_columns(thread void* source, thread void* lines, T identity,
                                              uint op) {
    reduce_rows(source, lines, identity, op);
  }
};

}  // namespace air
}  // namespace __am
