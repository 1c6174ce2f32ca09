#include "nn/kernels.h"
#include "nn/operands.h"

namespace anymetal::nn {

Array gated(const Array& gate, const OptionalArray& up, Activation activation) {
  const Operands check("gated", "gate", gate);
  const std::int64_t width = gate.shape()[-1] / (up ? 1 : 2);
  if (up) {
    check.alike("up", *up, gate.shape());
  } else {
    check.require(gate.shape()[-1] % 2 == 0, "a last axis of {} has no halves; give `up`",
                  gate.shape()[-1]);
  }
  Array y = empty_like(gate, with_last(gate.shape(), width));
  if (y.size() != 0) {
    const std::int64_t run = run_length(gate, width);
    const Array gates = contiguous(gate);
    dispatch(
        kernel_for(
            gate.device(), {"gated"}, "gated",
            {{"T", gate.dtype()}, {"kRun", run}, {"kActivation", static_cast<int>(activation)}}),
        grid(width / run, y.size() / width),
        {{"gate", gates.input()},
         {"up", up.value_or(gates).input()},
         {"y", y.output()},
         {"runs", width / run},
         {"packed", up ? 0 : 1}});
  }
  return y;
}

std::pair<Array, Array> causal_conv(const Array& x, const Array& weight,
                                    const ConvOptions& options) {
  const Operands check("causal_conv", "x", x);
  check.shaped("x", x, {kAny, kAny, kAny});
  const std::int64_t batch = x.shape()[0];
  const std::int64_t length = x.shape()[1];
  const std::int64_t channels = x.shape()[2];
  check.floating("weight", weight);
  check.shaped("weight", weight, {channels, kAny});
  const std::int64_t taps = weight.shape()[1];
  check.within("the number of taps", taps, 1, 32);
  if (options.bias) {
    check.typed("bias", *options.bias, weight.dtype());
    check.shaped("bias", *options.bias, {channels});
  }
  const Array y = empty_like(x, x.shape());
  const Array state = empty_like(x, {batch, taps - 1, channels});
  if (options.initial_state) {
    check.alike("initial_state", *options.initial_state, state.shape());
  }
  dispatch(kernel_for(x.device(), {"convolution"}, "causal_conv",
                      {{"T", x.dtype()},
                       {"W", weight.dtype()},
                       {"kTaps", taps},
                       {"kHasBias", options.bias.has_value()},
                       {"kHasState", options.initial_state.has_value()},
                       {"kSilu", options.silu}}),
           grid(channels, length + taps - 1, batch),
           {{"x", x.input()},
            {"weight", weight.input()},
            {"bias", input_or_null(options.bias)},
            {"state", input_or_null(options.initial_state)},
            {"y", y.output()},
            {"next_state", state.output()},
            {"length", length},
            {"channels", channels}});
  return {y, state};
}

}  // namespace anymetal::nn
