// Compiling on other threads.
#include <sched.h>

#include <shared_mutex>

#include "metal/objects.h"
#include "metal/workers.h"

namespace MTL {
namespace {

using namespace anymetal::metal_cpp;
using Reflection = ComputePipelineReflection;

// At least two, so that a handler may wait for another compilation.
std::size_t thread_count() {
  cpu_set_t allowed;
  return std::max(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 0,
                  2);
}

/// The process's exit waits for those at work, since it destroys the compiler's static objects.
struct Compilers {
  static Compilers& get() {
    static auto* const compilers = [] {
      std::atexit([] {
        get().is_exiting = true;
        std::ignore = get().at_work.try_lock_for(kPatience);
      });
      return new Compilers;
    }();
    return *compilers;
  }

  Workers threads{thread_count()};
  std::shared_timed_mutex at_work;
  std::atomic<bool> is_exiting = false;
};

/// `make` is a synchronous method, which gives `handler` the object and the error.
template <class Make, class Handler>
void later(const NS::Object* receiver, const Make& make, const Handler& handler) {
  if (is_nil(receiver)) {
    return;
  }
  Compilers::get().threads.post([receiver = keep(receiver), make, handler] {
    std::shared_lock lock(Compilers::get().at_work);
    if (Compilers::get().is_exiting) {
      return;
    }
    NS::Error* error = nullptr;
    const auto made = NS::TransferPtr(make(&error));
    lock.unlock();
    handler(made.get(), error);
  });
}

// The caller may change its descriptors as soon as the call has returned.
template <class Class>
NS::SharedPtr<Class> snapshot(const Class* object) {
  return NS::TransferPtr(object->copy());
}

/// `make` is the synchronous method that takes such a descriptor.
template <class State, class Descriptor, class Reflected>
void later_with_reflection(
    Device* device,
    std::type_identity_t<State* (Device::*)(const Descriptor*, PipelineOption, Reflected* const*,
                                            NS::Error**)>
        make,
    const Descriptor* descriptor, PipelineOption options,
    const detail::Handler<State*, Reflected*, NS::Error*>& handler) {
  const auto reflection = std::make_shared<Reflected*>();
  later(
      device,
      [device, make, descriptor = snapshot(descriptor), options, reflection](NS::Error** error) {
        return (device->*make)(descriptor.get(), options, reflection.get(), error);
      },
      [reflection, handler](State* state, NS::Error* error) {
        handler(state, *reflection, error);
      });
}

}  // namespace

NS::UInteger Device::maximumConcurrentCompilationTaskCount() const {
  return is_nil(this) ? 0 : thread_count();
}

void Device::newLibrary(const NS::String* source, const CompileOptions* options,
                        const detail::Handler<Library*, NS::Error*>& handler) {
  later(
      this,
      [this, source = snapshot(source), options = snapshot(options)](NS::Error** error) {
        return newLibrary(source.get(), options.get(), error);
      },
      handler);
}

void Library::newFunction(const NS::String* name, const FunctionConstantValues* values,
                          const detail::Handler<Function*, NS::Error*>& handler) {
  later(
      this,
      [this, name = snapshot(name), values = snapshot(values)](NS::Error** error) {
        return newFunction(name.get(), values.get(), error);
      },
      handler);
}

void Library::newFunction(const FunctionDescriptor* descriptor,
                          const detail::Handler<Function*, NS::Error*>& handler) {
  later(
      this,
      [this, copy = snapshot(descriptor)](NS::Error** error) {
        return newFunction(copy.get(), error);
      },
      handler);
}

void Device::newComputePipelineState(
    const Function* function, const detail::Handler<ComputePipelineState*, NS::Error*>& handler) {
  later(
      this,
      [this, function = keep(function)](NS::Error** error) {
        return newComputePipelineState(function.get(), error);
      },
      handler);
}

void Device::newComputePipelineState(
    const Function* function, PipelineOption options,
    const detail::Handler<ComputePipelineState*, Reflection*, NS::Error*>& handler) {
  const auto descriptor = NS::TransferPtr(ComputePipelineDescriptor::alloc()->init());
  descriptor->setComputeFunction(function);
  newComputePipelineState(descriptor.get(), options, handler);
}

void Device::newComputePipelineState(
    const ComputePipelineDescriptor* descriptor, PipelineOption options,
    const detail::Handler<ComputePipelineState*, Reflection*, NS::Error*>& handler) {
  later_with_reflection(this, &Device::newComputePipelineState, descriptor, options, handler);
}

void Device::newRenderPipelineState(
    const RenderPipelineDescriptor* descriptor,
    const detail::Handler<RenderPipelineState*, NS::Error*>& handler) {
  newRenderPipelineState(
      descriptor, PipelineOptionNone,
      [handler](RenderPipelineState* state, RenderPipelineReflection* /*reflection*/,
                NS::Error* error) { handler(state, error); });
}

void Device::newRenderPipelineState(
    const RenderPipelineDescriptor* descriptor, PipelineOption options,
    const detail::Handler<RenderPipelineState*, RenderPipelineReflection*, NS::Error*>& handler) {
  later_with_reflection(this, &Device::newRenderPipelineState, descriptor, options, handler);
}

void Device::newRenderPipelineState(
    const TileRenderPipelineDescriptor* descriptor, PipelineOption options,
    const detail::Handler<RenderPipelineState*, RenderPipelineReflection*, NS::Error*>& handler) {
  later_with_reflection(this, &Device::newRenderPipelineState, descriptor, options, handler);
}

}  // namespace MTL
