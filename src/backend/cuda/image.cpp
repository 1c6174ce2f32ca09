#include "backend/cuda/image.h"

#include <cstring>

#include "support/fail.h"

namespace anymetal::cuda {
namespace {

void put(std::string& bytes, std::uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string_view take(std::string_view& bytes, std::uint64_t length) {
  ensure(length <= bytes.size(), "the code of a cuda kernel is cut short");
  const std::string_view front = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return front;
}

std::uint64_t take_number(std::string_view& bytes) {
  std::uint64_t number = 0;
  const std::string_view front = take(bytes, sizeof number);
  std::memcpy(&number, front.data(), front.size());
  return number;
}

}  // namespace

std::string Image::to_bytes() const {
  std::string bytes;
  put(bytes, variant);
  put(bytes, reserved_shared_memory);
  put(bytes, may_start_early);
  for (const std::string* part : {&entry, &ptx, &cubin}) {
    put(bytes, part->size());
    bytes += *part;
  }
  return bytes;
}

Image Image::from_bytes(std::string_view bytes) {
  Image image;
  image.variant = take_number(bytes);
  image.reserved_shared_memory = take_number(bytes);
  image.may_start_early = take_number(bytes) != 0;
  for (std::string* part : {&image.entry, &image.ptx, &image.cubin}) {
    *part = take(bytes, take_number(bytes));
  }
  return image;
}

}  // namespace anymetal::cuda
