#include "runtime/instances.h"

#include <fmt/format.h>

#include <cstdlib>
#include <utility>

#include "Foundation/detail/zombies.hpp"
#include "runtime/exceptions.h"
#include "runtime/send.h"
#include "runtime/side_table.h"

ANYMETAL_DEFINE_CLASS(NSZombie);

namespace anymetal::objc {
namespace {

struct alignas(std::max_align_t) Header {
  std::atomic<std::intptr_t> count = 1;
  Class dead_class = nullptr;  ///< Of a zombie, whose count says whether a pool released it.
};

// It has no methods, so each send to a deallocated object comes to `instance::require_alive`.
const Builtin zombie_class({.type = &NSZombie_class,
                            .metaclass = &NSZombie_metaclass,
                            .name = "NSZombie"});

// `dealloc` may retain and release its object, and must not start again.
constexpr std::intptr_t kDying = INTPTR_MIN / 2;

Header* header_of(id object) { return reinterpret_cast<Header*>(object) - 1; }

void construct(id object, Class type) {
  if (type != nullptr) {
    construct(object, type->superclass);
    if (type->state->construct != nullptr) {
      reinterpret_cast<id (*)(id, SEL)>(type->state->construct)(object, nullptr);
    }
  }
}

}  // namespace

void instance::require_alive(id object, SEL selector) {
  if (object->isa == &NSZombie_class) {
    const Header& header = *header_of(object);
    NS::detail::stop_on_zombie(class_getName(header.dead_class),
                               fmt::format("is sent '{}'", sel_getName(selector)).c_str(),
                               header.count != 0);
  }
}

void instance::retain(id object) {
  header_of(object)->count.fetch_add(1, std::memory_order_relaxed);
}

void instance::release(id object) {
  auto& count = header_of(object)->count;
  if (count.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    count = kDying;
    send<"dealloc", void>(object);
  }
}

bool instance::try_retain(id object) { return NS::detail::try_increment(header_of(object)->count); }

std::uintptr_t instance::count(id object) {
  return std::max<std::intptr_t>(header_of(object)->count, 1);
}

}  // namespace anymetal::objc

using namespace anymetal::objc;

id class_createInstance(Class type, std::size_t extra) {
  if (type == nullptr) {
    return nullptr;
  }
  if (type->state->kind != Kind::Instance) {
    Class ours = type;
    while (ours->state->accepts == nullptr && ours->superclass->state->kind != Kind::Instance) {
      ours = ours->superclass;
    }
    raise("NSInvalidArgumentException",
          ours == type ? fmt::format("{} cannot be made with +alloc", class_getName(type))
                       : fmt::format("{} derives from {}, which anymetal cannot subclass; hold one "
                                     "in a subclass of NSObject, or add a category",
                                     class_getName(type), class_getName(ours)));
  }
  void* memory = std::calloc(1, sizeof(Header) + class_getInstanceSize(type) + extra);
  if (memory == nullptr) {
    return nullptr;
  }
  auto* const header = new (memory) Header;
  id object = as_id(header + 1);
  object->isa = type;
  construct(object, type);
  return object;
}

id object_dispose(id object) {
  if (object != nullptr) {
    for (Class type = object->isa; type != nullptr; type = type->superclass) {
      if (type->state->destruct != nullptr) {
        reinterpret_cast<void (*)(id, SEL)>(type->state->destruct)(object, nullptr);
      }
    }
    forget(object);
    Header& header = *header_of(object);
    header.count = NS::detail::is_draining() ? 1 : 0;
    header.dead_class = std::exchange(object->isa, &NSZombie_class);
    NS::detail::bury(&header, std::free);
  }
  return nullptr;
}
