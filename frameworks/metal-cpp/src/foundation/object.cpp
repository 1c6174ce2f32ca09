// Reference counts and autorelease pools.
#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <typeinfo>
#include <vector>

#include "foundation/helpers.h"
#include "support/process/per_thread.h"

namespace NS {
namespace {

using anymetal::metal_cpp::is_nil;
using anymetal::metal_cpp::pooled;
using anymetal::metal_cpp::string_of;

struct Pools {
  std::vector<const Object*> objects;
  std::vector<std::size_t> starts;  ///< Of each pool, in `objects`.
  const Object* newest = nullptr;
};

std::atomic<void (*)(const Object*)> deleting = nullptr;

/// As Objective-C spells it: `Impl<MTL::Buffer>` is MTLBuffer.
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

}  // namespace

void detail::retain(const Object* object) {
  if (object != nullptr) {
    object->count_.fetch_add(1, std::memory_order_relaxed);
  }
}

void detail::release(const Object* object) {
  if (object != nullptr && object->count_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    if (const auto hook = deleting.load()) {
      hook(object);
    }
    delete object;
  }
}

bool detail::try_retain(const Object* object) { return try_increment(object->count_); }

void detail::before_deleting(void (*hook)(const Object*)) { deleting = hook; }

void detail::keep_for_ever(const Object* object) {
  if (object != nullptr) {
    object->count_.store(IntegerMax, std::memory_order_relaxed);
  }
}

// With no pool in place the object leaks, as it does on a Mac.
void detail::autorelease(const Object* object) {
  if (object == nullptr || typeid(*object) == typeid(AutoreleasePool)) {
    return;
  }
  Pools& pools = anymetal::per_thread<Pools>();
  pools.newest = object;
  if (!pools.starts.empty()) {
    pools.objects.push_back(object);
  }
}

void detail::lend(const Object* object) {
  Pools& pools = anymetal::per_thread<Pools>();
  if (object != pools.newest) {
    retain(object);
    autorelease(object);
  }
  pools.newest = nullptr;
}

const Object* detail::newest_in_pool() { return anymetal::per_thread<Pools>().newest; }

void detail::take_from_pool() {
  Pools& pools = anymetal::per_thread<Pools>();
  pools.newest = nullptr;
  if (!pools.starts.empty()) {
    pools.objects.pop_back();
  }
}

UInteger detail::push_pool() {
  Pools& pools = anymetal::per_thread<Pools>();
  pools.newest = nullptr;
  pools.starts.push_back(pools.objects.size());
  return pools.starts.size();
}

void detail::pop_pool(UInteger pool) {
  Pools& pools = anymetal::per_thread<Pools>();
  if (pool == 0 || pool > pools.starts.size()) {
    return;
  }
  // An object's destructor may autorelease others.
  while (pools.objects.size() > pools.starts[pool - 1]) {
    const Object* last = pools.objects.back();
    pools.objects.pop_back();
    pools.newest = nullptr;
    release(last);
  }
  pools.newest = nullptr;
  pools.starts.resize(pool - 1);
}

Object::~Object() = default;

UInteger Object::hash_value() const { return reinterpret_cast<UInteger>(this); }

bool Object::equals(const Object& other) const { return this == &other; }

String* Object::describe() const {
  return pooled(string_of(fmt::format("<{}: {}>", class_name(typeid(*this)), fmt::ptr(this))));
}

String* Object::description() const { return is_nil(this) ? nullptr : describe(); }

AutoreleasePool* AutoreleasePool::init() {
  if (is_nil(this)) {
    return nullptr;
  }
  pool_ = detail::push_pool();
  return this;
}

AutoreleasePool::~AutoreleasePool() { detail::pop_pool(pool_); }

}  // namespace NS
