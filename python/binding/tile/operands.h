#pragma once

#include <optional>
#include <string>
#include <vector>

#include "anymetal/array/array.h"
#include "binding/values/foreign_array.h"

namespace anymetal::python {

/// The positional arguments of one call of a Python kernel: what its code is specialised on, the
/// numbers that it is not, and the memory to bind.
class KernelOperands {
 public:
  enum class Kind : char { Constant = 'c', Number = 'n', Array = 'a' };

  struct Operand {
    Kind kind = Kind::Constant;
    DataType type = DataType::Int32;
    /// For each axis, its stride: `d` follows from the next axis, `u` is 1 and `s` is any other.
    /// A capital says that it is negative.
    std::string layout;
    bool is_aligned = true;   ///< To 16 bytes.
    bool is_wide = false;     ///< It needs 64-bit offsets.
    std::size_t same_as = 0;  ///< The first operand that is this very view.
    std::size_t first = 0;  ///< Among the numbers: its value, or its extents and then its strides.

    Value value;  ///< The number, or the memory from the lowest element to the highest.
    Array array;
    std::optional<ForeignArray> foreign;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  /// `names` are those of the parameters. `commands` says that a user's command buffer takes them.
  KernelOperands(const nb::tuple& arguments, const nb::tuple& names, nb::handle device,
                 bool for_commands);

  const std::vector<Operand>& all() const { return operands_; }
  const std::vector<std::int64_t>& numbers() const { return numbers_; }
  const Device& device() const { return device_; }
  const std::string& name(std::size_t index) const { return names_[index]; }

  /// Equal for operands that the same code can take.
  const std::string& key() const { return key_; }

  bool has_arrays() const { return has_arrays_; }  ///< Of our own.
  bool has_others() const { return has_others_; }  ///< Buffers, or arrays of other libraries.

  /// The same operands in private buffers of their own.
  KernelOperands copy() const;

 private:
  void add(nb::handle object, Operand& operand, const std::string& name);
  void add_axes(Operand& operand, std::span<const std::int64_t> shape,
                std::span<const std::int64_t> strides);
  void choose_device(nb::handle given);
  void find_memory(Operand& operand, const std::string& name) const;
  bool is_same_view(const Operand& a, const Operand& b) const;

  std::vector<std::string> names_;
  std::vector<Operand> operands_;
  std::vector<std::int64_t> numbers_;
  std::string key_;
  Device device_;
  bool for_commands_ = false;
  bool has_arrays_ = false;
  bool has_others_ = false;
};

}  // namespace anymetal::python
