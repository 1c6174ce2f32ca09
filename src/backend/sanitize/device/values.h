#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "backend/sanitize/device/reals.h"
#include "backend/sanitize/plan.h"

/// \file
/// Scalars of up to 8 bytes in memory.

namespace anymetal::backend::sanitize {

template <typename T>
std::uint64_t get_as(const std::byte* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

/// The usual sizes become single instructions.
inline std::uint64_t get(const std::byte* data, unsigned size) {
  if (size == 4) {
    return get_as<std::uint32_t>(data);
  }
  if (size == 2) {
    return get_as<std::uint16_t>(data);
  }
  if (size == 8) {
    return get_as<std::uint64_t>(data);
  }
  std::uint64_t value = get_as<std::uint8_t>(data);
  for (unsigned i = 1; i < size; ++i) {
    value |= get_as<std::uint8_t>(data + i) << (8 * i);
  }
  return value;
}

inline void put(std::byte* data, unsigned size, std::uint64_t value) {
  if (size == 4) {
    std::memcpy(data, &value, 4);
  } else if (size == 2) {
    std::memcpy(data, &value, 2);
  } else if (size == 8) {
    std::memcpy(data, &value, 8);
  } else {
    for (unsigned i = 0; i < size; ++i) {
      data[i] = static_cast<std::byte>(value >> (8 * i));
    }
  }
}

/// What an atomic read-modify-write leaves in memory.
inline std::uint64_t updated(Update update, std::uint64_t old, std::uint64_t value,
                             const Piece& piece) {
  if (piece.kind != ScalarKind::Integer && update != Update::Exchange) {
    const float a = widen(old, piece.kind);
    const float b = widen(value, piece.kind);
    const float extreme = update == Update::Min ? std::fmin(a, b) : std::fmax(a, b);
    return narrow(update == Update::Add ? a + b : (update == Update::Subtract ? a - b : extreme),
                  piece.kind);
  }
  const std::uint64_t sign = std::uint64_t{1} << (8 * piece.size - 1);
  switch (update) {
    case Update::Exchange:
      return value;
    case Update::Add:
      return old + value;
    case Update::Subtract:
      return old - value;
    case Update::And:
      return old & value;
    case Update::Or:
      return old | value;
    case Update::Xor:
      return old ^ value;
    case Update::Min:
      return std::min(old ^ sign, value ^ sign) ^ sign;
    case Update::Max:
      return std::max(old ^ sign, value ^ sign) ^ sign;
    case Update::UnsignedMin:
      return std::min(old, value);
    case Update::UnsignedMax:
      break;
  }
  return std::max(old, value);
}

}  // namespace anymetal::backend::sanitize
