#include "kernels/fft/tables.h"

#include <fmt/ranges.h>

#include <numbers>

#include "kernels/fft/fft.h"

namespace anymetal::kernels::fft {
namespace {

/// Past this, the tables are dropped and made again as they are needed.
constexpr std::size_t kMostBytes = std::size_t{128} << 20;

std::complex<float> chirp_at(std::int64_t k, std::int64_t n) {
  return root(k * k % (2 * n), 2 * n);
}

}  // namespace

std::complex<float> root(std::int64_t k, std::int64_t n) {
  // Whole quarters of a turn are exact.
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  std::complex<double> result = std::polar(1.0, -angle);
  for (std::int64_t quarter = 0; quarter < 4 * k / n; ++quarter) {
    result = {result.imag(), -result.real()};
  }
  return std::complex<float>(result);
}

Buffer Tables::find(const std::string& key, const std::function<Buffer()>& make) {
  std::unique_lock lock(mutex_);
  if (const auto found = tables_.find(key); found != tables_.end()) {
    return found->second;
  }
  lock.unlock();
  Buffer table = make().read_only();
  lock.lock();
  // The new table stays, and so does the other one of a transform that is larger than the bound.
  if (bytes_ > kMostBytes + 2 * table.length()) {
    tables_.clear();
    bytes_ = 0;
  }
  bytes_ += table.length();
  tables_.insert_or_assign(key, table);
  return table;
}

Buffer Tables::upload(const Table& table) const {
  return device().buffer(std::span(table), Storage::Private);
}

Buffer Tables::twiddles(const Factors& stages) {
  return find(fmt::format("twiddles {}", stages), [&] {
    Table table;
    std::int64_t done = 1;
    for (const std::int64_t radix : stages) {
      for (std::int64_t i = done; i < done * radix; ++i) {
        table.push_back(root(i / done * (i % done), done * radix));
      }
      done *= radix;
    }
    for (std::int64_t k = 0; k <= done; ++k) {
      table.push_back(root(k, 2 * done));
    }
    return upload(table);
  });
}

Buffer Tables::turns(std::int64_t rows, std::int64_t columns) {
  return find(fmt::format("turns {} {}", rows, columns), [&] {
    const std::int64_t n = rows * columns;
    std::vector<float> parts(2 * n + 32);  // Idle lanes read on.
    for (std::int64_t k = 0; k < n; ++k) {
      const std::complex<float> turn = root(k / columns * (k % columns), n);
      parts[k] = turn.real();
      parts[n + k] = turn.imag();
    }
    return device().buffer(std::span(parts), Storage::Private);
  });
}

Buffer Tables::chirp(std::int64_t n) {
  return find(fmt::format("chirp {}", n), [&] {
    Table table(n);
    for (std::int64_t k = 0; k < n; ++k) {
      table[k] = chirp_at(k, n);
    }
    return upload(table);
  });
}

Buffer Tables::chirp_spectrum(std::int64_t n, std::int64_t length) {
  return find(fmt::format("spectrum {} {}", n, length), [&] {
    Table table(length);
    for (std::int64_t k = 0; k < n; ++k) {
      table[k] = table[(length - k) % length] = std::conj(chirp_at(k, n));
    }
    const Device owner = device();
    const auto allocate = [&](std::size_t bytes) {
      return owner.uninitialized_buffer(bytes, Storage::Private);
    };
    // The caller's commands may run late, or never.
    CommandBuffer commands = owner.new_queue().commands();
    Buffer spectrum = allocate(length * sizeof(table[0]));
    encode(
        Fourier{.input = upload(table),
                .output = spectrum,
                .n = length,
                .scale = 1 / static_cast<float>(length)},
        {owner.info(), Cache::of(owner), allocate, [&]() -> CommandBuffer& { return commands; }});
    commands.commit().wait();
    return spectrum;
  });
}

}  // namespace anymetal::kernels::fft
