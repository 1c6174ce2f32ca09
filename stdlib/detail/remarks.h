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
};

}  // namespace __am

extern "C" inline void __am_remark(unsigned /*remark*/, unsigned long /*texel*/) {}
