#include "array/functions/sort_rows.h"

#include <bit>

#include "anymetal/array/functions.h"
#include "support/rounding.h"

namespace anymetal::array {
namespace {

// As in sort_keys.metal.
constexpr int kDigitBits = 8;
constexpr std::int64_t kDigits = 1 << kDigitBits;

// The elements that one thread of a processor takes, which repay the scan of their counts.
constexpr std::int64_t kSerialSpan = 1 << 16;

/// The fields of `Pass` in sort_keys.metal.
struct Pass {
  std::uint32_t length;
  std::uint32_t span;
  std::uint32_t parts;
  std::uint32_t shift;
  std::uint32_t bits;
  std::uint32_t flip;
};

/// A file of kernels, and the threadgroup that they are compiled for.
struct Plan {
  std::string_view file;
  std::string_view whole;  ///< The kernel that sorts whole rows; none if they take passes.
  bool is_by_element =
      false;  ///< Whether that has a thread for each element, or else a threadgroup for each row.
  std::int64_t threads = 1;
  std::int64_t items = 1;  ///< The elements that a thread holds.

  std::int64_t tile() const { return threads * items; }
};

DType word_of(DType type) {
  constexpr std::array kWords = {uint8, uint16, uint32, uint64};
  return kWords.at(std::countr_zero(size_of(type)));
}

/// The constants that tell sort_keys.metal how to order the type's bits.
std::string order_of(DType type) {
  const DType part = type.scalar;
  const bool is_unsigned = part == word_of(part);
  const std::uint32_t infinity = part == float32    ? 0x7f800000
                                 : part == bfloat16 ? 0x7f80
                                 : part == float16  ? 0x7c00
                                                    : 0;
  return fmt::format(
      "typedef {} Word;\n"
      "constant constexpr Word kSign = {:#x}ul;\n"
      "constant constexpr uint kInfinity = {:#x};\n"
      "constant constexpr bool kIsComplex = {};\n",
      msl_name_of(word_of(type)), is_unsigned ? 0 : std::uint64_t{1} << (8 * size_of(part) - 1),
      infinity, type.is_complex);
}

Plan plan_for(const DeviceInfo& device, DType type, std::int64_t length) {
  const std::int64_t lanes = device.simd_width;
  if (length <= (device.vector_lanes ? 6 : 32)) {
    return {.file = "sort_compared", .whole = "sort_tiny", .is_by_element = true, .threads = 128};
  }
  // A radix sort takes a pass for each byte, which costs as much as so many comparisons.
  const auto compared = static_cast<std::int64_t>((device.vector_lanes ? 128 : 32) * size_of(type));
  if (length <= compared) {
    return {.file = "sort_compared",
            .whole = "sort_short",
            .threads = lanes,
            .items = ceil_div(compared, lanes)};
  }
  if (device.vector_lanes) {
    return {.file = "sort_serial"};
  }
  // A tile of 16 KB and the counters of 8 SIMD groups fit in threadgroup memory.
  const std::int64_t most_threads = std::min(8 * lanes, kDigits);
  const std::int64_t tile =
      std::min(static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length))),
               most_threads * (size_of(type) == 8 ? 8 : 16));
  const std::int64_t threads = std::clamp(tile / 8, lanes, most_threads);
  return {.file = "sort_tiles",
          .whole = length <= tile ? "sort_tile" : "",
          .threads = threads,
          .items = ceil_div(tile, threads)};
}

class Sorter {
 public:
  Sorter(const Array& x, const SortOptions& options)
      : context_(context_of(x)),
        type_(x.dtype()),
        has_places_(options.has_places),
        length_(x.shape()[-1]),
        rows_(x.size() / length_),
        plan_(plan_for(context_.info(), type_, length_)),
        pass_{.length = static_cast<std::uint32_t>(length_),
              .span = static_cast<std::uint32_t>(span()),
              .parts = static_cast<std::uint32_t>(ceil_div(length_, span())),
              .shift = 0,
              .bits = static_cast<std::uint32_t>(
                  std::max(options.bits.value_or(8 * static_cast<int>(size_of(type_))), 1)),
              .flip = options.is_descending ? ~0U : 0} {}

