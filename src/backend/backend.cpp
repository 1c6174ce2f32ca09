#include "backend/backend.h"

#include <algorithm>
#include <utility>

namespace anymetal::backend {
namespace {

std::vector<Backend>& registry() {
  static std::vector<Backend> all;
  return all;
}

}  // namespace

Registration::Registration(Backend backend) {
  auto& all = registry();
  const auto slower =
      std::ranges::find_if(all, [&](const Backend& other) { return other.speed < backend.speed; });
  all.insert(slower, std::move(backend));
}

std::span<const Backend> backends() { return registry(); }

}  // namespace anymetal::backend
