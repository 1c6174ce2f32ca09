#include "backend/sanitize/device/remarks.h"

namespace anymetal::backend::sanitize {

void Remarks::hear(const Site& site, std::uint32_t thread, Remark remark, std::uint64_t texel) {
  if (remark == Remark::None || reporter_.duty_of(thread) == Duty::Helper) {
    return;
  }
  const Actor actor = reporter_.actor(site, thread);
  const auto report = [&](Problem problem, const char* message) {
    if (reporter_.is_first(problem, actor, actor)) {
      reporter_.add(message, {{"by", actor}});
    }
  };
  switch (remark) {
    case Remark::ReadsNoTexel:
      return report(Problem::NoTexel, "a thread reads outside a texture, and gets zeros");
    case Remark::WritesNoTexel:
      return report(Problem::NoTexel, "a thread writes outside a texture, to no effect");
    case Remark::NanCoordinate:
      return report(Problem::NanCoordinate, "a texture is sampled at a NaN");
    case Remark::BreaksDepthPromise:
      return report(Problem::BrokenPromise,
                    "a fragment's depth moves the other way than its [[depth]] attribute says");
    case Remark::ExchangesNan:
      return report(
          Problem::ExchangedNan,
          "a compare-exchange succeeds on a NaN, which on an Apple GPU equals nothing, so "
          "that a loop around it never ends");
    case Remark::ReadsTexel:
      return check_fenced(actor, texel);
    case Remark::WritesTexel:
      unfenced_[thread][texel] = &site;
      return;
    default:
      return fence(thread);
  }
}

void Remarks::check_fenced(const Actor& reader, std::uint64_t texel) {
  const Site* write = unfenced_[reader.thread].lookup(texel);
  if (write == nullptr) {
    return;
  }
  const Actor writer = reporter_.actor(*write, reader.thread);
  if (reporter_.is_first(Problem::UnfencedTexel, reader, writer)) {
    reporter_.add("a thread reads back a texel that it wrote, with no fence between",
                  {{"read by", reader}, {"written at", writer, false}});
  }
}

}  // namespace anymetal::backend::sanitize
