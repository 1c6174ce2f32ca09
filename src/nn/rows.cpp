#include <algorithm>
#include <bit>
#include <numeric>

#include "nn/kernels.h"
#include "nn/operands.h"
#include "support/rounding.h"

namespace anymetal::nn {
namespace {

Array over_rows(std::string_view name, const Array& x, DType weight_type,
                std::vector<Argument> arguments) {
  Array y = empty_like(x, x.shape());
  if (y.size() == 0) {
    return y;
  }
  const std::int64_t width = x.shape()[-1];
  const std::int64_t run = run_length(x, width);
  const std::int64_t runs = width / run;
  // Threads and rounds are coarse, so that few widths need a kernel of their own.
  const auto wanted = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(runs, 4)));
  const bool vector_lanes = x.device().info().vector_lanes;
  const std::int64_t threads = vector_lanes ? 32 : std::clamp<std::int64_t>(wanted, 32, 1024);
  const std::int64_t rounds = ceil_div(runs, threads);
  const Kernel kernel = kernel_for(x.device(), {"rows"}, name,
                                   {{"T", x.dtype()},
                                    {"W", weight_type},
                                    {"kThreads", threads},
                                    {"kRun", run},
                                    {"kRounds", vector_lanes || rounds > 4 ? 0 : rounds}});
  arguments.insert(arguments.end(), {{"x", x.input()}, {"y", y.output()}, {"runs", runs}});
  dispatch(kernel, groups(threads, x.size() / width), arguments);
  return y;
}

Array norm(std::string_view name, const Array& x, const Array& weight, const OptionalArray& bias,
           float eps) {
  const Operands check(name, "x", x);
  check.floating("weight", weight);
  check.shaped("weight", weight, {x.shape()[-1]});
  if (bias) {
    check.typed("bias", *bias, weight.dtype());
    check.shaped("bias", *bias, weight.shape());
  }
  check.require(eps >= 0, "eps is {}; it must be at least 0", eps);
  return over_rows(bias ? "layer_norm_biased" : name, x, weight.dtype(),
                   {{"weight", weight.input()}, {"bias", input_or_null(bias)}, {"eps", eps}});
}

}  // namespace

Array softmax(const Array& x, int axis) {
  const Operands check("softmax", "x", x);
  if (axis < -x.ndim() || axis >= x.ndim()) {
    fail<OutOfRangeError>("softmax: axis {} is outside shape {}", axis, to_string(x.shape()));
  }
  Shape axes = x.shape();
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axis], axes[-1]);
  return permute_dims(over_rows("softmax", permute_dims(x, axes), x.dtype(), {}), axes);
}

Array rms_norm(const Array& x, const Array& weight, float eps) {
  return norm("rms_norm", x, weight, {}, eps);
}

Array layer_norm(const Array& x, const Array& weight, const OptionalArray& bias, float eps) {
  return norm("layer_norm", x, weight, bias, eps);
}

}  // namespace anymetal::nn
