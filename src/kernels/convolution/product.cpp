#include <algorithm>

#include "kernels/convolution/methods.h"
#include "kernels/convolution/product_program.h"
#include "support/rounding.h"

namespace anymetal::kernels::convolution {
namespace {

/// Records, and the rows of an operand, are multiples of this.
constexpr std::int64_t kChunk = 8;

/// No tile is wider, so with this many more places each reads only what was written.
constexpr std::int64_t kSparePlaces = 256;

/// How records.metal lays the input out. A record has either all taps of a place, or one column of
/// them; the product then takes a turn for each column, and neighbouring places share records.
struct Layout {
  Window window;  ///< Of a record.
  std::int64_t turns = 1;
  std::int64_t step = 1;   ///< Records from a place to the next.
  std::int64_t reach = 0;  ///< Records from a place's first to its last.
  std::int64_t pitch;      ///< Places in a row, some of which may be dropped.
  std::int64_t record;

  Layout(const Problem& problem, bool takes_turns)
      : window(problem.window), pitch(problem.y.extents[2]) {
    if (takes_turns) {
      turns = std::exchange(window.taps[2], 1);
      step = std::exchange(window.stride[2], 1);
      reach = (turns - 1) * std::exchange(window.dilation[2], 1);
      const std::int64_t span = (pitch - 1) * step + reach + 1;
      // The zeros that end a row also begin the next.
      const std::int64_t shared = std::max<std::int64_t>(
          std::min(window.padding[2], span - window.padding[2] - problem.x.extents[2]), 0);
      pitch = std::max(pitch, ceil_div(span - shared, step));
    }
    record = round_up(problem.filter.channels * volume(window.taps), kChunk);
  }

  /// The lines of `step` records that so many places need.
  std::int64_t lines_for(std::int64_t places) const { return places + kSparePlaces + reach / step; }

