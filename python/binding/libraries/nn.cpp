#include "anymetal/nn.h"

#include <nanobind/stl/pair.h>

#include "binding/array/array.h"
#include "binding/binding.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

using nn::OptionalArray;
using std::optional;

constexpr Spellings<nn::Activation, 5> kActivations{
    "activation", {"silu", "gelu", "gelu_tanh", "relu", "sigmoid"}};
constexpr Spellings<nn::Format, 6> kFormats{"format",
                                            {"dense", "int4", "int8", "fp8", "mxfp4", "int2"}};
constexpr Spellings<nn::Scoring, 3> kScorings{"scoring", {"softmax", "sigmoid", "sqrtsoftplus"}};
constexpr Spellings<nn::RopeScaling::Kind, 6> kRopeTypes{
    "rope_type", {"linear", "dynamic", "yarn", "longrope", "llama3", "proportional"}};

/// Takes the entries of a model's `rope_parameters`, and refuses any that would go unheeded.
class RopeParameters {
 public:
  explicit RopeParameters(const nb::dict& given) { left_.update(given); }

  template <typename T>
  optional<T> take(const char* key) {
    const nb::object given = left_.attr("pop")(key, nb::none());
    T value;
    if (given.is_none()) {
      return std::nullopt;
    }
    if (!nb::try_cast(given, value)) {
      fail<OperandError>("rope: {} cannot be {}", key, nb::repr(given).c_str());
    }
    return value;
  }

  template <typename T>
  void take(const char* key, T& field) {
    field = take<T>(key).value_or(field);
  }

  void finish() const {
    if (!left_.empty()) {
      fail<OperandError>("rope: the scaling has {}, which nn.rope does not know; leave that out",
                         nb::repr(left_.keys()).c_str());
    }
  }

 private:
  nb::dict left_;
};

void read_scaling(const nb::dict& given, const Array& x, bool has_base, nn::RopeOptions& options) {
  RopeParameters parameters(given);
  nn::RopeScaling scaling;
  const optional old_name = parameters.take<std::string>("type");
  const std::string type =
      parameters.take<std::string>("rope_type").value_or(old_name.value_or("default"));
  const float theta = parameters.take<float>("rope_theta").value_or(options.base);
  if (has_base && theta != options.base) {
    fail<OperandError>("rope: base is {} and rope_theta is {}; give one", options.base, theta);
  }
  options.base = theta;
  const optional share = parameters.take<double>("partial_rotary_factor");
  if (share && !(*share >= 0 && *share <= 1)) {
    fail<OperandError>("rope: partial_rotary_factor is {}; it must be from 0 to 1", *share);
  }
  if (type == "proportional") {
    scaling.partial_rotary_factor = share.value_or(1);
  } else if (share && !options.dims && x.ndim() > 0) {
    options.dims = static_cast<int>(*share * static_cast<double>(x.shape()[-1]));
  }
  const optional longest = parameters.take<int>("max_position_embeddings");
  const optional original = parameters.take<int>("original_max_position_embeddings");
  scaling.original_length =
      (type == "dynamic" && longest ? longest : original).value_or(longest.value_or(0));
  const optional factor = parameters.take<double>("factor");
  scaling.length = parameters.take<int>("length");
  scaling.attention_factor = parameters.take<double>("attention_factor");
  parameters.take("beta_fast", scaling.beta_fast);
  parameters.take("beta_slow", scaling.beta_slow);
  parameters.take("mscale", scaling.mscale);
  parameters.take("mscale_all_dim", scaling.mscale_all_dim);
  parameters.take("truncate", scaling.truncate);
  parameters.take("low_freq_factor", scaling.low_freq_factor);
  parameters.take("high_freq_factor", scaling.high_freq_factor);
  parameters.take("short_factor", scaling.short_factor);
  parameters.take("long_factor", scaling.long_factor);
  if (type != "default") {
    scaling.kind = kRopeTypes(type);
    if (factor) {
      scaling.factor = *factor;
    } else if ((type == "yarn" || type == "longrope") && longest && original) {
      scaling.factor = static_cast<double>(*longest) / *original;
    } else if (type != "proportional" && !(type == "longrope" && scaling.attention_factor)) {
      fail<OperandError>(
          "rope: {} scaling needs a factor; for yarn and longrope, the model's "
          "max_position_embeddings will do",
          type);
    }
    options.scaling = std::move(scaling);
  }
  parameters.finish();
}

