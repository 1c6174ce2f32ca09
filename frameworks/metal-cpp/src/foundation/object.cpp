// Reference counts and autorelease pools.
#include <fmt/format.h>

#include <typeinfo>
#include <vector>

#include "foundation/helpers.h"
#include "support/process/per_thread.h"

namespace NS {
namespace {

using namespace anymetal::metal_cpp;

struct Pools {
  std::vector<const Object*> objects;
  std::vector<std::size_t> starts;  ///< Of each pool, in `objects`.
  const Object* newest = nullptr;
  int draining = 0;
};

std::atomic<void (*)(const Object*)> deleting = nullptr;

}  // namespace

void detail::retain(const Object* object) {
  if (object != nullptr) {
    check_count(object->count_.fetch_add(1, std::memory_order_relaxed), "is retained");
  }
}

void detail::release(const Object* object) {
  const UInteger count =
      object != nullptr ? object->count_.fetch_sub(1, std::memory_order_acq_rel) : 0;
  if (count != 1) {
    check_count(count, "is released");
    return;
  }
  for (const auto hook : {on_last_release.load(), deleting.load()}) {
    if (hook != nullptr) {
      hook(object);
    }
  }
  void* memory = dynamic_cast<void*>(const_cast<Object*>(object));
  if (memory != object) {
    delete object;
    return;
  }
  const UInteger epitaph = zombie_count(typeid(*object));
  object->~Object();
  make_zombie(memory)->count_.store(epitaph, std::memory_order_relaxed);
  bury(memory, [](void* dead) { ::operator delete(dead); });
}

bool detail::is_draining() { return anymetal::per_thread<Pools>().draining != 0; }

bool detail::try_retain(const Object* object) { return try_increment(object->count_); }

void detail::before_deleting(void (*hook)(const Object*)) { deleting = hook; }

void detail::keep_for_ever(const Object* object) {
  if (object != nullptr) {
    object->count_.store(IntegerMax, std::memory_order_relaxed);
  }
}

// With no pool in place the object leaks, as it does on a Mac.
void detail::autorelease(const Object* object) {
  if (is_nil(object) || typeid(*object) == typeid(AutoreleasePool)) {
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
  ++pools.draining;
  while (pools.objects.size() > pools.starts[pool - 1]) {
    const Object* last = pools.objects.back();
    pools.objects.pop_back();
    pools.newest = nullptr;
    check_count(last->retainCount(), "is released by its autorelease pool");
    release(last);
  }
  --pools.draining;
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
