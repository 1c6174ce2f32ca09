#include "backend/cuda/image.h"

#include <cstring>

#include "support/fail.h"

namespace anymetal::backend::cuda {
namespace {

void put(std::string& bytes, std::initializer_list<std::uint64_t> numbers) {
  bytes.append(reinterpret_cast<const char*>(numbers.begin()),
               numbers.size() * sizeof(std::uint64_t));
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
  put(bytes, {variant, reserved_shared_memory, most_merged, may_start_early, follows_pointers});
  put(bytes, {writes.parameters, writes.is_anywhere, writes.unit});
  for (const std::string* part : {&entry, &ptx, &cubin}) {
    put(bytes, {part->size()});
    bytes += *part;
  }
  put(bytes, {maps.size()});
  for (const MapRecipe& map : maps) {
    put(bytes, {map.parameter, map.box_rows, map.stride, map.terms.size()});
    for (const MapRecipe::Term& term : map.terms) {
      put(bytes, {term.parameter, term.offset, term.size});
    }
  }
  return bytes;
}

Image Image::from_bytes(std::string_view bytes) {
  Image image;
  image.variant = take_number(bytes);
  image.reserved_shared_memory = take_number(bytes);
  image.most_merged = take_number(bytes);
  image.may_start_early = take_number(bytes) != 0;
  image.follows_pointers = take_number(bytes) != 0;
  image.writes = {take_number(bytes), take_number(bytes) != 0, take_number(bytes)};
  for (std::string* part : {&image.entry, &image.ptx, &image.cubin}) {
    *part = take(bytes, take_number(bytes));
  }
  for (std::uint64_t maps = take_number(bytes); maps > 0; --maps) {
    MapRecipe map{take_number(bytes), take_number(bytes), take_number(bytes)};
    for (std::uint64_t terms = take_number(bytes); terms > 0; --terms) {
      map.terms.push_back({take_number(bytes), take_number(bytes), take_number(bytes)});
    }
    image.maps.push_back(std::move(map));
  }
  return image;
}

}  // namespace anymetal::backend::cuda
