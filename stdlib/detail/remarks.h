// What the library and the renderer tell the sanitizer. On other devices it costs nothing.
#pragma once

namespace __am {

// As `Remark` in src/backend/sanitize/device/remarks.h.
enum Remark : unsigned {
  kNoRemark,
  kReadsNoTexel,
  kWritesNoTexel,
  kNanCoordinate,
  kBreaksDepthPromise,
  kReadsTexel,  // These three are for `access::read_write`.
  kWritesTexel,
  kFencesTexels,
  kExchangesNan,
};

}  // namespace __am

extern "C" inline void __am_remark(unsigned /*remark*/, unsigned long /*texel*/) {}

// The value must be the same in all active lanes of each cluster.
extern "C" inline void __am_uniform(unsigned /*value*/, unsigned /*cluster*/) {}
