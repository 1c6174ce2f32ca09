#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "anymetal/array.h"

/// \file
/// Kernels for language-model inference. They take float32, float16 or bfloat16 arrays, sum in
/// float, and encode into the device's batch without waiting. Operands that do not fit are an
/// OperandError.

namespace anymetal::nn {

using OptionalArray = std::optional<Array>;

/// A row that is all minus infinity gives zeros.
ANYMETAL_API Array softmax(const Array& x, int axis = -1);

/// `x / sqrt(mean(x^2) + eps) * weight` along the last axis.
ANYMETAL_API Array rms_norm(const Array& x, const Array& weight, float eps = 1e-6f);

/// `(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis.
ANYMETAL_API Array layer_norm(const Array& x, const Array& weight, const OptionalArray& bias = {},
                              float eps = 1e-5f);

/// How a model stretches its rotary frequencies for a longer context. The kinds and the names are
/// those of the `rope_parameters` in a Hugging Face configuration.
struct RopeScaling {
  enum class Kind { Linear, Dynamic, Yarn, LongRope, Llama3, Proportional };

  Kind kind = Kind::Linear;
  double factor = 1;
  int original_length = 0;  ///< The context that it was trained on. Not for Linear or Proportional.
  /// Dynamic and LongRope depend on the length so far. It is `offset` plus that of `x`, unless
  /// given here, as it must be with `positions`.
  std::optional<int> length;
  std::optional<double> attention_factor;  ///< Scales what turns; Yarn and LongRope derive one.
  double beta_fast = 32;                   ///< Yarn, as are the next four.
  double beta_slow = 1;
  double mscale = 0;
  double mscale_all_dim = 0;
  bool truncate = true;
  double low_freq_factor = 1;  ///< Llama3, as is the next.
  double high_freq_factor = 4;
  std::vector<double> short_factor;  ///< LongRope, as is the next: one for each pair.
  std::vector<double> long_factor;
  double partial_rotary_factor = 1;  ///< Proportional: the share of the pairs that turn.
};

struct RopeOptions {
  int offset = 0;  ///< Added to each position.
  float base = 10000;
  std::optional<int> dims;   ///< How many leading channels turn; by default all.
  bool interleaved = false;  ///< Pairs neighbours, instead of the two halves.
  OptionalArray positions;   ///< int32 or int64 [batch, length]; by default 0, 1, ...
  std::optional<RopeScaling> scaling;
};

/// Rotary position embedding of [batch, heads, length, dim].
ANYMETAL_API Array rope(const Array& x, const RopeOptions& options = {});

enum class Activation { Silu, Gelu, GeluTanh, Relu, Sigmoid };

/// `activation(gate) * up`. Without `up`, the two are the halves of `gate`'s last axis.
ANYMETAL_API Array gated(const Array& gate, const OptionalArray& up = {},
                         Activation activation = Activation::Silu);

/// The rows of `table` that int32 or int64 `tokens` name. A token outside it gives a row of NaN.
ANYMETAL_API Array embedding(const Array& table, const Array& tokens);

struct SampleOptions {
  float temperature = 1;  ///< 0 takes the first of the largest logits.
  int top_k = 0;          ///< Keeps the k largest, and their ties; 0 keeps all.
  float top_p = 1;        ///< Of those, keeps the fewest that have this probability.
  /// The same seed gives the same draw. With none, each call takes a new one from the system.
  std::optional<std::uint64_t> seed;
};

/// An int32 token for each row of logits; -1 for one with a NaN, or with nothing to draw.
ANYMETAL_API Array sample(const Array& logits, const SampleOptions& options = {});

/// How weights are stored. Of the codes in a byte, the lowest comes first.
enum class Format {
  Dense,
  Int4,   ///< `code * scale + bias`, with unsigned codes.
  Int8,   ///< The same.
  Fp8,    ///< E4M3 codes times a scale.
  Mxfp4,  ///< E2M1 codes times a uint8 E8M0 scale.
  Int2,   ///< As Int4.
};

/// A matrix [outputs, inputs], or one for each expert. Each scale and bias serves a group of
/// neighbouring inputs, a multiple of 32.
class ANYMETAL_API Weights {
 public:
  Weights(Array dense) : Weights(Format::Dense, std::move(dense), {}) {}

  /// Quantised weights from uint8 `codes`, as a checkpoint holds them.
  Weights(Format format, Array codes, OptionalArray scales, OptionalArray biases = {});

  Format format() const { return format_; }
  const Shape& shape() const { return shape_; }
  const Array& codes() const { return codes_; }
  const OptionalArray& scales() const { return scales_; }
  const OptionalArray& biases() const { return biases_; }

