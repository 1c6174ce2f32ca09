// Placeholders, constants, variables, their optimisers, and random numbers.
#include <cstring>
#include <random>

#include "mps/graph/call.h"

namespace anymetal::mps {
namespace {

constexpr std::int64_t kStateWords = 7;

Shape shape_of(const Call& c) { return c.has("shape") ? checked(c.integers("shape")) : Shape(); }

/// Codes of 4 bits, the low one first, as a byte each.
std::vector<std::int8_t> unpacked(const std::uint8_t* bytes, std::int64_t count, bool has_sign) {
  std::vector<std::int8_t> codes(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const int code = (bytes[i / 2] >> (i % 2 * 4)) & 15;
    codes[i] = static_cast<std::int8_t>(has_sign && code >= 8 ? code - 16 : code);
  }
  return codes;
}

Integers decoded(const void* bytes, DType type, std::int64_t count) {
  const std::size_t size = size_of(type);
  const bool has_sign = (data_type_for(type) & MPS::DataTypeSignedBit) != 0;
  Integers integers(count);
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(bytes) + i * size, size);
    const std::size_t spare = has_sign ? 64 - 8 * size : 0;
    integers[i] = static_cast<std::int64_t>(bits << spare) >> spare;
  }
  return integers;
}

/// Moves the node's data to the device. Gives the integers of a small one.
std::optional<Integers> upload(Node& node) {
  const Measure none;
  const Call c(node, {}, none, nullptr);
  const Shape shape = checked(c.integers("shape"));
  const auto declared = static_cast<MPS::DataType>(c.integer("dataType"));
  const auto data = keep(dynamic_cast<const NS::Data*>(node.setting("data")->object.get()));
  const std::size_t length = (shape.volume() * MPS::DataTypeBitsCount(declared) + 7) / 8;
  if (data->length() < length) {
    refuse("the shape {} takes {} bytes of this type, and the data has {}", to_string(shape),
           length, data->length());
  }
  const void* bytes = data->bytes();
  std::vector<std::int8_t> codes;
  if (declared == MPS::DataTypeInt4 || declared == MPS::DataTypeUInt4) {
    codes = unpacked(static_cast<const std::uint8_t*>(bytes), shape.volume(),
                     declared == MPS::DataTypeInt4);
    bytes = codes.data();
    std::ranges::find(node.settings, "dataType", &Setting::name)->integers[0] += 4;
  }
  node.memory = new_elements(graph_device(), c.type(), shape, bytes);
  std::erase_if(node.settings, [](const Setting& setting) { return setting.name == "data"; });
  if (c.type() == float32 && shape.volume() <= kMostFolded && node.definition->name == "constant") {
    node.floats.resize(shape.volume());
    data->getBytes(node.floats.data(), length);
  }
  if (!kIntegers.contains(c.type()) || shape.volume() > kMostFolded) {
    return std::nullopt;
  }
  return decoded(bytes, c.type(), shape.volume());
}

Array stored(const Call& c) {
  const Elements& memory = *c.node.memory;
  return c.encoding != nullptr ? memory.in(*c.encoding) : blank(memory.shape, memory.type);
}

void prepare_constant(Node& node) {
  const Measure none;
  const Call c(node, {}, none, nullptr);
  if (c.has("data")) {
    node.integers = upload(node);
  } else if (kIntegers.contains(c.type()) && shape_of(c).volume() <= kMostFolded) {
    node.integers =
        Integers(shape_of(c).volume(), saturated(c.number("scalar"), c.type()).as<std::int64_t>());
  }
}

Array constant(const Call& c) {
  if (c.node.memory) {
    return stored(c);
  }
  const bool is_complex = c.has("imaginaryPart");
  const DType type = c.type(is_complex ? complex64 : float32);
  const Scalar value = is_complex ? std::complex(c.number("scalar"), c.number("imaginaryPart"))
                                  : saturated(c.number("scalar"), type);
  return full(shape_of(c), value, {.dtype = type, .device = graph_device()});
}

void prepare_variable(Node& node) {
  if (node.operands.empty()) {
    required(node.setting("data"), "data");
    upload(node);
  } else if (const Tensor& first = *node.operands[0].get(); first.is_static()) {
    node.memory = new_elements(graph_device(), first.type, *first.probes[0]);
  } else {
    refuse("the tensor's shape must be known before a run");
  }
}

/// One that is made from a tensor takes its value in the first run.
Array variable(const Call& c) {
  if (c.encoding != nullptr && !c.operands.empty() && c.node.uses++ == 0) {
    assign(stored(c), c[0]);
  }
  return stored(c);
}

void prepare_assignment(Node& node) {
  const Definition* source = required(node.assigned(), "the variable")->node->definition;
  if (source->name != "variable") {
    refuse("a {} cannot be assigned; make it with variableWithData", source->name);
  }
}

Array fitted_to(const Array& variable, const Array& value) {
  require_one_type(std::array{variable, value});
  return value.size() == variable.size() ? reshape(value, variable.shape())
                                         : broadcast_to(value, variable.shape());
}

Array descended(const Call& c) {
  return astype(wide(c[1]) - wide(c["rate"]) * wide(c["gradient"]), c[1].dtype());
}

