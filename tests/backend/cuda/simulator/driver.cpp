// The calls of NVIDIA's driver that backend/cuda/device/driver.h declares. Work runs as soon as it
// is submitted, on the caller's thread, and a fault shows at the next wait. There are two GPUs, and
// neither knows the other's memory.

#include "backend/cuda/device/driver.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>

#include "fault.h"
#include "scheduler.h"
#include "tensor_map.h"

namespace anymetal::simulator {
namespace {

namespace cuda = backend::cuda;
using cuda::Address;

constexpr std::string_view kName = "PTX simulator, not a GPU";
constexpr int kRelease = 13000;
constexpr int kGpus = 2;
constexpr std::size_t kMostSharedMemory = 227 * 1024;
constexpr std::size_t kSharedMemoryUnlessAsked = 48 * 1024;
constexpr std::size_t kThreadsPerMultiprocessor = 2048;
constexpr std::size_t kBlocksPerMultiprocessor = 32;
constexpr std::array<unsigned, 3> kLargestGrid = {0x7fffffff, 65535, 65535};

// Few, so that a library which fills the GPU before it takes larger tiles does so on small tests.
constexpr int kMultiprocessors = 4;

using Graph = std::vector<std::function<void()>>;
using Event = std::chrono::steady_clock::time_point;

struct Stream {
  std::unique_ptr<Graph> capture;
};

// Both a module and its one function.
struct Module {
  std::shared_ptr<const Program> program;
  std::size_t most_dynamic_shared_bytes;
};

struct Context {
  std::mutex mutex;
  Memory memory;
  std::optional<Fault> fault;
  bool is_fault_reported = false;
};

// Never destroyed, because static objects elsewhere release their buffers late.
std::array<Context, kGpus>& primary_contexts() {
  static auto* const all = new std::array<Context, kGpus>;
  return *all;
}

// These have no destructors, for the same reason.
thread_local std::array<Context*, 16> context_stack;
thread_local std::size_t context_depth;
thread_local std::array<char, 1024> last_error;

Context& context() { return *context_stack[context_depth - 1]; }
int current_gpu() { return static_cast<int>(&context() - primary_contexts().data()); }

Status guarded(const std::function<void()>& body) {
  try {
    body();
    return Status::Success;
  } catch (const Fault& fault) {
    *fmt::format_to_n(last_error.data(), last_error.size() - 1, "{}", fault.what()).out = '\0';
    return fault.status;
  }
}

Status in_context(const std::function<void()>& body) {
  return guarded([&] {
    if (context_depth == 0) {
      fail(Status::InvalidContext, "no context is current");
    }
    const std::scoped_lock lock(context().mutex);
    if (context().is_fault_reported) {
      throw Fault(*context().fault);
    }
    body();
  });
}

void submit(Stream* stream, std::function<void()> work) {
  if (stream != nullptr && stream->capture != nullptr) {
    stream->capture->push_back(std::move(work));
  } else if (!context().fault) {
    try {
      work();
    } catch (const Fault& fault) {
      context().fault = fault;
    }
  }
}

void refuse_in_capture(const Stream* stream) {
  if (stream != nullptr && stream->capture != nullptr) {
    fail(Status::IllegalInCapture, "the stream is being captured");
  }
}

Status wait(const Stream* stream) {
  return in_context([&] {
    refuse_in_capture(stream);
    if (context().fault) {
      context().is_fault_reported = true;
      throw Fault(*context().fault);
    }
  });
}

template <typename Object>
Status create(Object** object) {
  return in_context([&] { *object = new Object; });
}

template <typename Object>
Status destroy(Object* object) {
  return in_context([&] { delete object; });
}

template <typename T>
Status give(T* result, std::type_identity_t<T> value) {
  *result = value;
  return Status::Success;
}

const Region& allocation_of(Address address, std::size_t length) {
  const Region* region = context().memory.find(address, length);
  if (region == nullptr) {
    fail(Status::InvalidValue, "no allocation holds {} bytes at {:#x}", length, address);
  }
  return *region;
}

void check(const cuda::LaunchConfiguration& launch, const Module& module) {
  const std::size_t threads =
      std::size_t{launch.threads[0]} * launch.threads[1] * launch.threads[2];
  if (threads == 0 || threads > module.program->most_threads) {
    fail(Status::InvalidValue, "a block has {} threads; the kernel takes 1 to {}", threads,
         module.program->most_threads);
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (launch.blocks[axis] == 0 || launch.blocks[axis] > kLargestGrid[axis]) {
      fail(Status::InvalidValue, "axis {} has {} blocks; it takes 1 to {}", axis,
           launch.blocks[axis], kLargestGrid[axis]);
    }
  }
  if (launch.shared_memory > module.most_dynamic_shared_bytes) {
    fail(Status::InvalidValue, "{} bytes of dynamic shared memory exceed the kernel's limit of {}",
         launch.shared_memory, module.most_dynamic_shared_bytes);
  }
}

}  // namespace

#define DRIVER_CALL extern "C" [[gnu::visibility("default")]] Status

DRIVER_CALL cuInit(unsigned /*flags*/) { return Status::Success; }
DRIVER_CALL cuDriverGetVersion(int* version) { return give(version, kRelease); }

// The text is that of this thread's last failure, which says much more than the result does.
DRIVER_CALL cuGetErrorString(Status /*status*/, const char** text) {
  return give(text, last_error.data());
}

DRIVER_CALL cuDeviceGetCount(int* count) { return give(count, kGpus); }

DRIVER_CALL cuDeviceGet(int* device, int ordinal) {
  return ordinal >= 0 && ordinal < kGpus ? give(device, ordinal) : Status::InvalidDevice;
}

DRIVER_CALL cuDeviceGetName(char* name, int room, int /*device*/) {
  return give(name + kName.copy(name, room - 1), '\0');
}

DRIVER_CALL cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  return give(bytes, Memory::kCapacity);
}

