#pragma once

#include <pthread.h>

namespace anymetal {

/// The calling thread's own `T`. Unlike a `thread_local` object it can be used from the destructors
/// of such objects, where programs wait for their last command buffers.
template <typename T>
T& per_thread() {
  thread_local T* object = nullptr;
  if (object == nullptr) {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void* owned) {
        delete static_cast<T*>(owned);
        object = nullptr;
      });
      return made;
    }();
    object = new T;
    pthread_setspecific(key, object);
  }
  return *object;
}

}  // namespace anymetal
