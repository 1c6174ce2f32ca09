#include "kernels/fft/plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "support/rounding.h"

namespace anymetal::kernels::fft {
namespace {

constexpr std::int64_t kLargestButterfly = 31;

/// The largest first. What has no butterflies counts as one.
Factors primes_of(std::int64_t n) {
  Factors primes;
  for (std::int64_t prime = 2; prime <= kLargestButterfly; ++prime) {
    for (; n % prime == 0; n /= prime) {
      primes.push_back(prime);
    }
  }
  if (n > 1) {
    primes.push_back(n);
  }
  std::ranges::reverse(primes);
  return primes;
}

/// Deals the primes out, each to the factor that is smallest so far.
std::optional<Factors> deal(const Factors& primes, std::size_t count, std::int64_t most) {
  Factors factors(count, 1);
  for (const std::int64_t prime : primes) {
    std::int64_t& least = *std::ranges::min_element(factors);
    if (least > 1 && least * prime > most) {
      return std::nullopt;
    }
    least *= prime;
  }
  std::ranges::sort(factors, std::greater());
  return factors;
}

/// Few factors, at least `fewest`, that are nearly equal and either prime or at most `most`.
Factors even_factors(std::int64_t n, std::int64_t most, std::size_t fewest = 1) {
  const Factors primes = primes_of(n);
  for (std::size_t count = fewest;; ++count) {
    if (std::optional<Factors> factors = deal(primes, count, most)) {
      return *std::move(factors);
    }
  }
}

}  // namespace

bool has_butterflies(std::int64_t n) { return n == 1 || primes_of(n).front() <= kLargestButterfly; }

std::int64_t padded_length(const DeviceInfo& device, std::int64_t n) {
  std::int64_t best = 0;
  double least = INFINITY;
  for (const std::int64_t odd : {1, 3, 5, 7, 9, 15, 25, 45}) {
    const auto twos = std::bit_ceil(static_cast<std::uint64_t>((2 * n - 2) / odd + 1));
    const std::int64_t length = odd * static_cast<std::int64_t>(twos);
    const std::size_t steps = stages_for(device, length).size() +
                              4 * passes_for(device, INT32_MAX, length, 1, true).size();
    if (const double cost = static_cast<double>(length * steps); cost < least) {
      best = length;
      least = cost;
    }
  }
  return best;
}

Factors passes_for(const DeviceInfo& device, std::int64_t outer, std::int64_t n, std::int64_t inner,
                   bool is_padded) {
  if (!device.vector_lanes) {
    // A threadgroup holds 8,192 points, and needs four neighbouring columns to fill a sector.
    // Such a threadgroup is alone on its multiprocessor, so two passes of it lose to three.
    return n <= (inner == 1 ? 8192 : 2048) ? Factors{n} : even_factors(n, 1024, 2);
  }
  // Each lane has a transform, in 256 bytes of the cache for each point.
  constexpr std::int64_t kMost = 1024;
  if (n > kMost * kMost) {
    return even_factors(n, kMost, 2);
  }
  if (inner > 1) {
    return n <= 2048 ? Factors{n} : even_factors(n, kMost, 2);
  }
  // The work for each point, counting idle lanes. A processor fetches 32 long rows side by side far
  // more slowly than one after the other, so those are better folded into columns.
  const auto waste = [](std::int64_t across) {
    return static_cast<double>(round_up(across, 32)) / static_cast<double>(across);
  };
  Factors best = n <= 2048 ? Factors{n} : even_factors(n, kMost, 2);
  double least = n <= 2048 ? waste(outer) * (n <= (is_padded ? 1024 : 256) ? 2.5 : 9) : INFINITY;
  for (std::int64_t first = 2; first <= std::min(n / 2, kMost); ++first) {
    const std::int64_t second = n / first;
    if (first * second != n || second > kMost) {
      continue;
    }
    const double cost =
        1.4 * waste(second) + waste(first) + static_cast<double>(first + second) / kMost;
    if (cost < least) {
      best = {first, second};
      least = cost;
    }
  }
  return best;
}

Factors stages_for(const DeviceInfo& device, std::int64_t length) {
  return even_factors(length, device.vector_lanes ? 8 : 16);
}

}  // namespace anymetal::kernels::fft
