#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/layout.h"
#include "binding/binding.h"

namespace anymetal::python {

/// An element type as another library describes it.
struct ElementType {
  std::optional<DataType> type;
  std::string name;  ///< NumPy's, when `type` alone does not say it.
  std::optional<HostLayout> layout;

  /// Throws BindingError, about `what`, for a dtype whose bytes a kernel cannot use.
  static ElementType of(nb::handle dtype, std::string_view what);

  /// What a buffer of these is checked as. Types that MSL lacks are bytes, for a kernel to decode.
  std::optional<DataType> for_buffer() const;
};

/// Marks an array to be bound as bytes, from its first element to its last, whatever its strides.
struct Untyped {
  nb::object array;
};

/// The memory of a NumPy array, a DLPack tensor or a Python buffer, which stays alive with this.
class ForeignArray {
 public:
  /// Nothing if the object is no array. Throws BindingError, about `what`, if it is not contiguous.
  /// Commands committed later follow the work that the owner has queued on a CUDA tensor so far.
  static std::optional<ForeignArray> of(nb::handle object, std::string_view what);

  /// The same, for an object that has to be an array.
  static ForeignArray expect(nb::handle object, std::string_view what);

  /// The same with any strides. Its memory then runs from its lowest element to its highest.
  static ForeignArray strided(nb::handle object, std::string_view what);

  const ElementType& element() const { return element_; }

  /// NumPy's name for the element type.
  std::string type_name() const;

  /// In elements; only `strided` sets them.
  const std::vector<std::int64_t>& strides() const { return strides_; }
  std::int64_t offset() const { return offset_; }

  bool is_on_host() const { return !cuda_index_; }

  /// `cpu`, or the GPU that holds the memory.
  Device home() const;

  std::size_t length() const { return length_; }
  const std::vector<std::size_t>& shape() const { return shape_; }

  /// A numpy.dtype; uint8 for plain bytes.
  nb::object dtype() const;

  /// It points into this object. Throws BindingError for memory on a GPU.
  HostArray host() const;

  /// A buffer over the same memory, with its element type.
  Buffer wrap(const Device& device) const;

 private:
  bool take(nb::handle object);
  void measure_strided(std::span<const std::int64_t> strides, std::int64_t item_size);
  void take_buffer(nb::handle object, bool any_strides);
  void take_dlpack(nb::handle object, bool any_strides);
  void measure(std::span<const std::int64_t> strides, std::size_t item_size, bool any_strides);

  std::string what_;
  nb::object owner_;
  nb::object numpy_dtype_;
  void* data_ = nullptr;
  std::size_t length_ = 0;
  bool is_writable_ = true;
  std::optional<int> cuda_index_;
  std::vector<std::size_t> shape_;
  ElementType element_;
  bool is_strided_ = false;
  std::vector<std::int64_t> strides_;
  std::int64_t offset_ = 0;
};

/// Whether the object is an instance of this class of NumPy's, without importing NumPy.
bool is_numpy(nb::handle object, const char* class_name);

/// numpy.dtype(description), which also knows the names of ml_dtypes.
nb::object numpy_dtype(nb::handle description);

}  // namespace anymetal::python