  /// Of the elements as unsigned words.
  SortedRows sort(const Array& words) {
    if (plan_.whole.empty()) {
      return sort_by_passes(words);
    }
    SortedRows to = room_for(words);
    run(plan_.whole, plan_.is_by_element ? words.size() : rows_ * plan_.threads,
        {{0, bytes_of(pass_)},
         {1, words.input()},
         {2, to.values.output()},
         {3, to.places.output()}});
    return to;
  }

 private:
  /// The elements of a row that one threadgroup takes in a pass.
  std::int64_t span() const { return context_.info().vector_lanes ? kSerialSpan : plan_.tile(); }

  SortedRows room_for(const Array& words) const {
    return {allocate(context_, words.shape(), words.dtype()),
            allocate(context_, has_places_ ? words.shape() : Shape{1}, uint32)};
  }

  SortedRows sort_by_passes(const Array& words) {
    const std::int64_t threads = rows_ * pass_.parts * plan_.threads;
    // Only a serial kernel has a whole row here, and then it counts for itself.
    const bool is_counted = pass_.parts > 1;
    const Array counts =
        allocate(context_, is_counted ? Shape{rows_ * kDigits, pass_.parts} : Shape{1}, uint32);
    SortedRows from = {words, allocate(context_, {1}, uint32)};
    SortedRows to;
    for (pass_.shift = 0; pass_.shift < pass_.bits; pass_.shift += kDigitBits) {
      // The first two passes make the arrays that the others take turns with.
      if (pass_.shift <= kDigitBits) {
        to = room_for(words);
      }
      if (is_counted) {
        run("count_digits", threads,
            {{0, bytes_of(pass_)}, {1, from.values.input()}, {2, counts.output()}});
      }
      const Array totals = is_counted ? cumulative_sum(counts, -1, uint32) : counts;
      run("move_by_digit", threads,
          {{0, bytes_of(pass_)},
           {1, from.values.input()},
           {2, from.places.input()},
           {3, totals.input()},
           {4, to.values.output()},
           {5, to.places.output()}});
      std::swap(from, to);
    }
    return from;
  }

  void run(std::string_view name, std::int64_t threads, Arguments arguments) const {
    const std::string key = fmt::format("array {} {} {} {} {} {}", plan_.file, name, name_of(type_),
                                        has_places_, plan_.threads, plan_.items);
    const Kernel& kernel = context_.kernels().kernel(key, name, [&] {
      return array_source(fmt::format(
          "{}{}"
          "constant constexpr bool kHasPlaces = {};\n"
          "constant constexpr uint kLanes = {};\n"
          "constant constexpr uint kThreads = {};\n"
          "constant constexpr uint kItems = {};\n"
          "{}{}",
          msl_file("elements"), order_of(type_), has_places_, context_.info().simd_width,
          plan_.threads, plan_.items, msl_file("sort_keys"), msl_file(plan_.file)));
    });
    context_.commands().dispatch(kernel,
                                 {.grid = {static_cast<std::uint64_t>(threads)},
                                  .threadgroup = {static_cast<std::uint64_t>(plan_.threads)}},
                                 arguments);
    context_.encoded(rows_ * length_);
  }

  Context& context_;
  DType type_;
  bool has_places_;
  std::int64_t length_;
  std::int64_t rows_;
  Plan plan_;
  Pass pass_;
};

}  // namespace

SortedRows sort_rows(const Array& x, const SortOptions& options) {
  Tracing::refuse("sort");
  if (x.size() > INT32_MAX) {
    fail<LimitError>("sort takes fewer than 2^31 elements, not {}; work on parts", x.size());
  }
  const auto lock = context_of(x).lock();
  // Any byte but 0 is a true bool.
  const Array dense = contiguous(x.dtype() == bool_ ? astype(x, uint8) : x);
  const SortedRows sorted = Sorter(dense, options).sort(dense.view(word_of(x.dtype())));
  return {sorted.values.view(x.dtype()), options.has_places ? sorted.places : Array()};
}

}  // namespace anymetal::array
