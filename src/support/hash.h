#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>

namespace anymetal {

/// A BLAKE3 hash.
struct Digest {
  std::array<char, 32> value{};

  std::string_view bytes() const { return {value.data(), value.size()}; }
  std::string hex() const;

  friend bool operator==(const Digest&, const Digest&) = default;
};

/// The hash of these bytes, as `b3sum` gives it.
Digest hash(std::string_view bytes);

/// A hash that also tells where each part ends.
Digest hash_parts(std::initializer_list<std::string_view> parts);

}  // namespace anymetal
