#include "nn/kernels.h"
#include "nn/operands.h"

namespace anymetal::nn {

std::pair<Array, Array> route(const Array& logits, int top_k, bool normalize,
                              const RouterOptions& options) {
  const Operands check("route", "logits", logits);
  const std::int64_t count = logits.shape()[-1];
  check.within("the number of experts", count, 1, 4096);
  check.within("groups", options.groups, 1, 32);
  check.require(count % options.groups == 0, "{} groups do not divide {} experts", options.groups,
                count);
  check.within("top_groups", options.top_groups, 1, options.groups);
  check.within("top_k", top_k, 1, count / options.groups * options.top_groups);
  if (options.bias) {
    check.floating("bias", *options.bias);
    check.shaped("bias", *options.bias, {count});
  }
  const Array experts = empty_like(logits, with_last(logits.shape(), top_k), int32);
  const Array weights = empty_like(logits, experts.shape(), float32);
  dispatch(kernel_for(logits.device(), {"route"}, "route",
                      {{"T", logits.dtype()},
                       {"Bias", options.bias ? options.bias->dtype() : float32},
                       {"kHasBias", options.bias.has_value()},
                       {"kScoring", static_cast<int>(options.scoring)},
                       {"kExperts", count},
                       {"kGroups", options.groups}}),
           groups(32, logits.size() / count),
           {{"logits", logits.input()},
            {"bias", input_or_null(options.bias)},
            {"experts", experts.output()},
            {"weights", weights.output()},
            {"top_k", top_k},
            {"top_groups", options.top_groups},
            {"normalize", normalize},
            {"scale", options.scale}});
  return {experts, weights};
}

}  // namespace anymetal::nn