DRIVER_CALL cuDeviceGetAttribute(int* value, cuda::DeviceAttribute attribute, int /*device*/) {
  using enum cuda::DeviceAttribute;
  for (const auto& [known, answer] : {std::pair{Multiprocessors, kMultiprocessors},
                                      {Integrated, 0},
                                      {MajorVersion, 9},
                                      {MinorVersion, 0},
                                      {MostSharedMemory, kMostSharedMemory}}) {
    if (known == attribute) {
      return give(value, answer);
    }
  }
  return Status::InvalidValue;
}

DRIVER_CALL cuDevicePrimaryCtxRetain(Context** result, int device) {
  return device >= 0 && device < kGpus ? give(result, &primary_contexts()[device])
                                       : Status::InvalidDevice;
}

DRIVER_CALL cuCtxGetDevice(int* device) {
  return context_depth != 0 ? give(device, current_gpu()) : Status::InvalidContext;
}

DRIVER_CALL cuCtxGetCurrent(Context** result) {
  return give(result, context_depth != 0 ? context_stack[context_depth - 1] : nullptr);
}

DRIVER_CALL cuCtxPushCurrent_v2(Context* pushed) {
  return pushed != nullptr && context_depth < context_stack.size()
             ? give(&context_stack[context_depth++], pushed)
             : Status::InvalidContext;
}

DRIVER_CALL cuCtxPopCurrent_v2(Context** popped) {
  return context_depth != 0 ? give(popped, context_stack[--context_depth]) : Status::InvalidContext;
}

// The "machine code" is the PTX itself, so a real driver can load what a cache kept of it.
DRIVER_CALL cuLinkCreate_v2(unsigned /*count*/, void* /*options*/, void** /*values*/,
                            std::string** link) {
  return create(link);
}

DRIVER_CALL cuLinkAddData_v2(std::string* link, int /*kind*/, const char* data, std::size_t size,
                             const char* /*name*/, unsigned /*count*/, void* /*options*/,
                             void** /*values*/) {
  return in_context([&] { link->append(data, size); });
}

DRIVER_CALL cuLinkComplete(std::string* link, void** code, std::size_t* size) {
  *code = link->data();
  return give(size, link->size());
}

DRIVER_CALL cuLinkDestroy(std::string* link) { return destroy(link); }

