#include <algorithm>

#include "runtime/device.h"
#include "runtime/programs/binding.h"
#include "runtime/programs/kernel.h"
#include "support/fail.h"

namespace anymetal::runtime {
namespace {

constexpr std::uint64_t kLongestAxis = UINT32_MAX;
constexpr std::uint64_t kMostThreads = INT64_MAX;
constexpr std::uint32_t kMostTextures = 128;
constexpr std::uint32_t kMostSamplers = 16;

std::string describe(const Size& size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

void check_threadgroup(const KernelState& kernel, const Size& size, std::uint32_t limit,
                       std::string_view whose) {
  const std::uint64_t threads = saturating_product(saturating_product(size.x, size.y), size.z);
  if (threads > limit) {
    fail<LimitError>(
        "kernel '{}': a threadgroup of {} has {} threads, and {} allows {}; use a smaller "
        "threadgroup",
        kernel.signature().name, describe(size), threads, whose, limit);
  }
}

// An indirect dispatch has any number of whole threadgroups, and code for the most runs fewer too.
backend::Grid largest_grid(const Size& threadgroup) {
  const auto along = [&](int axis) { return kLongestAxis - kLongestAxis % threadgroup[axis]; };
  return {{along(0), along(1), along(2)}, threadgroup};
}

}  // namespace

void check_limits(const Signature& signature, const Limits& limits) {
  if (signature.static_threadgroup_memory > limits.threadgroup_memory) {
    fail<LimitError>(
        "kernel '{}' declares {} bytes of threadgroup memory, and the limit is {}; use smaller "
        "threadgroup arrays",
        signature.name, signature.static_threadgroup_memory, limits.threadgroup_memory);
  }
  for (const Parameter& parameter : signature.parameters) {
    std::uint32_t slots = limits.buffers;
    if (takes_ids(parameter)) {
      slots = parameter.kind == Parameter::Kind::Texture ? kMostTextures : kMostSamplers;
    }
    if (const std::size_t last = parameter.index + indices_of(parameter) - 1; last >= slots) {
      fail<LimitError>("{} has index {}, and there are only {} slots; pass some {} in a struct",
                       place_of(signature, parameter).describe(), last, slots,
                       takes_ids(parameter) ? "of them" : "buffers by address");
    }
  }
}

std::optional<backend::Grid> grid_of(const Launch& launch, std::string_view kernel) {
  const bool by_threads = launch.grid != Launch::kUnset;
  const bool by_groups = launch.groups != Launch::kUnset;
  const std::array forms = {by_threads, by_groups, static_cast<bool>(launch.indirect)};
  if (const auto given = std::ranges::count(forms, true); given != 1) {
    fail<BindingError>(
        "kernel '{}': a launch needs exactly one of grid (in threads), groups (in threadgroups) "
        "and "
        "indirect, and has {}",
        kernel, given);
  }
  const Size& group = launch.threadgroup;
  if (std::min({group.x, group.y, group.z}) == 0) {
    fail<LimitError>("kernel '{}': a threadgroup of {} is empty; each extent must be at least 1",
                     kernel, describe(group));
  }
  Size threads = by_threads ? launch.grid : group;
  if (by_groups) {
    threads = {saturating_product(launch.groups.x, group.x),
               saturating_product(launch.groups.y, group.y),
               saturating_product(launch.groups.z, group.z)};
  }
  if (std::min({threads.x, threads.y, threads.z}) == 0) {
    return std::nullopt;
  }
  if (std::max({threads.x, threads.y, threads.z}) > kLongestAxis) {
    fail<LimitError>(
        "kernel '{}': a grid of {} threads is too long, since positions have 32 bits; keep each "
        "axis within {}",
        kernel, describe(threads), kLongestAxis);
  }
  if (saturating_product(threads.x * threads.y, threads.z) > kMostThreads) {
    fail<LimitError>("kernel '{}': a grid of {} has more than the limit of {} threads", kernel,
                     describe(threads), kMostThreads);
  }
  return backend::Grid{threads, group};
}

const backend::Pipeline& pipeline_for(KernelState& kernel, const Launch& launch,
                                      const backend::Grid& grid, backend::Variant of_arguments) {
  const DeviceState& device = *kernel.device();
  check_threadgroup(kernel, grid.threadgroup, device.info.limits.threads_per_threadgroup,
                    "the device");
  if (const std::uint32_t declared = kernel.signature().max_threads_per_threadgroup) {
    check_threadgroup(kernel, grid.threadgroup, declared, "its max_total_threads_per_threadgroup");
  }
  const backend::Pipeline& pipeline =
      kernel.pipeline(device.backend->compiler().variant_for(
                          launch.indirect ? largest_grid(grid.threadgroup) : grid),
                      of_arguments);
  check_threadgroup(kernel, grid.threadgroup, pipeline.max_threads_per_threadgroup(),
                    "its pipeline");
  return pipeline;
}

}  // namespace anymetal::runtime
