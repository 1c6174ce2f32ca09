#include "kernels/linalg/narrow.h"

#include <fmt/format.h>

#include "kernels/linalg/launch.h"

namespace anymetal::kernels::linalg {
namespace {

constexpr std::int64_t kMostRowsOfQr = 2048;

/// Each width has a kernel of its own, which a low matrix would not repay.
bool is_narrow(const DeviceInfo& device, const Matrices& x) {
  return device.vector_lanes && x.columns <= 16 && x.rows > (x.columns <= 8 ? kLanes : 256) &&
         x.rows * x.columns < INT32_MAX;
}

bool is_dense(const Matrices& x) {
  return x.stride == x.columns && !x.is_transposed && !x.is_conjugated;
}

void run(const Encoder& encoder, std::string_view name, const Matrices& x, Arguments arguments) {
  launch(encoder,
         {name,
          {"lu", "sums", "householder", "narrow"},
          x.is_complex,
          kLanes,
          fmt::format("kColumns = {}, kMostRows = {}", x.columns, kMostRowsOfQr)},
         1, x.count, arguments);
}

}  // namespace

bool factor_narrow(const Encoder& encoder, const Lu& lu) {
  const Matrices& a = lu.result;
  if (!is_narrow(encoder.device, a) || !is_dense(a)) {
    return false;
  }
  encode(Copy{lu.source, a}, encoder);
  run(encoder, "lu_narrow", a,
      {{"a", a.bytes()},
       {"pivots", lu.pivots.bytes()},
       {"outcomes", lu.outcomes},
       {"problem", List{{a.batch_step(), 0, rows_of(lu.pivots), a.rows, false}}}});
  return true;
}

bool factor_narrow(const Encoder& encoder, const Qr& qr) {
  Matrices a = qr.source;
  const bool has_q = !qr.q.is_empty();
  if (!is_narrow(encoder.device, a) || a.rows > kMostRowsOfQr || qr.r.rows > a.columns ||
      (has_q && !is_dense(qr.q))) {
    return false;
  }
  if (!is_dense(a)) {
    a = {.buffer = encoder.allocate(a.count * a.rows * a.columns * a.element_size()),
         .rows = a.rows,
         .columns = a.columns,
         .count = a.count,
         .is_complex = a.is_complex};
    encode(Copy{qr.source, a}, encoder);
  }
  run(encoder, "qr_narrow", a,
      {{"a", a.bytes()},
       {"q", has_q ? Value(qr.q.bytes()) : Value(nullptr)},
       {"r", qr.r.bytes()},
       {"problem", List{{a.batch_step(), qr.q.batch_step(), rows_of(qr.r), a.rows, has_q}}}});
  return true;
}

}  // namespace anymetal::kernels::linalg
