#include "kernels/fft/pass.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "kernels/fft/tables.h"
#include "support/rounding.h"

namespace anymetal::kernels::fft {
namespace {

constexpr std::int64_t kLanes = 32;

/// The complex numbers that threadgroup memory holds. Twice as many pass through it in two parts.
constexpr std::int64_t kCells = 4096;

/// The coordinate in which neighbouring transforms differ.
enum class Along { Inner, Done, Rest, Outer };

Along along_of(const Pass& pass) {
  return pass.inner > 1  ? Along::Inner
         : pass.done > 1 ? Along::Done
         : pass.rest > 1 ? Along::Rest
                         : Along::Outer;
}

struct Problem {
  std::int32_t outer;
  std::int32_t inner;
  std::array<float, 2> input_factors;
  std::array<float, 2> output_factors;
};

Problem problem_of(const Pass& pass) {
  return {static_cast<std::int32_t>(pass.outer),
          static_cast<std::int32_t>(pass.inner),
          {1, pass.conjugates_input ? -1.0f : 1.0f},
          {pass.scale, pass.conjugates_output ? -pass.scale : pass.scale}};
}

/// Whether the twiddles between passes come from a table, which a processor's cache should hold.
bool has_turns(const Pass& pass, const DeviceInfo& device) {
  return device.vector_lanes && pass.rest > 1 && pass.length * pass.rest <= 32768;
}

std::string settings_of(const Pass& pass, const Factors& stages, const DeviceInfo& device) {
  return fmt::format(
      "constant constexpr int kPoints = {}, kDone = {}, kLength = {}, kRest = {};\n"
      "constant constexpr int kSource = {}, kSink = {}, kChirps = {}, kAlong = {};\n"
      "constant constexpr bool kHasTurns = {};\n"
      "constant constexpr int kInputGap = {}, kOutputGap = {};\n"
      "constant constexpr int kStages = {}, kRadices[] = {{{}}};\n",
      pass.chirps != 0 || pass.source != Source::Complex || pass.sink != Sink::Complex
          ? pass.points
          : pass.done * pass.length * pass.rest,
      pass.done, pass.length, pass.rest, fmt::underlying(pass.source), fmt::underlying(pass.sink),
      pass.chirps, fmt::underlying(along_of(pass)), has_turns(pass, device), pass.input_gap,
      gap_of(pass, device), stages.size(), fmt::join(stages, ", "));
}

/// The roots of each order from 1 on, as far as the stages need them.
std::string roots_for(const Factors& stages) {
  std::string text = "constant constexpr float kRoots[][2] = {";
  for (std::int64_t n = 1; n <= std::ranges::max(stages); ++n) {
    for (std::int64_t k = 0; k < n; ++k) {
      text += fmt::format("{{{:.8e}f, {:.8e}f}},", root(k, n).real(), root(k, n).imag());
    }
  }
  return text + "};\n";
}

std::string text_of(std::string_view stem) {
  return embedded_text(kernels_files(), "kernels/", fmt::format("fft/{}", stem));
}

/// `text` gives what follows the butterflies, and depends on the settings alone.
const Kernel& kernel_for(std::string_view name, const std::string& settings, const Factors& radices,
                         const std::function<std::string()>& text, const Encoder& encoder) {
  return encoder.kernels.kernel(fmt::format("fft {} {}", name, settings), name, [&] {
    return kernels::Source{fmt::format("#include <metal_stdlib>\nusing namespace metal;\n{}{}{}",
                                       roots_for(radices), text_of("butterflies"), text()),
                           {.math_mode = MathMode::Safe}};
  });
}

Tables& tables_of(const Encoder& encoder) { return Tables::of(encoder.kernels.device()); }

/// Each of these is null for a pass that does not need it.
Value chirp_for(const Pass& pass, const Encoder& encoder) {
  return (pass.chirps & (kChirpsInput | kChirpsOutput)) != 0 ? tables_of(encoder).chirp(pass.points)
                                                             : Value();
}

Value spectrum_for(const Pass& pass, const Encoder& encoder) {
  return (pass.chirps & kFilters) != 0
             ? tables_of(encoder).chirp_spectrum(pass.points, pass.done * pass.length * pass.rest)
             : Value();
}

Value turns_for(const Pass& pass, const Encoder& encoder) {
  return has_turns(pass, encoder.device) ? tables_of(encoder).turns(pass.length, pass.rest)
                                         : Value();
}

std::uint64_t extent(std::int64_t n) { return static_cast<std::uint64_t>(n); }

/// How a kernel divides the transforms among its threads.
struct Schedule {
  std::string_view file;
  std::string_view kernel;
  Factors stages;
  std::string settings;
  Launch launch;

