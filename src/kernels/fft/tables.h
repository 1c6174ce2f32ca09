#pragma once

#include <complex>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernels/fft/plan.h"
#include "runtime/attachments.h"

namespace anymetal::kernels::fft {

using Table = std::vector<std::complex<float>>;

/// `exp(-2 pi i k / n)`, rounded once.
std::complex<float> root(std::int64_t k, std::int64_t n);

/// The tables of one device. Each is complete when it is returned, so any command buffer may use
/// it.
class Tables final : public runtime::Attachment {
 public:
  using Attachment::Attachment;

  static Tables& of(const Device& device) { return runtime::attached<Tables>(device); }

  /// For each stage, the roots of its inputs but the first; then those of twice the length.
  Buffer twiddles(const Factors& stages);

  /// The real parts of `root(i * j, rows * columns)`, row by row; then the imaginary parts.
  Buffer turns(std::int64_t rows, std::int64_t columns);

  /// `exp(-pi i k^2 / n)` for each k below n.
  Buffer chirp(std::int64_t n);

  /// The transform, over `length`, of the chirp's conjugate on both sides of 0; divided by
  /// `length`.
  Buffer chirp_spectrum(std::int64_t n, std::int64_t length);

 private:
  Buffer find(const std::string& key, const std::function<Buffer()>& make);
  Buffer upload(const Table& table) const;

  Mutex mutex_;
  std::unordered_map<std::string, Buffer> tables_;
  std::size_t bytes_ = 0;
};

}  // namespace anymetal::kernels::fft