DRIVER_CALL cuModuleLoadData(Module** module, const char* text) {
  return in_context([&] {
    auto program = std::make_shared<const Program>(parse(text, context().memory));
    const std::size_t used = std::min(program->static_shared_bytes, kSharedMemoryUnlessAsked);
    *module = new Module{std::move(program), kSharedMemoryUnlessAsked - used};
  });
}

DRIVER_CALL cuModuleUnload(Module* module) { return destroy(module); }

DRIVER_CALL cuModuleGetFunction(Module** function, Module* module, const char* name) {
  return in_context([&] {
    if (module->program->name != name) {
      fail(Status::NotFound, "the module has no kernel '{}'", name);
    }
    *function = module;
  });
}

// Nothing allocates registers here, so a kernel is said to use none.
DRIVER_CALL cuFuncGetAttribute(int* value, cuda::FunctionAttribute attribute, Module* function) {
  using enum cuda::FunctionAttribute;
  const Program& program = *function->program;
  for (const auto& [known, answer] : {std::pair{MostThreads, program.most_threads},
                                      {StaticSharedMemory, program.static_shared_bytes},
                                      {LocalMemory, program.local_bytes},
                                      {Registers, 0}}) {
    if (known == attribute) {
      return give(value, answer);
    }
  }
  return Status::InvalidValue;
}

DRIVER_CALL cuFuncSetAttribute(Module* function, cuda::FunctionAttribute attribute, int value) {
  return in_context([&] {
    if (attribute != cuda::FunctionAttribute::MostDynamicSharedMemory || value < 0 ||
        value + function->program->static_shared_bytes > kMostSharedMemory) {
      fail(Status::InvalidValue, "attribute {} cannot be {}", static_cast<int>(attribute), value);
    }
    function->most_dynamic_shared_bytes = value;
  });
}

DRIVER_CALL cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Module* function, int threads,
                                                        std::size_t dynamic) {
  const std::size_t shared = kSharedStart + function->program->static_shared_bytes + dynamic;
  return give(blocks,
              std::min({kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / std::max(threads, 1),
                        (kSharedStart + kMostSharedMemory) / shared}));
}

DRIVER_CALL cuLaunchKernelEx(const cuda::LaunchConfiguration* configuration, Module* function,
                             void** values, void** /*extra*/) {
  return in_context([&] {
    check(*configuration, *function);
    Launch launch{configuration->blocks, configuration->threads, configuration->shared_memory,
                  std::vector<std::byte>(function->program->parameter_bytes)};
    for (const auto& [offset, size] : function->program->parameters) {
      std::memcpy(launch.parameters.data() + offset, *values++, size);
    }
    submit(reinterpret_cast<Stream*>(configuration->stream),
           [program = function->program, launch] { run(*program, context().memory, launch); });
  });
}

DRIVER_CALL cuMemAlloc_v2(std::byte** bytes, std::size_t size) {
  return in_context([&] { *bytes = context().memory.allocate(size, Region::Device).release(); });
}

DRIVER_CALL cuMemHostAlloc(std::byte** bytes, std::size_t size, unsigned /*flags*/) {
  return in_context([&] { *bytes = context().memory.allocate(size, Region::Host).release(); });
}

DRIVER_CALL cuMemFree_v2(Address start) {
  return in_context([&] { context().memory.release(start); });
}

DRIVER_CALL cuMemFreeHost(Address start) { return cuMemFree_v2(start); }

DRIVER_CALL cuMemHostRegister_v2(Address start, std::size_t size, unsigned flags) {
  constexpr unsigned kReadOnly = 8;
  return in_context(
      [&] { context().memory.register_range(start, size, (flags & kReadOnly) != 0); });
}

DRIVER_CALL cuMemHostUnregister(Address start) {
  return in_context([&] { context().memory.unregister_range(start); });
}

DRIVER_CALL cuPointerGetAttribute(void* value, cuda::PointerAttribute attribute, Address address) {
  return in_context([&] {
    const Region& region = allocation_of(address, 1);
    if (attribute == cuda::PointerAttribute::DeviceAddress) {
      *static_cast<Address*>(value) = address;
    } else if (attribute == cuda::PointerAttribute::MemoryType) {
      *static_cast<int*>(value) = region.kind == Region::Host || region.is_registered() ? 1 : 2;
    } else {
      *static_cast<int*>(value) = current_gpu();
    }
  });
}

