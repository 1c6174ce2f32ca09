#include "backend/sanitize/plan.h"

#include <cstring>
#include <type_traits>

#include "support/fail.h"

namespace anymetal::backend::sanitize {
namespace {

struct Writer {
  std::string bytes;

  void raw(const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  }

  void length(const auto& sequence) {
    const std::uint64_t count = sequence.size();
    raw(&count, sizeof count);
  }
};

struct Reader {
  std::string_view bytes;

  void raw(void* data, std::size_t size) {
    ensure(size <= bytes.size(), "the sanitizer's compiled code is cut short");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(data), size));
  }

  void length(auto& sequence) {
    std::uint64_t count = 0;
    raw(&count, sizeof count);
    ensure(count <= bytes.size(), "the sanitizer's compiled code is cut short");
    sequence.resize(count);
  }
};

template <typename T>
void transfer(auto& archive, T& value) {
  if constexpr (std::has_unique_object_representations_v<T>) {
    archive.raw(&value, sizeof value);
  } else {
    archive.length(value);
    using Element = typename T::value_type;
    if constexpr (std::has_unique_object_representations_v<Element>) {
      archive.raw(value.data(), value.size() * sizeof(Element));
    } else {
      for (auto& element : value) {
        transfer(archive, element);
      }
    }
  }
}

void transfer_plan(auto& archive, auto& plan) {
  const auto each = [&](auto&... fields) { (transfer(archive, fields), ...); };
  each(plan.sites, plan.pieces, plan.places, plan.variables, plan.strings, plan.points,
       plan.recorded, plan.written, plan.marks, plan.frame_size, plan.object);
}

}  // namespace

std::string serialize(const Plan& plan) {
  Writer writer;
  transfer_plan(writer, plan);
  return std::move(writer.bytes);
}

Plan deserialize(std::string_view bytes) {
  Reader reader{bytes};
  Plan plan;
  transfer_plan(reader, plan);
  return plan;
}

}  // namespace anymetal::backend::sanitize
