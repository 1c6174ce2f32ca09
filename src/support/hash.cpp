#include "support/hash.h"

#include <fmt/format.h>
#include <llvm-c/blake3.h>

#include <cstdint>

namespace anymetal {
namespace {

class Hasher {
 public:
  Hasher() { llvm_blake3_hasher_init(&state_); }

  void add(const void* data, std::size_t length) {
    llvm_blake3_hasher_update(&state_, data, length);
  }

  Digest finish() const {
    Digest digest;
    llvm_blake3_hasher_finalize(&state_, reinterpret_cast<std::uint8_t*>(digest.value.data()),
                                digest.value.size());
    return digest;
  }

 private:
  llvm_blake3_hasher state_;
};

}  // namespace

std::string Digest::hex() const {
  std::string text;
  for (const char byte : value) {
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

Digest hash(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes.data(), bytes.size());
  return hasher.finish();
}

Digest hash_parts(std::initializer_list<std::string_view> parts) {
  Hasher hasher;
  for (const std::string_view part : parts) {
    const std::uint64_t length = part.size();
    hasher.add(&length, sizeof length);
    hasher.add(part.data(), part.size());
  }
  return hasher.finish();
}

}  // namespace anymetal
