#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>
#include <vector>

#include "anymetal/nn.h"

namespace anymetal::nn {

/// A type or a `uint` constant that is declared ahead of a kernel's source.
struct Setting {
  std::string_view name;
  std::variant<DType, std::int64_t> value;
};

/// A kernel from common.metal and these files of this folder, built once for each device.
Kernel kernel_for(const Device& device, std::initializer_list<std::string_view> files,
                  std::string_view name, const std::vector<Setting>& settings);

/// A launch of these threadgroups.
Launch groups(std::int64_t threads, std::int64_t x, std::int64_t y = 1, std::int64_t z = 1);

/// A launch of one thread for each place, for kernels whose threads do not cooperate.
Launch grid(std::int64_t x, std::int64_t y = 1, std::int64_t z = 1);

/// How many neighbouring elements of such rows a thread should take at once.
std::int64_t run_length(const Array& x, std::int64_t width);

/// How many floats each of a processor's vector lanes can accumulate, beside their factors.
std::int64_t sums_in_registers(const Device& device);

/// An uninitialised array on the device of `like`, and by default of its type.
Array empty_like(const Array& like, const Shape& shape, std::optional<DType> dtype = {});

/// The array or a copy, contiguous and starting at a multiple of 16 bytes.
Array aligned(const Array& x);

/// The array as an argument, or a null pointer.
Value input_or_null(const OptionalArray& x);

/// Whether the device is a GPU that multiplies matrices of this 16-bit type far faster than
/// numbers.
bool suits_matrix_units(const Array& x);

}  // namespace anymetal::nn
