#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "anymetal/array/operator.h"

/// \file
/// The functions of the Python array API standard that are not elementwise, under its names and
/// with its meanings, and a few more. Those that need values on the host, for the shape of their
/// result or to check indices, say that they wait.

namespace anymetal {

using ArrayList = std::vector<Array>;

/// Numbers from `start` up to, and without, `stop`.
ANYMETAL_API Array arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
                          const ArrayOptions& options = {});
ANYMETAL_API Array linspace(const Scalar& start, const Scalar& stop, std::int64_t num,
                            bool endpoint = true, const ArrayOptions& options = {});

/// Ones on diagonal `k`, which is above the main one if positive.
ANYMETAL_API Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k = 0,
                       const ArrayOptions& options = {});
ANYMETAL_API Array tril(const Array& x, std::int64_t k = 0);
ANYMETAL_API Array triu(const Array& x, std::int64_t k = 0);

/// `indexing` is "xy" or "ij".
ANYMETAL_API ArrayList meshgrid(const ArrayList& arrays, std::string_view indexing = "xy");

/// These take the type and device of `x` where the options name none.
ANYMETAL_API Array empty_like(const Array& x, const ArrayOptions& options = {});
ANYMETAL_API Array full_like(const Array& x, const Scalar& value, const ArrayOptions& options = {});
ANYMETAL_API Array zeros_like(const Array& x, const ArrayOptions& options = {});
ANYMETAL_API Array ones_like(const Array& x, const ArrayOptions& options = {});

/// Element `i`, in row-major order, depends on `seed` and `offset + i` alone (Philox 4x32-10).
namespace random {

struct Stream {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

/// From 0 up to, and without, 1.
ANYMETAL_API Array uniform(const Shape& shape, Stream stream, const ArrayOptions& options = {});
ANYMETAL_API Array normal(const Shape& shape, Stream stream, const ArrayOptions& options = {});

/// From `low` up to, and without, `high`.
ANYMETAL_API Array integers(std::int64_t low, std::int64_t high, const Shape& shape, Stream stream,
                            const ArrayOptions& options = {});

}  // namespace random

/// These give views.
ANYMETAL_API ArrayList broadcast_arrays(const ArrayList& arrays);
ANYMETAL_API Array expand_dims(const Array& x, int axis = 0);
ANYMETAL_API Array squeeze(const Array& x, const Axes& axis);
ANYMETAL_API Array flip(const Array& x, const Axes& axis = {});
ANYMETAL_API Array moveaxis(const Array& x, const Axes& source, const Axes& destination);
ANYMETAL_API ArrayList unstack(const Array& x, int axis = 0);

/// In these, no axis means that the arrays are flattened first.
ANYMETAL_API Array concat(const ArrayList& arrays, std::optional<int> axis = 0);
ANYMETAL_API Array roll(const Array& x, const Shape& shift, const Axes& axis = {});

/// Waits if `repeats` is an array.
ANYMETAL_API Array repeat(const Array& x, const Operand& repeats, std::optional<int> axis = {});
ANYMETAL_API Array stack(const ArrayList& arrays, int axis = 0);

/// The standard's `tile`.
ANYMETAL_API Array tile_array(const Array& x, const Shape& repetitions);

ANYMETAL_API Array clip(const Array& x, const std::optional<Operand>& min = {},
                        const std::optional<Operand>& max = {});

/// Integers add up and multiply in 64 bits unless `dtype` says otherwise.
ANYMETAL_API Array sum(const Array& x, const Axes& axis = {}, bool keepdims = false,
                       std::optional<DType> dtype = {});
ANYMETAL_API Array prod(const Array& x, const Axes& axis = {}, bool keepdims = false,
                        std::optional<DType> dtype = {});
ANYMETAL_API Array max(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array min(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array mean(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array all(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array any(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array count_nonzero(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array var(const Array& x, const Axes& axis = {}, bool keepdims = false,
                       double correction = 0);

/// The standard's `std`.
ANYMETAL_API Array stddev(const Array& x, const Axes& axis = {}, bool keepdims = false,
                          double correction = 0);

/// The first place of the extreme value, or of a NaN.
ANYMETAL_API Array argmax(const Array& x, const Axes& axis = {}, bool keepdims = false);
ANYMETAL_API Array argmin(const Array& x, const Axes& axis = {}, bool keepdims = false);

/// Only an array with one axis needs no `axis`.
ANYMETAL_API Array cumulative_sum(const Array& x, std::optional<int> axis = {},
                                  std::optional<DType> dtype = {}, bool include_initial = false);
ANYMETAL_API Array cumulative_prod(const Array& x, std::optional<int> axis = {},
                                   std::optional<DType> dtype = {}, bool include_initial = false);
ANYMETAL_API Array diff(const Array& x, int axis = -1, int n = 1, const Array& prepend = {},
                        const Array& append = {});

/// Stable. NaN is above everything; complex numbers go by real part first.
ANYMETAL_API Array sort(const Array& x, int axis = -1, bool descending = false);
ANYMETAL_API Array argsort(const Array& x, int axis = -1, bool descending = false);

/// `side` is "left" or "right".
ANYMETAL_API Array searchsorted(const Array& sorted, const Array& values,
                                std::string_view side = "left", const Array& sorter = {});

struct Unique {
  Array values;
  Array indices;
  Array inverse_indices;
  Array counts;
};

/// These wait.
ANYMETAL_API Unique unique_all(const Array& x);
ANYMETAL_API ArrayList nonzero(const Array& x);
ANYMETAL_API Array take(const Array& x, const Array& indices, std::optional<int> axis = {});
ANYMETAL_API Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

/// The reverse of `take_along_axis`, in place. Of values for one place the last wins or, with
/// `accumulate`, all are added to it in order. Waits.
ANYMETAL_API void scatter(const Array& x, const Array& indices, const Operand& values,
                          int axis = -1, bool accumulate = false);

struct NewAxis {};
struct Ellipsis {};

/// One item of a NumPy subscript. An array holds integers or is a mask.
using Index = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Array>;

/// NumPy's `x[...]`: a view, unless an index is an array; then it is a copy, and waits.
ANYMETAL_API Array subscript(const Array& x, const std::vector<Index>& indices);

/// NumPy's `x[...] = values`.
ANYMETAL_API void assign(const Array& x, const std::vector<Index>& indices, const Operand& values);

/// Half and bfloat products are summed in float.
ANYMETAL_API Array matmul(const Array& a, const Array& b);
ANYMETAL_API Array tensordot(const Array& a, const Array& b, const Shape& axes_a,
                             const Shape& axes_b);
ANYMETAL_API Array vecdot(const Array& a, const Array& b, int axis = -1);

/// `.npy` files.
ANYMETAL_API Array load(const std::filesystem::path& path, const ArrayOptions& options = {});
ANYMETAL_API void save(const std::filesystem::path& path, const Array& x);

ANYMETAL_API std::map<std::string, Array> load_safetensors(const std::filesystem::path& path,
                                                           const ArrayOptions& options = {});
ANYMETAL_API void save_safetensors(const std::filesystem::path& path,
                                   const std::map<std::string, Array>& arrays);

/// Receives the warning about elements that are read one at a time; by default, stderr does.
ANYMETAL_API void set_warning_handler(void (*handler)(const std::string& message));

}  // namespace anymetal
