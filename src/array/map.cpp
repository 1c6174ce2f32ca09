#include "anymetal/array/numeric.h"
#include "array/kernels.h"
#include "support/process/mutex.h"

/// \file
/// A user's function is called on pending arrays, so the chain that it builds is its kernel.

namespace anymetal {
namespace {

using namespace array;

Array trace(std::string_view what, const ArrayFunction& function, std::span<const Array> arrays) {
  if (arrays.empty()) {
    fail<OperandError>("{} needs at least one array", what);
  }
  const Shape shape = broadcast_arrays({arrays.begin(), arrays.end()})[0].shape();
  const Tracing tracing;
  Array result = function(arrays);
  check_same_device(what, arrays[0], result);
  if (broadcast(result.shape(), shape) != shape) {
    fail<OperandError>("{}: the function gave {} for arguments of shape {}; it must be elementwise",
                       what, describe(result), anymetal::to_string(shape));
  }
  return broadcast_to(result, shape);
}

/// The function of two values as an operator. Equal functions give the same one, and its kernels.
const OperatorDefinition& operator_from(std::string_view what, const ArrayFunction& combine,
                                        Context& context, DType type) {
  std::array<Array, 2> arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = view_of(std::make_shared<Store>(Store{.device = context.device(),
                                                         .context = &context,
                                                         .recipe = Store::Recipe::Argument,
                                                         .dtype = type,
                                                         .bits = i}));
  }
  const Array result = trace(what, combine, arguments);
  const auto context_lock = context.lock();
  const Fusion fusion(result, Fusion::Use::Evaluate);
  if (!fusion.leaves().empty() || result.dtype() != type) {
    fail<OperandError>("{}: `combine` must make a {} from its two arguments and numbers alone",
                       what, name_of(type));
  }
  static auto& known = *new std::unordered_map<std::string, OperatorDefinition>;
  static Mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::string source = fusion.functor_source("combine");
  return known.try_emplace(source, OperatorDefinition{"combine", source, 2}).first->second;
}

}  // namespace

Array map_arrays(const ArrayFunction& function, std::span<const Array> arrays) {
  const Array result = trace("map", function, arrays);
  // Evaluating a heavy result first would make this copy a second kernel.
  std::shared_ptr<Store> store;
  {
    const Tracing tracing;
    store = make_recipe(Store::Recipe::Convert, result.dtype(), result.shape(), {result});
  }
  return defer(std::move(store));
}

Array map_reduce_arrays(const ArrayFunction& function, const ArrayFunction& combine,
                        const Scalar& identity, std::span<const Array> arrays, const Axes& axis,
                        bool keepdims) {
  const Array x = trace("map_reduce", function, arrays);
  const OperatorDefinition& op =
      operator_from("map_reduce", combine, context_of(x), widened(x.dtype()));
  return fold_axes("map_reduce", x, op, identity, x.dtype(), axes_in("map_reduce", axis, x.ndim()),
                   keepdims);
}

Array scan(const Array& x, const Operator& combine, const Scalar& identity, int axis) {
  const OperatorDefinition& op = combine.definition();
  if (op.arity != 2 || op.alpha || combine.result_for(x.dtype()) != x.dtype()) {
    fail<OperandError>("scan: {} does not make one {} from two and nothing else", op.name,
                       name_of(x.dtype()));
  }
  return scan_axis("scan", x, op, identity, x.dtype(), axis_in("scan", axis, x.ndim()), false);
}

Array scan_arrays(const Array& x, const ArrayFunction& combine, const Scalar& identity, int axis) {
  const OperatorDefinition& op = operator_from("scan", combine, context_of(x), widened(x.dtype()));
  return scan_axis("scan", x, op, identity, x.dtype(), axis_in("scan", axis, x.ndim()), false);
}

}  // namespace anymetal