  /// For a row of the result, in the time that it takes to copy an element.
  double cost(const Problem& problem) const {
    constexpr double kTurn = 96;            // Filling a product's pipeline, for each place.
    constexpr double kProduct = 1.0 / 256;  // A multiply-add.
    const auto real = [](std::int64_t n) { return static_cast<double>(n); };
    return real(pitch) * (real(step) * real(record) +
                          real(turns) * (kTurn + real(record * problem.filter.outputs) * kProduct));
  }
};

Layout cheaper_layout(const Problem& problem) {
  const Layout whole(problem, false);
  const Layout shared(problem, true);
  return shared.turns > 1 && shared.cost(problem) < whole.cost(problem) ? shared : whole;
}

void multiply(const ProductProgram& program, const GemmSize& size, std::int64_t turns,
              std::int64_t layers, std::vector<Argument> arguments, const Encoder& encoder) {
  const Kernel& kernel =
      encoder.kernels.kernel(program.key(), std::cref(program), {.math_mode = MathMode::Safe});
  arguments.insert(arguments.end(), {{"outputs", size.m},
                                     {"places", size.n},
                                     {"K", size.k},
                                     {"groups", size.count},
                                     {"turns", turns},
                                     {"layers", layers}});
  const GemmTile& tile = program.tile;
  encoder.commands().dispatch(
      kernel,
      {.groups = size_3d(ceil_div(size.m, tile.rows) * ceil_div(size.n, tile.columns), size.count,
                         layers),
       .threadgroup = size_3d(tile.threads)},
      arguments);
}

bool is_aligned(const Buffer& buffer) { return buffer.address() % 16 == 0; }

Buffer weights_for(const Problem& problem, const Layout& layout, const Encoder& encoder) {
  const bool suit = problem.has_plain_weights() && problem.filter.channels == layout.record &&
                    layout.turns == 1 && is_aligned(problem.weights);
  return suit ? problem.weights
              : arranged_weights(problem, {problem.x.type, false, layout.record, layout.turns},
                                 encoder);
}

/// A pointwise convolution of contiguous images with aligned rows needs no copy of them.
bool encode_in_place(const Problem& problem, const Layout& layout, const Encoder& encoder) {
  const Images& x = problem.x;
  const std::int64_t places = x.extents[2];
  const GemmSize size{x.type,         problem.filter.outputs, places, problem.filter.channels,
                      problem.groups, /*is_wide=*/false};
  if (volume(problem.window.taps) * volume(problem.window.stride) != 1 ||
      problem.window.padding != Extents{} || x.extents != problem.y.extents || !x.is_contiguous() ||
      volume(x.extents) != places || places % kChunk != 0 || size.k % kChunk != 0 || places < 128 ||
      !is_aligned(x.buffer) || !is_aligned(problem.y.buffer) ||
      x.count * std::max(x.image_stride, problem.y.image_stride) > kMostElements) {
    return false;
  }
  GemmSize all = size;
  all.count *= x.count;
  const GemmPlan plan = plan_gemm(encoder.device, all);
  if (plan.splits > 1) {
    return false;
  }
  multiply({x.type, plan.tile, true, false, static_cast<bool>(problem.bias)}, size, 1, x.count,
           {{"W", weights_for(problem, layout, encoder)},
            {"X", x.buffer},
            {"bias", or_null(problem.bias)},
            {"Y", problem.y.buffer}},
           encoder);
  return true;
}

void gather_records(const Problem& problem, const Layout& layout, std::int64_t records,
                    const Buffer& to, const Encoder& encoder) {
  constexpr std::int64_t kThreads = 256;
  constexpr std::int64_t kBytesOfPair = 128;
  const struct {
    Divisor channels;
    std::int32_t record;
    std::int32_t records;
  } sizes{problem.filter.channels, static_cast<std::int32_t>(layout.record),
          static_cast<std::int32_t>(records)};
  const Extents& results = problem.y.extents;
  const Geometry geometry(problem.x, results, layout.window);
  const Lattice lattice({results[0], results[1], layout.pitch * layout.step}, 1);
  const auto element = static_cast<std::int64_t>(size_of(problem.x.type));
  Variant("records", "gather_records", problem.x, layout.window)
      .set("kIsWhole", problem.filter.channels * element % 16 == 0)
      .dispatch(encoder,
                {.groups = size_3d(ceil_div(2 * records, kThreads),
                                   ceil_div(layout.record * element, kBytesOfPair), problem.groups),
                 .threadgroup = {kThreads}},
                {{"x", problem.x.buffer},
                 {"to", to},
                 {"g", bytes_of(geometry)},
                 {"lattice", bytes_of(lattice)},
                 {"p", bytes_of(sizes)}});
}

void encode_share(const Problem& problem, const Layout& layout, const Buffer& weights,
                  const Buffer& copy, const Encoder& encoder) {
  const Images& y = problem.y;
  const std::int64_t height = y.extents[0] * y.extents[1];
  const GemmSize size{.type = y.type,
                      .m = problem.filter.outputs,
                      .n = round_up(y.count * height * layout.pitch, kChunk),
                      .k = layout.record,
                      .count = problem.groups,
                      .is_wide = false,
                      .is_b_transposed = true};
  const std::int64_t lines = layout.lines_for(size.n);
  const std::int64_t length = layout.step * layout.record;
  gather_records(problem, layout, lines * layout.step, copy, encoder);

  // If the product is worth splitting, each split takes one turn, or a part of one.
  GemmSize planned = size;
  planned.k *= layout.turns;
  GemmPlan plan = plan_gemm(encoder.device, planned);
  std::int64_t splits = plan.splits;
  if (splits > 1 && layout.turns > 1) {
    planned = size;
    planned.count *= layout.turns;
    plan = plan_gemm(encoder.device, planned);
    splits = plan.splits * layout.turns;
  }
  const bool is_split = splits > 1;
  const Buffer parts =
      is_split ? encoder.allocate(splits * y.channels * size.n * sizeof(float)) : Buffer();
  std::vector<Argument> arguments = {
      {"W", weights},
      {"X", copy.view(0, problem.groups * lines * length * size_of(y.type))},
      {"Y", is_split ? parts : y.buffer},
      {"X_lines", lines},
      {"X_length", length},
      {"step", layout.step},
      {"dilation", problem.window.dilation[2]}};
  if (is_split) {
    arguments.push_back({"depth", round_up(plan.depth, 64)});
  } else {
    arguments.insert(arguments.end(), {{"bias", or_null(problem.bias)},
                                       {"pitch", layout.pitch},
                                       {"width", y.extents[2]},
                                       {"height", height},
                                       {"area", volume(y.extents)},
                                       {"images", y.count}});
  }
  multiply({y.type, plan.tile, false, is_split, !is_split && problem.bias}, size, layout.turns,
           splits, std::move(arguments), encoder);
  if (is_split) {
    const Geometry geometry(problem.x, y.extents, {});
    Variant("join", "join_parts", y, {})
        .set("kHasBias", static_cast<bool>(problem.bias))
        .dispatch(encoder, Lattice(y.extents, y.channels), y.count,
                  {{"parts", parts},
                   {"bias", or_null(problem.bias)},
                   {"y", y.buffer},
                   {"g", bytes_of(geometry)},
                   {"p", List{{splits, layout.pitch, size.n}}}});
  }
}

}  // namespace

bool encode_as_product(const Problem& problem, const Encoder& encoder) {
  const Layout layout = cheaper_layout(problem);
  if (encode_in_place(problem, layout, encoder)) {
    return true;
  }
  const std::int64_t places = problem.y.extents[0] * problem.y.extents[1] * layout.pitch;
  const std::int64_t record = layout.record * problem.groups;
  if (layout.lines_for(places) > kMostElements / record / layout.step ||
      places > kMostElements / problem.y.channels ||
      layout.turns * layout.record > kMostElements / problem.y.channels) {
    return false;
  }
  const std::int64_t share =
      share_of(problem.x.count, places * std::max(layout.step * record, problem.y.channels),
               temporary_budget(encoder.device));
  const Buffer weights = weights_for(problem, layout, encoder);
  const Buffer copy = encoder.allocate(layout.lines_for(round_up(share * places, kChunk)) *
                                       layout.step * record * size_of(problem.x.type));
  for (std::int64_t first = 0; first < problem.x.count; first += share) {
    Problem part = problem;
    part.x = problem.x.share(first, share);
    part.y = problem.y.share(first, share);
    encode_share(part, layout, weights, copy, encoder);
  }
  return true;
}

}  // namespace anymetal::kernels::convolution