 private:
  Format format_;
  Shape shape_;
  Array codes_;
  OptionalArray scales_;
  OptionalArray biases_;
};

/// Rounds to the nearest code. By default a group is 64 inputs, or 32 for MXFP4.
ANYMETAL_API Weights quantize(const Array& weights, Format format, std::optional<int> group = {});

ANYMETAL_API Array dequantize(const Weights& weights, DType dtype = float32);

/// `x weights^T + add`, where `add` is a bias [outputs] or a residual of the result's shape.
ANYMETAL_API Array linear(const Array& x, const Weights& weights, const OptionalArray& add = {});

struct AttentionOptions {
  bool causal = false;         ///< The last query sees all keys, the one before it one fewer, ...
  std::optional<float> scale;  ///< By default `1 / sqrt(dim)`.
  /// Broadcasts to [batch, heads, queries, keys]. False hides a key; a float is added to its score.
  OptionalArray mask;
  /// For each query head, the score of one more key, which all queries see and which has no value.
  OptionalArray sinks;
};

/// Attention on [batch, heads, length, dim]. Neighbouring heads of `q` may share one of `k` and
/// `v`, and `v` may have another `dim`. A query that sees no key gives zeros. If `v` is a view of
/// the first channels of a contiguous `k`, as in latent attention, they are read once.
ANYMETAL_API Array attention(const Array& q, const Array& k, const Array& v,
                             const AttentionOptions& options = {});

struct CacheOptions {
  int batch = 1;
  int heads = 1;
  int capacity = 0;  ///< The most tokens in one sequence.
  int dim = 0;
  std::optional<int> page_size;  ///< Tokens in a page. Without it the cache is contiguous.
  std::optional<int> pages;      ///< That all sequences share; by default enough to fill them.
  DType dtype = float16;
  Device device;                 ///< By default `Device::open()`.
  std::optional<int> value_dim;  ///< By default `dim`.
  bool latent = false;  ///< The values are the keys' first `value_dim` channels, and take no room.
};

/// The keys and values of a batch of sequences, each with its own length. Where a call takes a
/// `sequence`, it concerns that one alone, and arrays have a batch of 1. Any thread may use it.
class ANYMETAL_API KVCache {
 public:
  explicit KVCache(const CacheOptions& options);
  KVCache(KVCache&&) noexcept;
  KVCache& operator=(KVCache&&) noexcept;
  ~KVCache();

  /// Adds [batch, heads, length, dim] in place. With no room, throws LimitError and adds nothing.
  void append(const Array& k, const Array& v, std::optional<int> sequence = {});

  /// The same for a latent cache.
  void append(const Array& k, std::optional<int> sequence = {});

  /// Forgets all but the first `length` tokens, and frees the pages that held them.
  void truncate(int length = 0, std::optional<int> sequence = {});

  /// `attention` on what the cache holds. For a mask, `keys` is the greatest length.
  Array attend(const Array& q, const AttentionOptions& options = {},
               std::optional<int> sequence = {}) const;

  std::vector<int> lengths() const;
  int free_pages() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct DeltaRuleOptions {
  OptionalArray initial_state;  ///< float32 [batch, value heads, key dim, value dim].
  std::optional<float> scale;   ///< By default `1 / sqrt(key dim)`.
  bool normalize = false;       ///< Scales each row of `q` and `k` to length 1 first.
  std::optional<bool> chunked;  ///< By default, from 16 tokens on.
};

/// The output and the final state, from [batch, length, heads, dim]. `beta` is [batch, length,
/// heads], and so is the log decay `g`, unless it has a last axis of key channels.
ANYMETAL_API std::pair<Array, Array> gated_delta_rule(const Array& q, const Array& k,
                                                      const Array& v, const Array& g,
                                                      const Array& beta,
                                                      const DeltaRuleOptions& options = {});

struct ConvOptions {
  OptionalArray bias;
  OptionalArray initial_state;  ///< The inputs before these: [batch, taps - 1, channels].
  bool silu = true;
};

/// Convolves each channel of [batch, length, channels] with its row of `weight` [channels, taps],
/// whose last tap meets the current token. Gives the output and the final state.
ANYMETAL_API std::pair<Array, Array> causal_conv(const Array& x, const Array& weight,
                                                 const ConvOptions& options = {});

/// What makes an expert's score of its logit.
enum class Scoring { Softmax, Sigmoid, SqrtSoftplus };

struct RouterOptions {
  Scoring scoring = Scoring::Softmax;
  OptionalArray bias;  ///< [experts]. Added to the scores for the choice, but not to the weights.
  /// The experts form `groups` runs, and only those of the best `top_groups` are chosen. A group
  /// is as good as its best expert or, with a bias, as its best two together.
  int groups = 1;
  int top_groups = 1;
  float scale = 1;  ///< Multiplies the weights, after they are normalised.
};

/// Each row's `top_k` int32 experts, best first, and their scores as float32 weights, which sum to
/// 1 if normalised.
ANYMETAL_API std::pair<Array, Array> route(const Array& logits, int top_k, bool normalize = true,
                                           const RouterOptions& options = {});

struct MixtureOptions {
  int top_k = 2;
  bool normalize = true;
  Activation activation = Activation::Silu;
  RouterOptions router;
};

/// The weighted sum of each token's experts, chosen by `route(logits)`. `gate_up` is [experts,
/// 2 * inner, hidden] and `down` is [experts, hidden, inner]. At most six dispatches.
ANYMETAL_API Array mixture_of_experts(const Array& x, const Array& logits, const Weights& gate_up,
                                      const Weights& down, const MixtureOptions& options = {});

}  // namespace anymetal::nn