ArrayList adam(const Call& c) {
  const Array gradient = wide(c["gradient"]);
  const Array beta1 = wide(c["beta1"]);
  const Array beta2 = wide(c["beta2"]);
  const Array momentum = beta1 * wide(c["momentum"]) + (1 - beta1) * gradient;
  const Array velocity = beta2 * wide(c["velocity"]) + (1 - beta2) * square(gradient);
  const bool keeps_most = c.has("maximumVelocity");
  const Array most = keeps_most ? maximum(wide(c["maximumVelocity"]), velocity) : velocity;
  Array rate = wide(c["rate"]);
  if (c.has("beta1Power")) {
    rate = rate * sqrt(1 - wide(c["beta2Power"])) / (1 - wide(c["beta1Power"]));
  }
  ArrayList results = {wide(c["values"]) - rate * momentum / (sqrt(most) + wide(c["epsilon"])),
                       momentum, velocity, most};
  results.resize(keeps_most ? 4 : 3);
  for (Array& result : results) {
    result = astype(result, c["values"].dtype());
  }
  return results;
}

ArrayList adam_outline(const Call& c) {
  return ArrayList(c.has("maximumVelocity") ? 4 : 3, c["values"]);
}

template <class Word>
Array host_array(const Call& c, const std::vector<Word>& words) {
  return c.encoding != nullptr ? asarray(words, {.device = graph_device()})
                               : blank({std::ssize(words)}, dtype_of<Word>());
}

/// A 1, and then the two halves of the low counter, of the high one and of the key.
Array philox_state(const Call& c) {
  std::vector<std::int32_t> words = {1};
  for (const char* name : {"counterLow", "counterHigh", "key"}) {
    const std::int64_t number = c.integer(name, 0);
    words.insert(words.end(),
                 {static_cast<std::int32_t>(number), static_cast<std::int32_t>(number >> 32)});
  }
  return host_array(c, words);
}

Array drawn(const Array& bits, const MPS::GraphRandomOpDescriptor& form) {
  const DType type = dtype_for(form.dataType());
  const bool is_uniform = form.distribution() == MPS::GraphRandomDistributionUniform;
  if (is_uniform && type == int32 && form.minInteger() <= form.maxInteger() &&
      form.minInteger() >= INT32_MIN && form.maxInteger() <= INT32_MAX) {
    const std::uint64_t count = form.maxInteger() - form.minInteger() + 1;
    return astype(astype(bits % count, int64) + form.minInteger(), type);
  }
  if (!is_float(type)) {
    refuse("it draws floats, or uniform int32 from minInteger up to maxInteger, and not this {}",
           name_of(type));
  }
  if (is_uniform) {
    return uniform(bits, form.min(), form.max(), type);
  }
  return normal(bits,
                form.distribution() == MPS::GraphRandomDistributionNormal
                    ? Normal{form.mean(), form.standardDeviation()}
                    : Normal{form.mean(), form.standardDeviation(), form.min(), form.max()},
                type);
}

void prepare_random(Node& node) {
  if (node.setting("seed") == nullptr) {
    std::random_device source;
    node.settings.push_back({"seed", {std::uniform_int_distribution<std::int64_t>()(source)}});
  }
  if (node.setting("descriptor") == nullptr) {
    node.settings.push_back(
        {.name = "descriptor", .object = NS::TransferPtr(MPS::GraphRandomOpDescriptor::alloc())});
  }
}

/// Without a state, each run goes on in the node's own stream.
ArrayList random(const Call& c) {
  const Shape shape = checked(c.integers("shape"));
  const auto& form = c.descriptor<MPS::GraphRandomOpDescriptor>();
  const auto count = static_cast<std::uint64_t>(shape.volume());
  if (c.has("state") && (c[0].dtype() != int32 || c[0].shape() != Shape{kStateWords})) {
    refuse("the state is {} {}; it must be int32 ({},)", name_of(c[0].dtype()),
           to_string(c[0].shape()), kStateWords);
  }
  if (c.encoding == nullptr) {
    ArrayList results = c.operands;
    results.insert(results.begin(), drawn(blank(shape, uint64), form));
    return results;
  }
  if (!c.has("state")) {
    const auto seed = static_cast<std::uint64_t>(c.integer("seed"));
    return {drawn(random_bits(shape, seed, c.node.uses.fetch_add(count), graph_device()), form)};
  }
  const Array words = astype(c[0], uint32).eval();
  const auto pair = [&](int low) {
    return astype(words[low], uint64) | (astype(words[low + 1], uint64) << 32);
  };
  const Array next = pair(1) + count;
  const Array place = coordinates(kStateWords, 0, 1);
  return {
      drawn(random_bits(shape, philox(pair(5), pair(3)).eval(), pair(1), graph_device()), form),
      where(place == 1, astype(next, int32), where(place == 2, astype(next >> 32, int32), c[0]))};
}

}  // namespace

Definitions source_operations() {
  return {
      {"placeholder", [](const Call& /*c*/) -> Array { refuse("the targets need a feed for it"); }},
      {.name = "constant", .run = constant, .prepare = prepare_constant},
      {.name = "variable", .run = variable, .prepare = prepare_variable},
      {.name = "assignVariable",
       .run = [](const Call& c) { return fitted_to(c[0], c[1]); },
       .prepare = prepare_assignment},
      {"stochasticGradientDescent", descended},
      {.name = "applyStochasticGradientDescent",
       .run = [](const Call& c) { return fitted_to(c[1], descended(c)); },
       .prepare = prepare_assignment},
      {"adam", adam, adam_outline},
      {"shape",
       [](const Call& c) {
         return host_array(c, std::vector<std::int32_t>(c[0].shape().begin(), c[0].shape().end()));
       }},
      {"randomPhiloxState", philox_state},
      {.name = "random", .run = random, .prepare = prepare_random},
  };
}

}  // namespace anymetal::mps
