#include "foundation/zombies.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <memory>

#include "anymetal/validation.h"
#include "support/process/per_thread.h"

namespace anymetal::metal_cpp {
namespace {

// The rest of a zombie's count is the address of its type.
constexpr NS::UInteger kWasInPool = NS::UInteger{1} << 61;

class Zombie final : public NS::Object {
  NS::UInteger hash_value() const override { stop(); }
  bool equals(const Object& /*other*/) const override { stop(); }
  NS::String* describe() const override { stop(); }

  [[noreturn]] void stop() const { stop_on_zombie(retainCount(), "is used"); }
};

static_assert(sizeof(Zombie) == sizeof(NS::Object), "it takes the place of any object");

using Graves = std::deque<std::unique_ptr<void, void (*)(void*)>>;

}  // namespace

std::string class_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> spelled(
      __cxxabiv1::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  const std::string_view full = spelled ? spelled.get() : "";
  const std::size_t start = std::min(full.find("MTL::"), full.find("NS::"));
  if (start == std::string_view::npos) {
    return "NSObject";
  }
  std::string name(full.substr(start, full.find_first_of("<>", start) - start));
  std::erase(name, ':');
  return name;
}

const NS::Object* make_zombie(void* memory) { return new (memory) Zombie; }

NS::UInteger zombie_count(const std::type_info& type) {
  return kZombie | (NS::detail::is_draining() ? kWasInPool : 0) |
         reinterpret_cast<NS::UInteger>(&type);
}

void stop_on_zombie(NS::UInteger count, const char* what) {
  const auto* type = reinterpret_cast<const std::type_info*>(count & ~(kZombie | kWasInPool));
  NS::detail::stop_on_zombie(class_name(*type).c_str(), what, (count & kWasInPool) != 0);
}

}  // namespace anymetal::metal_cpp

namespace NS::detail {

using namespace anymetal::metal_cpp;

void require_alive(const Object* object) { check_count(object->retainCount(), "is used"); }

void stop_on_zombie(const char* class_name, const char* what, bool was_in_pool) {
  anymetal::stop_on_misuse(
      fmt::format("an object of class {} {} after it was deallocated{}", class_name, what,
                  was_in_pool ? " by the draining of an autorelease pool; retain what must outlive "
                                "its pool, and release only what you own"
                              : "; release only what you have retained, or what came from alloc, "
                                "new, copy or Create, and only once"),
      "lifetime");
}

void bury(void* memory, void (*free)(void*)) {
  Graves& graves = anymetal::per_thread<Graves>();
  graves.emplace_back(memory, free);
  if (graves.size() > most_zombies.load(std::memory_order_relaxed)) {
    graves.pop_front();
  }
}

}  // namespace NS::detail