void bind_layers(nb::module_& module) {
  module.def("softmax", nn::softmax, "x"_a, "axis"_a = -1, Unlocked());
  module.def("rms_norm", nn::rms_norm, "x"_a, "weight"_a, "eps"_a = 1e-6f, Unlocked());
  module.def("layer_norm", nn::layer_norm, "x"_a, "weight"_a, "bias"_a = nb::none(),
             "eps"_a = 1e-5f, Unlocked());
  module.def("embedding", nn::embedding, "table"_a, "tokens"_a, Unlocked());
  module.def(
      "rope",
      [](const Array& x, int offset, optional<float> base, optional<int> dims, bool interleaved,
         const OptionalArray& positions, const optional<nb::dict>& scaling) {
        nn::RopeOptions options{offset, base.value_or(10000), dims, interleaved, positions};
        if (scaling) {
          read_scaling(*scaling, x, base.has_value(), options);
        }
        return unlocked([&] { return nn::rope(x, options); });
      },
      "x"_a, "offset"_a = 0, nb::kw_only(), "base"_a = nb::none(), "dims"_a = nb::none(),
      "interleaved"_a = false, "positions"_a = nb::none(), "scaling"_a = nb::none());
  module.def(
      "gated",
      [](const Array& gate, const OptionalArray& up, std::string_view activation) {
        return nn::gated(gate, up, kActivations(activation));
      },
      "gate"_a, "up"_a = nb::none(), "activation"_a = "silu", Unlocked());
  module.def(
      "sample",
      [](const Array& logits, float temperature, int top_k, float top_p,
         optional<std::uint64_t> seed) {
        return nn::sample(logits, {temperature, top_k, top_p, seed});
      },
      "logits"_a, "temperature"_a = 1.0f, nb::kw_only(), "top_k"_a = 0, "top_p"_a = 1.0f,
      "seed"_a = nb::none(), Unlocked());
}

/// Arrays, and copies of NumPy's on their device. Python adapts the functions, but cannot replace a
/// constructor.
std::vector<Array> together(auto... values) {
  return nb::cast<std::vector<Array>>(
      nb::module_::import_("anymetal._operands").attr("together")(values...));
}

