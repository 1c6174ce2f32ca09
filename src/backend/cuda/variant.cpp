#include "backend/cuda/variant.h"
#include "support/rounding.h"

#include <algorithm>

namespace anymetal::backend::cuda {
namespace {

struct BitField {
  unsigned shift;
  unsigned width;

  constexpr std::uint64_t limit() const { return std::uint64_t{1} << width; }
  constexpr Variant of(std::uint64_t value) const { return value << shift; }
  constexpr std::uint64_t in(Variant variant) const { return (variant >> shift) & (limit() - 1); }
};

constexpr BitField kLastX{0, 10};
constexpr BitField kLastY{10, 10};
constexpr BitField kLastZ{20, 6};
constexpr BitField kShaped{26, 1};
constexpr BitField kWhole{27, 1};
constexpr BitField kAligned{28, 1};
constexpr BitField kDistinct{29, 1};
constexpr BitField kArrayClass{30, 2};
constexpr BitField kInline{32, 32};

// Few classes, so that arrays of varying length, such as shapes, share a variant.
constexpr std::array<unsigned, 4> kArrayBytes = {64, 256, 1024, 3072};

// Hosts often pass a 64-bit integer for a narrower one.
unsigned room_for(const Parameter& parameter, unsigned array_bytes) {
  return parameter.is_reference ? round_up(parameter.type.size, sizeof(std::uint64_t))
                                : array_bytes;
}

// Bytes that are left out here reach the kernel through a copy to device memory.
Variant inline_bits(const Signature& signature, std::span<const Argument> arguments) {
  unsigned array_class = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* bytes = std::get_if<InlineBytes>(&arguments[i]);
    if (bytes != nullptr && !signature.parameters[i].is_reference &&
        bytes->size() <= kArrayBytes.back()) {
      while (bytes->size() > kArrayBytes[array_class]) {
        ++array_class;
      }
    }
  }
  std::uint64_t buffers = 0;
  std::uint64_t used =
      (std::max<std::size_t>(arguments.size(), kPlainSlots) - kPlainSlots) * sizeof(std::uint64_t);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* bytes = std::get_if<InlineBytes>(&arguments[i]);
    const Parameter& parameter = signature.parameters[i];
    if (bytes == nullptr || parameter.is_writable || i >= kInline.width) {
      continue;
    }
    const unsigned room = room_for(parameter, kArrayBytes[array_class]);
    if (room > 0 && bytes->size() <= room && used + room <= kInlineBudget) {
      used += round_up(room, kWidestAccess);
      buffers |= std::uint64_t{1} << i;
    }
  }
  return kInline.of(buffers) | kArrayClass.of(array_class);
}

// A kernel may index backwards from a view, so each reaches from the start of its memory.
struct Reach {
  std::uint64_t begin;
  std::uint64_t end;
  bool is_writable;
};

Variant buffer_bits(const Signature& signature, std::span<const Argument> arguments) {
  std::array<Reach, kInline.width> seen;
  std::size_t count = 0;
  bool is_aligned = true;
  bool is_distinct = true;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* view = std::get_if<View>(&arguments[i]);
    if (view == nullptr || view->memory == nullptr) {
      continue;
    }
    const std::uint64_t begin = view->memory->address();
    const Reach reach{begin, begin + view->offset + view->length,
                      signature.parameters[i].is_writable};
    is_aligned = is_aligned && (begin + view->offset) % kWidestAccess == 0;
    is_distinct = is_distinct && count < seen.size() &&
                  std::none_of(
                      seen.begin(), seen.begin() + count,
                      [&](const Reach& other) {
                        return (reach.is_writable || other.is_writable) &&
                               reach.begin < other.end && other.begin < reach.end;
                      });
    if (is_distinct) {
      seen[count++] = reach;
    }
  }
  return kAligned.of(is_aligned) | kDistinct.of(is_distinct);
}

}  // namespace

Promises Promises::of(Variant variant) {
  Promises promises{.is_ragged = kWhole.in(variant) == 0,
                    .is_aligned = kAligned.in(variant) != 0,
                    .is_distinct = kDistinct.in(variant) != 0,
                    .inline_buffers = static_cast<std::uint32_t>(kInline.in(variant)),
                    .array_bytes = kArrayBytes[kArrayClass.in(variant)]};
  if (kShaped.in(variant) != 0) {
    promises.threadgroup = {kLastX.in(variant) + 1, kLastY.in(variant) + 1, kLastZ.in(variant) + 1};
  }
  return promises;
}

Variant variant_for(const Grid& grid) {
  const Size& size = grid.threadgroup;
  const Size count = grid.threadgroups();
  // Odd sizes mostly come from clamping to a small grid; a variant for each would not pay.
  if (size.volume() % kWarpSize != 0 || size.z > kLastZ.limit() || count.x > kLargestLaunch.x ||
      count.y > kLargestLaunch.y || count.z > kLargestLaunch.z) {
    return kGeneric;
  }
  return kShaped.of(1) | kWhole.of(!grid.is_ragged()) | kLastX.of(size.x - 1) |
         kLastY.of(size.y - 1) | kLastZ.of(size.z - 1);
}

Variant variant_for(const Signature& signature, std::span<const Argument> arguments) {
  return inline_bits(signature, arguments) | buffer_bits(signature, arguments);
}

std::vector<Slot> slots_of(const Signature& signature, const Promises& promises) {
  std::vector<Slot> slots;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.space == AddressSpace::Threadgroup) {
      slots.push_back({Slot::Kind::Offset, sizeof(std::uint32_t)});
    } else if (slots.size() < kInline.width && (promises.inline_buffers >> slots.size() & 1)) {
      slots.push_back({Slot::Kind::Bytes, room_for(parameter, promises.array_bytes)});
    } else {
      slots.push_back({Slot::Kind::Address, sizeof(std::uint64_t)});
    }
  }
  return slots;
}

bool has_plain_parameters(const Signature& signature, const Promises& promises) {
  return std::ranges::equal(slots_of(signature, promises), signature.parameters,
                            [](const Slot& slot, const Parameter& parameter) {
                              return slot.kind == Slot::Kind::Address ||
                                     parameter.space == AddressSpace::Constant;
                            });
}

}  // namespace anymetal::backend::cuda
