#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "anymetal/finding.h"

/// \file
/// The part of NVIDIA's driver API that we call. It is declared here and looked up at run time, so
/// neither building nor running needs the CUDA toolkit.

namespace anymetal::backend::cuda {

using Result = int;
using Address = std::uint64_t;
using ContextHandle = struct OpaqueContext*;
using EventHandle = struct OpaqueEvent*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using ExecutableHandle = struct OpaqueExecutable*;
using LinkHandle = struct OpaqueLink*;
using ModuleHandle = struct OpaqueModule*;
using StreamHandle = struct OpaqueStream*;

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotSupported = 801;

/// Flags for allocating host memory, and for registering it.
inline constexpr unsigned kPortableAndMapped = 1 | 2;

enum class DeviceAttribute : int {
  Multiprocessors = 16,
  Integrated = 18,
  MajorVersion = 75,
  MinorVersion = 76,
  MostSharedMemory = 97,
};

enum class FunctionAttribute : int {
  MostThreads = 0,
  StaticSharedMemory = 1,
  LocalMemory = 3,
  Registers = 4,
  MostDynamicSharedMemory = 8,
};

enum class PointerAttribute : int { MemoryType = 2, DeviceAddress = 3, DeviceOrdinal = 9 };

enum class LinkOption : int { ErrorLog = 5, ErrorLogSize = 6 };

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfiguration {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_memory;
  StreamHandle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// What a failed call means to the user.
Finding finding_for(Result result, const char* function);

/// Throws the error that fits the result: KernelFault if a kernel is the cause.
[[noreturn]] void raise(Result result, const char* function);

struct Symbol {
  void* address;
  const char* name;
};

/// A function of the driver. Calling it throws on failure; `attempt` returns the result.
template <typename... Arguments>
class Call {
 public:
  Call(Symbol symbol)
      : function_(reinterpret_cast<Result (*)(Arguments...)>(symbol.address)), name_(symbol.name) {}

  Result attempt(Arguments... arguments) const {
    return function_ != nullptr ? function_(arguments...) : kNotSupported;
  }

  void operator()(Arguments... arguments) const {
    if (const Result result = attempt(arguments...); result != kSuccess) {
      raise(result, name_);
    }
  }

 private:
  Result (*function_)(Arguments...);
  const char* name_;
};

/// The driver, with the one GPU that this process uses.
class Driver {
  // These come first because the initialisers of the calls use them.
  void* library_;
  std::string problem_;
  Symbol find(const char* name);
  Symbol find_if_present(const char* name);

 public:
  /// Loaded on first use, and never unloaded.
  static const Driver& get();

  /// Why the driver cannot be used; empty if it can. No call may be made otherwise.
  const std::string& problem() const { return problem_; }

  /// Settles on that GPU, of those that `CUDA_VISIBLE_DEVICES` leaves; with none, on that of this
  /// thread's context, else on the first that is supported. Throws Error if it cannot be had.
  int choose(std::optional<int> wanted) const;

  /// The GPU that has been settled on; until then, the first that is supported.
  int device() const;
  int attribute(DeviceAttribute which) const;

  /// The version of CUDA that the driver is for, such as 12030.
  int release() const;

  /// The compute capability, such as 90.
  unsigned capability() const;

  /// The primary context, which PyTorch uses too. Created on first use.
  ContextHandle context() const;

  Call<unsigned> initialise = find("cuInit");
  Call<int*> version = find("cuDriverGetVersion");
  Call<Result, const char**> error_text = find("cuGetErrorString");

  Call<int*> count_devices = find_if_present("cuDeviceGetCount");
  Call<char*, int, int> device_name = find("cuDeviceGetName");
  Call<std::size_t*, int> device_memory = find("cuDeviceTotalMem_v2");
  Call<int*, DeviceAttribute, int> device_attribute = find("cuDeviceGetAttribute");

  Call<ContextHandle*, int> retain_context = find("cuDevicePrimaryCtxRetain");
  Call<ContextHandle*> current_context = find("cuCtxGetCurrent");
  Call<int*> current_device = find_if_present("cuCtxGetDevice");
  Call<ContextHandle> push_context = find("cuCtxPushCurrent_v2");
  Call<ContextHandle*> pop_context = find("cuCtxPopCurrent_v2");
  Call<> wait_for_context = find_if_present("cuCtxSynchronize");

  Call<unsigned, LinkOption*, void**, LinkHandle*> create_link = find("cuLinkCreate_v2");
  Call<LinkHandle, int, const void*, std::size_t, const char*, unsigned, LinkOption*, void**>
      add_to_link = find("cuLinkAddData_v2");
  Call<LinkHandle, void**, std::size_t*> complete_link = find("cuLinkComplete");
  Call<LinkHandle> destroy_link = find("cuLinkDestroy");

  Call<ModuleHandle*, const void*> load_module = find("cuModuleLoadData");
  Call<ModuleHandle> unload_module = find("cuModuleUnload");
  Call<FunctionHandle*, ModuleHandle, const char*> function_in = find("cuModuleGetFunction");
  Call<int*, FunctionAttribute, FunctionHandle> function_attribute = find("cuFuncGetAttribute");
  Call<FunctionHandle, FunctionAttribute, int> set_function_attribute = find("cuFuncSetAttribute");
  Call<int*, FunctionHandle, int, std::size_t> occupancy =
      find("cuOccupancyMaxActiveBlocksPerMultiprocessor");
  Call<const LaunchConfiguration*, FunctionHandle, void**, void**> launch =
      find("cuLaunchKernelEx");

  Call<Address*, std::size_t> allocate = find("cuMemAlloc_v2");
  Call<Address> free = find("cuMemFree_v2");
  Call<void**, std::size_t, unsigned> allocate_host = find("cuMemHostAlloc");
  Call<void*> free_host = find("cuMemFreeHost");
  Call<void*, std::size_t, unsigned> register_host = find_if_present("cuMemHostRegister_v2");
  Call<void*> unregister_host = find_if_present("cuMemHostUnregister");
  Call<void*, PointerAttribute, Address> pointer_attribute = find("cuPointerGetAttribute");
  Call<Address, Address, std::size_t, StreamHandle> copy = find("cuMemcpyAsync");
  Call<Address, const void*, std::size_t, StreamHandle> upload = find("cuMemcpyHtoDAsync_v2");
  Call<Address, unsigned char, std::size_t, StreamHandle> fill = find("cuMemsetD8Async");

  /// From CUDA 12 on, which the target sm_90a needs anyway.
  Call<void*, int, unsigned, Address, const std::uint64_t*, const std::uint64_t*, const unsigned*,
       const unsigned*, int, int, int, int>
      encode_map = find_if_present("cuTensorMapEncodeTiled");

  Call<StreamHandle*, unsigned> create_stream = find("cuStreamCreate");
  Call<StreamHandle> wait_for_stream = find("cuStreamSynchronize");
  Call<StreamHandle, EventHandle, unsigned> order_after_event =
      find_if_present("cuStreamWaitEvent");
  Call<StreamHandle> destroy_stream = find("cuStreamDestroy_v2");

  Call<EventHandle*, unsigned> create_event = find("cuEventCreate");
  Call<EventHandle, StreamHandle> record_event = find("cuEventRecord");
  Call<EventHandle> wait_for_event = find("cuEventSynchronize");
  Call<float*, EventHandle, EventHandle> milliseconds_between = find("cuEventElapsedTime");
  Call<EventHandle> destroy_event = find("cuEventDestroy_v2");

  Call<StreamHandle, int> begin_capture = find("cuStreamBeginCapture_v2");
  Call<StreamHandle, GraphHandle*> end_capture = find("cuStreamEndCapture");
  Call<GraphHandle> destroy_graph = find("cuGraphDestroy");
  Call<ExecutableHandle*, GraphHandle, unsigned long long> instantiate =
      find("cuGraphInstantiateWithFlags");
  Call<ExecutableHandle, StreamHandle> launch_graph = find("cuGraphLaunch");
  Call<ExecutableHandle> destroy_executable = find("cuGraphExecDestroy");

 private:
  Driver();
  std::string start();
  unsigned capability_of(int device) const;
  std::string why_unsupported(int device) const;

  // The driver's handle of a GPU is its number.
  static constexpr int kUnsettled = -1;
  int count_ = 1;
  int first_supported_ = 0;
  mutable std::atomic<int> chosen_ = kUnsettled;
};

inline const Driver& driver() { return Driver::get(); }

/// Makes the primary context current on this thread while it lives, and then restores the caller's.
/// It never throws, so destructors can use it; if it fails, so does the next call.
class ContextScope {
 public:
  ContextScope() noexcept;
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_ = false;
};

/// Owns an object of the driver, which `Destroy`, a pointer to one of the calls above, releases.
template <typename Handle, auto Destroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  ~Owned() {
    if (handle_ != Handle{}) {
      const ContextScope scope;
      (driver().*Destroy).attempt(handle_);
    }
  }

  Handle get() const { return handle_; }

  /// For the call that creates the object.
  Handle* out() { return &handle_; }

 private:
  Handle handle_{};
};

}  // namespace anymetal::backend::cuda
