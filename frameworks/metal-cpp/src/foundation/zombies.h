#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <typeinfo>

#include "Foundation/detail/zombies.hpp"

namespace anymetal::metal_cpp {

/// Counts from here on are those of zombies. The bits below say what the object was.
inline constexpr NS::UInteger kZombie = NS::UInteger{3} << 62;

/// As Objective-C spells it: `Impl<MTL::Buffer>` is MTLBuffer.
std::string class_name(const std::type_info& type);

/// Puts a zombie in the place of an object that has been destroyed. Its count is yet to be set.
const NS::Object* make_zombie(void* memory);
NS::UInteger zombie_count(const std::type_info& type);

[[noreturn]] void stop_on_zombie(NS::UInteger count, const char* what);

inline void check_count(NS::UInteger count, const char* what) {
  if (count >= kZombie) [[unlikely]] {
    stop_on_zombie(count, what);
  }
}

/// How many zombies each thread keeps.
inline std::atomic<std::size_t> most_zombies = 256;

/// Unless it is null, this hears of each object that is about to be destroyed.
inline std::atomic<void (*)(const NS::Object*)> on_last_release = nullptr;

}  // namespace anymetal::metal_cpp