  std::string text() const { return settings + text_of("pass") + text_of(file); }
};

Schedule in_lanes(const Pass& pass, Factors stages) {
  const std::array extents = {pass.inner, pass.done, pass.rest, pass.outer};
  const std::int64_t across = extents.at(fmt::underlying(along_of(pass)));
  const std::int64_t others = pass.inner * pass.done * pass.rest * pass.outer / across;
  return {"lanes",
          "transform_in_lanes",
          std::move(stages),
          fmt::format("constant constexpr bool kIsNarrow = {};\n", across < kLanes),
          {.groups = {extent(ceil_div(across, kLanes)), extent(others)}, .threadgroup = {kLanes}}};
}

Schedule in_tiles(const Pass& pass, Factors stages) {
  const Along along = along_of(pass);
  const std::int64_t radix = std::max<std::int64_t>(stages.front(), 4);
  // Enough transforms for some SIMD groups; and of columns, for a line of the cache if they fit.
  std::int64_t count = std::max<std::int64_t>(128 * radix / pass.length, 1);
  if (along != Along::Outer) {
    count = static_cast<std::int64_t>(std::bit_floor(
        extent(std::max(count, std::clamp<std::int64_t>(kCells / pass.length, 4, 16)))));
  }
  // A stage of radix 1 only moves points. Without it, a thread would have a whole row to itself.
  if (stages.size() == 1 && (along == Along::Outer || along == Along::Rest)) {
    if (along == Along::Outer) {
      stages.insert(stages.begin(), 1);
    }
    stages.push_back(1);
  }
  const std::int64_t threads =
      std::min<std::int64_t>(round_up(ceil_div(count * pass.length, radix), kLanes), 512);
  const std::int64_t all = pass.inner * pass.done * pass.rest * pass.outer;
  return {"tiles",
          "transform_in_tiles",
          std::move(stages),
          fmt::format("constant constexpr int kCount = {}, kThreads = {}, kCells = {};\n", count,
                      threads, kCells),
          {.groups = {extent(ceil_div(all, count))}, .threadgroup = {extent(threads)}}};
}

Schedule schedule_of(const Pass& pass, const DeviceInfo& device) {
  Schedule schedule =
      (device.vector_lanes ? in_lanes : in_tiles)(pass, stages_for(device, pass.length));
  schedule.settings += settings_of(pass, schedule.stages, device);
  return schedule;
}

}  // namespace

std::int64_t gap_of(const Pass& pass, const DeviceInfo& device) {
  // Idle lanes write rows too, since a mask would keep whole registers from being transposed.
  return device.vector_lanes && along_of(pass) == Along::Rest
             ? (round_up(pass.rest, kLanes) - pass.rest) * pass.length
             : 0;
}

bool can_split(const DeviceInfo& device, std::int64_t length) {
  return device.vector_lanes || length <= kCells;
}

void encode(const Pass& pass, const Encoder& encoder) {
  const Schedule schedule = schedule_of(pass, encoder.device);
  const Kernel& kernel = kernel_for(
      schedule.kernel, schedule.settings, schedule.stages, [&] { return schedule.text(); },
      encoder);
  const Problem problem = problem_of(pass);
  const std::vector<Argument> arguments = {
      {"input", pass.input.as(std::nullopt)},
      {"output", pass.output.as(std::nullopt)},
      {"twiddles", tables_of(encoder).twiddles(schedule.stages)},
      {"chirp", chirp_for(pass, encoder)},
      {"spectrum", spectrum_for(pass, encoder)},
      {"turns", turns_for(pass, encoder)},
      {"problem", bytes_of(problem)}};
  encoder.commands().dispatch(kernel, schedule.launch, arguments);
}

bool can_fold(const Pass& first, const Pass& second, const DeviceInfo& device) {
  return device.vector_lanes && along_of(first) == Along::Rest && second.rest == 1 &&
         first.outer >= 4 * std::int64_t{device.compute_units} && first.input != second.output;
}

void encode_folded(const Pass& first, const Pass& second, const Encoder& encoder) {
  const Schedule down = schedule_of(first, encoder.device);
  const Schedule across = schedule_of(second, encoder.device);
  const Kernel& kernel = kernel_for(
      "transform_folded", down.settings + across.settings, std::max(down.stages, across.stages),
      [&] {
        return fmt::format("namespace first {{\n{}}}\nnamespace second {{\n{}}}\n{}", down.text(),
                           across.text(), text_of("folded"));
      },
      encoder);
  const Problem before = problem_of(first);
  const Problem after = problem_of(second);
  const std::vector<Argument> arguments = {
      {"input", first.input.as(std::nullopt)},
      {"between", first.output.as(std::nullopt)},
      {"output", second.output.as(std::nullopt)},
      {"first_twiddles", tables_of(encoder).twiddles(down.stages)},
      {"second_twiddles", tables_of(encoder).twiddles(across.stages)},
      {"chirp", chirp_for((first.chirps & kChirpsInput) != 0 ? first : second, encoder)},
      {"spectrum", spectrum_for(second, encoder)},
      {"turns", turns_for(first, encoder)},
      {"before", bytes_of(before)},
      {"after", bytes_of(after)}};
  encoder.commands().dispatch(
      kernel,
      {.groups = {std::uint64_t{4} * encoder.device.compute_units}, .threadgroup = {kLanes}},
      arguments);
}

void encode_split(const Pass& pass, const Encoder& encoder) {
  const std::string settings = settings_of(pass, {1}, encoder.device);
  const Kernel& kernel = kernel_for(
      "split_spectrum", settings, {1},
      [&] { return settings + text_of("pass") + text_of("split"); }, encoder);
  const Problem problem = problem_of(pass);
  encoder.commands().dispatch(
      kernel, {.grid = {extent(pass.points / 2 + 1), extent(pass.outer)}, .threadgroup = {128}},
      {{"input", pass.input.as(std::nullopt)},
       {"output", pass.output.as(std::nullopt)},
       {"problem", bytes_of(problem)}});
}

}  // namespace anymetal::kernels::fft