DRIVER_CALL cuMemcpyAsync(std::byte* to, const std::byte* from, std::size_t size, Stream* stream) {
  return in_context([&] {
    // Either end may be ordinary memory, of which nothing is known.
    for (const Address end : {reinterpret_cast<Address>(to), reinterpret_cast<Address>(from)}) {
      if (context().memory.find(end, 1) != nullptr) {
        allocation_of(end, size);
      }
    }
    submit(stream, [=] { std::memmove(to, from, size); });
  });
}

DRIVER_CALL cuMemcpyHtoDAsync_v2(std::byte* to, const std::byte* from, std::size_t size,
                                 Stream* stream) {
  return cuMemcpyAsync(to, from, size, stream);
}

DRIVER_CALL cuMemsetD8Async(std::byte* to, unsigned char value, std::size_t size, Stream* stream) {
  return in_context([&] {
    allocation_of(reinterpret_cast<Address>(to), size);
    submit(stream, [=] { std::memset(to, value, size); });
  });
}

DRIVER_CALL cuTensorMapEncodeTiled(TensorMap* map, int type, unsigned rank, Address address,
                                   const std::uint64_t* extents, const std::uint64_t* strides,
                                   const unsigned* box, const unsigned* /*steps*/,
                                   int /*interleave*/, int swizzle, int /*promotion*/,
                                   int /*fill*/) {
  if (type != 1 || rank != 2 || swizzle != 3 || box[0] != 64 || box[1] > 256 ||
      (address | strides[0]) % 16 != 0) {
    return Status::InvalidValue;
  }
  return give(map, TensorMap{address, {extents[0], extents[1]}, strides[0], box[1]});
}

DRIVER_CALL cuCtxSynchronize() { return wait(nullptr); }

DRIVER_CALL cuStreamCreate(Stream** stream, unsigned /*flags*/) { return create(stream); }
DRIVER_CALL cuStreamSynchronize(Stream* stream) { return wait(stream); }
DRIVER_CALL cuStreamWaitEvent(Stream* /*stream*/, Event* /*event*/, unsigned /*flags*/) {
  return in_context([] {});
}
DRIVER_CALL cuStreamDestroy_v2(Stream* stream) { return destroy(stream); }

DRIVER_CALL cuEventCreate(Event** event, unsigned /*flags*/) { return create(event); }
DRIVER_CALL cuEventSynchronize(Event* /*event*/) { return wait(nullptr); }
DRIVER_CALL cuEventDestroy_v2(Event* event) { return destroy(event); }

DRIVER_CALL cuEventRecord(Event* event, Stream* stream) {
  return in_context([&] { submit(stream, [event] { *event = Event::clock::now(); }); });
}

DRIVER_CALL cuEventElapsedTime(float* milliseconds, Event* start, Event* stop) {
  return in_context(
      [&] { *milliseconds = std::chrono::duration<float, std::milli>(*stop - *start).count(); });
}

DRIVER_CALL cuStreamBeginCapture_v2(Stream* stream, int /*mode*/) {
  return in_context([&] {
    refuse_in_capture(stream);
    stream->capture = std::make_unique<Graph>();
  });
}

DRIVER_CALL cuStreamEndCapture(Stream* stream, Graph** graph) {
  return in_context([&] { *graph = stream->capture.release(); });
}

DRIVER_CALL cuGraphInstantiateWithFlags(Graph** executable, Graph* graph,
                                        unsigned long long /*flags*/) {
  return in_context([&] { *executable = new Graph(*graph); });
}

DRIVER_CALL cuGraphLaunch(Graph* executable, Stream* stream) {
  return in_context([&] {
    for (const std::function<void()>& work : *executable) {
      submit(stream, work);
    }
  });
}

DRIVER_CALL cuGraphDestroy(Graph* graph) { return destroy(graph); }
DRIVER_CALL cuGraphExecDestroy(Graph* executable) { return destroy(executable); }

}  // namespace anymetal::simulator
