#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "kernels/linalg/linalg.h"

/// \file
/// What the operations of this folder share.

namespace anymetal::kernels::linalg {

/// The lanes of a SIMD group, and so the width of a panel and the side of a triangle.
inline constexpr std::int64_t kLanes = 32;

/// A kernel of msl/, with all that its code depends on.
struct Variant {
  std::string_view name;
  std::initializer_list<std::string_view> files;  ///< After common.metal.
  bool is_complex = false;
  std::int64_t threads = kLanes;
  std::string settings;  ///< Integer constants, as in "kRows = 2, kWidth = 16".
};

/// So many threadgroups for each of `count` matrices.
void launch(const Encoder& encoder, const Variant& variant, std::int64_t shares, std::int64_t count,
            Arguments arguments);

/// For a kernel whose threads do not work together.
void launch_grid(const Encoder& encoder, const Variant& variant, Size grid, Arguments arguments);

inline std::uint64_t extent(std::int64_t n) { return static_cast<std::uint64_t>(n); }

/// The `Rows` and the `View` of common.metal.
List rows_of(const Matrices& x);
List view_of(const Matrices& x);

/// How a kernel whose threads each take a column, or a row, divides so many of them.
struct Division {
  Division(const DeviceInfo& device, std::int64_t items, std::int64_t count);

  std::int64_t threads;
  std::int64_t share;  ///< The items of a threadgroup.
  std::int64_t shares;
};

/// The working memory of panel.metal.
struct PanelMemory {
  /// For the panels of these matrices.
  PanelMemory(const Encoder& encoder, const Matrices& a);

  static std::int64_t threads_for(const DeviceInfo& device, std::int64_t rows);
  static std::string settings_for(const DeviceInfo& device, std::int64_t rows);

  Value scratch;
};

/// `c = alpha * a * b + beta * c`, real or complex, for a `c` that lies row by row.
void multiply(const Encoder& encoder, float alpha, const Matrices& a, const Matrices& b, float beta,
              const Matrices& c, bool is_lower = false);

/// Products `c = a^H b` of long columns. Unlike the GEMM's, their rounding does not grow with the
/// length; msl/sums.metal has the reason.
class Projection {
 public:
  /// For a `c` of up to this shape, and columns of up to this length.
  Projection(const Encoder& encoder, const Matrices& largest, std::int64_t length);

  /// Of `c`.
  static std::int64_t most_rows(const DeviceInfo& device) { return device.vector_lanes ? 64 : 128; }

  /// Neither operand is conjugated, and `c` lies row by row.
  void encode(const Matrices& a, const Matrices& b, const Matrices& c) const;

 private:
  const Encoder& encoder_;
  Matrices runs_;  ///< On a GPU, a `c` for each run of the length.
};

/// Solves A X = B in the place of B, which lies row by row.
void solve_in_place(const Encoder& encoder, const Matrices& a, Part part, bool has_unit_diagonal,
                    const Matrices& x);

}  // namespace anymetal::kernels::linalg
