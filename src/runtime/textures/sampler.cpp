#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "support/texel_traits.h"
#include "support/texture_names.h"

namespace anymetal {
namespace {

constexpr std::uint32_t kMostAnisotropy = 16;

void check_in_pixels(const Sampler& sampler) {
  using enum Sampler::Address;
  const auto refuse = [](std::string_view what) {
    fail<BindingError>("a sampler with coordinates in pixels cannot have {}; normalise them", what);
  };
  for (const Sampler::Address address : {sampler.address[0], sampler.address[1]}) {
    if (address != ClampToEdge && address != ClampToZero && address != ClampToBorder) {
      refuse(fmt::format("the address mode {}", spelling_of(address)));
    }
  }
  if (sampler.mip_filter != Sampler::MipFilter::None) {
    refuse("a mip filter");
  }
  if (sampler.min_filter != sampler.mag_filter) {
    refuse("different filters for minifying and magnifying");
  }
  if (sampler.max_anisotropy != 1) {
    refuse("anisotropy");
  }
}

void check(const Sampler& sampler) {
  if (!is_named(sampler.min_filter) || !is_named(sampler.mag_filter) ||
      !is_named(sampler.mip_filter) || !is_named(sampler.border) || !is_named(sampler.compare) ||
      !std::ranges::all_of(sampler.address, is_named<Sampler::Address>)) {
    fail<BindingError>(
        "a sampler has a filter, address mode, border or comparison that Metal lacks");
  }
  if (sampler.max_anisotropy == 0 || sampler.max_anisotropy > kMostAnisotropy) {
    fail<BindingError>("a sampler's max_anisotropy is from 1 to {}, not {}", kMostAnisotropy,
                       sampler.max_anisotropy);
  }
  if (std::isnan(sampler.min_lod) || std::isnan(sampler.max_lod)) {
    fail<BindingError>("a sampler's min_lod and max_lod must be numbers, not {} and {}",
                       sampler.min_lod, sampler.max_lod);
  }
  if (!sampler.is_normalized) {
    check_in_pixels(sampler);
  }
}

}  // namespace

std::uint64_t Sampler::id() const {
  namespace state = layout::state;
  check(*this);
  const auto field = [](layout::Bits bits, auto value) {
    return put(bits, static_cast<std::uint64_t>(value));
  };
  const auto lod = [&](layout::Bits bits, float level) {
    const auto most = static_cast<float>((1U << bits.count) - 1);
    return field(bits, std::lround(std::clamp(level * 256, 0.0F, most)));
  };
  return field(state::min_linear(), min_filter) | field(state::mag_linear(), mag_filter) |
         field(state::mip_filter(), mip_filter) | field(state::address(0), address[0]) |
         field(state::address(1), address[1]) | field(state::address(2), address[2]) |
         field(state::border(), border) | field(state::compare(), compare) |
         field(state::in_pixels(), !is_normalized) |
         field(state::anisotropy(), max_anisotropy - 1) | field(state::is_set(), 1) |
         lod(state::min_lod(), min_lod) | lod(state::max_lod(), max_lod);
}

}  // namespace anymetal