void bind_products(nb::module_& module) {
  nb::class_<nn::Weights>(module, "Weights")
      .def(nb::init_implicit<Array>())
      .def("__init__",
           [](nn::Weights* self, nb::handle dense) { new (self) nn::Weights(together(dense)[0]); })
      .def(
          "__init__",
          [](nn::Weights* self, std::string_view format, nb::handle codes, nb::handle scales,
             nb::handle biases) {
            const std::vector<Array> parts =
                biases.is_none() ? together(codes, scales) : together(codes, scales, biases);
            const OptionalArray bias = parts.size() > 2 ? OptionalArray(parts[2]) : std::nullopt;
            new (self) nn::Weights(
                unlocked([&] { return nn::Weights(kFormats(format), parts[0], parts[1], bias); }));
          },
          "format"_a, "codes"_a, "scales"_a, "biases"_a = nb::none())
      .def_prop_ro("format", [](const nn::Weights& self) { return kFormats(self.format()); })
      .def_prop_ro("shape", &nn::Weights::shape)
      .def_prop_ro("codes", &nn::Weights::codes, nb::rv_policy::copy)
      .def_prop_ro("scales", &nn::Weights::scales, nb::rv_policy::copy)
      .def_prop_ro("biases", &nn::Weights::biases, nb::rv_policy::copy);
  module.def(
      "quantize",
      [](const Array& weights, std::string_view format, optional<int> group) {
        return nn::quantize(weights, kFormats(format), group);
      },
      "weights"_a, "format"_a, "group"_a = nb::none(), Unlocked());
  module.def(
      "dequantize",
      [](const nn::Weights& weights, nb::handle dtype) {
        const DType type = dtype_from(dtype).value_or(float32);
        return unlocked([&] { return nn::dequantize(weights, type); });
      },
      "weights"_a, "dtype"_a = nb::none());
  module.def("linear", nn::linear, "x"_a, "weights"_a, "add"_a = nb::none(), Unlocked());
  module.def(
      "route",
      [](const Array& logits, int top_k, bool normalize, std::string_view scoring,
         const OptionalArray& bias, int groups, int top_groups, float scale) {
        return nn::route(logits, top_k, normalize,
                         {kScorings(scoring), bias, groups, top_groups, scale});
      },
      "logits"_a, "top_k"_a, "normalize"_a = true, nb::kw_only(), "scoring"_a = "softmax",
      "bias"_a = nb::none(), "groups"_a = 1, "top_groups"_a = 1, "scale"_a = 1.0f, Unlocked());
  module.def(
      "mixture_of_experts",
      [](const Array& x, const Array& logits, const nn::Weights& gate_up, const nn::Weights& down,
         int top_k, bool normalize, std::string_view activation, std::string_view scoring,
         const OptionalArray& bias, int groups, int top_groups, float scale) {
        return nn::mixture_of_experts(x, logits, gate_up, down,
                                      {top_k,
                                       normalize,
                                       kActivations(activation),
                                       {kScorings(scoring), bias, groups, top_groups, scale}});
      },
      "x"_a, "logits"_a, "gate_up"_a, "down"_a, "top_k"_a = 2, nb::kw_only(), "normalize"_a = true,
      "activation"_a = "silu", "scoring"_a = "softmax", "bias"_a = nb::none(), "groups"_a = 1,
      "top_groups"_a = 1, "scale"_a = 1.0f, Unlocked());
}

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](const Array& q, const Array& k, const Array& v, bool causal, optional<float> scale,
         const OptionalArray& mask, const OptionalArray& sinks) {
        return nn::attention(q, k, v, {causal, scale, mask, sinks});
      },
      "q"_a, "k"_a, "v"_a, "causal"_a = false, "scale"_a = nb::none(), nb::kw_only(),
      "mask"_a = nb::none(), "sinks"_a = nb::none(), Unlocked());
  nb::class_<nn::KVCache>(module, "KVCache")
      .def(
          "__init__",
          [](nn::KVCache* self, int batch, int heads, int capacity, int dim,
             optional<int> page_size, optional<int> pages, nb::handle dtype, nb::handle device,
             optional<int> value_dim, bool latent) {
            new (self) nn::KVCache({batch, heads, capacity, dim, page_size, pages,
                                    dtype_from(dtype).value_or(float16), device_from(device),
                                    value_dim, latent});
          },
          "batch"_a, "heads"_a, "capacity"_a, "dim"_a, nb::kw_only(), "page_size"_a = nb::none(),
          "pages"_a = nb::none(), "dtype"_a = nb::none(), "device"_a = nb::none(),
          "value_dim"_a = nb::none(), "latent"_a = false)
      .def(
          "append",
          [](nn::KVCache& self, const Array& k, const OptionalArray& v, optional<int> sequence) {
            v ? self.append(k, *v, sequence) : self.append(k, sequence);
          },
          "k"_a, "v"_a = nb::none(), nb::kw_only(), "sequence"_a = nb::none(), Unlocked())
      .def("truncate", &nn::KVCache::truncate, "length"_a = 0, nb::kw_only(),
           "sequence"_a = nb::none(), Unlocked())
      .def(
          "attend",
          [](const nn::KVCache& self, const Array& q, bool causal, optional<float> scale,
             const OptionalArray& mask, const OptionalArray& sinks, optional<int> sequence) {
            return self.attend(q, {causal, scale, mask, sinks}, sequence);
          },
          "q"_a, "causal"_a = false, "scale"_a = nb::none(), nb::kw_only(), "mask"_a = nb::none(),
          "sinks"_a = nb::none(), "sequence"_a = nb::none(), Unlocked())
      .def_prop_ro("lengths", &nn::KVCache::lengths, Unlocked())
      .def_prop_ro("free_pages", &nn::KVCache::free_pages, Unlocked());
  module.def(
      "gated_delta_rule",
      [](const Array& q, const Array& k, const Array& v, const Array& g, const Array& beta,
         const OptionalArray& state, optional<float> scale, bool normalize,
         optional<bool> chunked) {
        return nn::gated_delta_rule(q, k, v, g, beta, {state, scale, normalize, chunked});
      },
      "q"_a, "k"_a, "v"_a, "g"_a, "beta"_a, "initial_state"_a = nb::none(), "scale"_a = nb::none(),
      nb::kw_only(), "normalize"_a = false, "chunked"_a = nb::none(), Unlocked());
  module.def(
      "causal_conv",
      [](const Array& x, const Array& weight, const OptionalArray& bias, const OptionalArray& state,
         bool silu) { return nn::causal_conv(x, weight, {bias, state, silu}); },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "initial_state"_a = nb::none(), nb::kw_only(),
      "silu"_a = true, Unlocked());
}

}  // namespace

void bind_nn(nb::module_& /*module*/) {
  auto nn = nb::borrow<nb::module_>(PyImport_AddModule("anymetal.nn"));
  bind_layers(nn);
  bind_products(nn);
  bind_attention(nn);
}

}  // namespace anymetal::python
