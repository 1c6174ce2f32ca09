// What the runtime adds to a dispatch: `dispatch_cost [DEVICE...]`, by default on cpu and cuda.
// On cuda the same kernel is also launched through the driver API, in turns with ours.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>

#include "anymetal/anymetal.h"

namespace am = anymetal;

namespace {

constexpr int kDispatches = 1000;
constexpr int kRounds = 51;

constexpr std::string_view kSource = R"(
kernel void add(const device uint* x, device uint* y, constant uint& a,
                uint i [[thread_position_in_grid]]) {
  y[i] += x[i] + a;
})";

constexpr const char* kPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry add(.param .u64 x, .param .u64 y, .param .u32 a) {
  .reg .u32 i, v, w;
  .reg .u64 p, q;
  mov.u32 i, %tid.x;
  ld.param.u64 p, [x];
  ld.param.u64 q, [y];
  mad.wide.u32 p, i, 4, p;
  mad.wide.u32 q, i, 4, q;
  ld.global.u32 v, [p];
  ld.param.u32 w, [a];
  add.u32 v, v, w;
  ld.global.u32 w, [q];
  add.u32 v, v, w;
  st.global.u32 [q], v;
  ret;
})";

constexpr unsigned kThreads = 32;
constexpr std::uint32_t kX = 3;
constexpr std::uint32_t kA = 2;

/// One way to run `kDispatches` dispatches.
struct Way {
  const char* name;
  std::function<void()> submit;
  std::function<void()> wait;
  std::vector<double> submitted;  ///< Microseconds for each dispatch.
  std::vector<double> finished;

  void time() {
    const auto start = std::chrono::steady_clock::now();
    const auto each = [&] {
      const auto elapsed = std::chrono::steady_clock::now() - start;
      return std::chrono::duration<double, std::micro>(elapsed).count() / kDispatches;
    };
    submit();
    submitted.push_back(each());
    wait();
    finished.push_back(each());
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <typename... Arguments>
auto driver_call(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return [=](Arguments... arguments) {
    if (function == nullptr || function(arguments...) != 0) {
      throw am::Error(std::string(name) + " failed");
    }
  };
}

Way raw_launches(const am::Buffer& x, const am::Buffer& y) {
  void* context = nullptr;
  void* module = nullptr;
  void* function = nullptr;
  void* stream = nullptr;
  driver_call<void**, int>("cuDevicePrimaryCtxRetain")(&context, 0);
  driver_call<void*>("cuCtxSetCurrent")(context);
  driver_call<void**, const char*>("cuModuleLoadData")(&module, kPtx);
  driver_call<void**, void*, const char*>("cuModuleGetFunction")(&function, module, "add");
  driver_call<void**, unsigned>("cuStreamCreate")(&stream, 0);
  const auto launch = driver_call<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                  unsigned, void*, void**, void**>("cuLaunchKernel");
  return {"cuLaunchKernel",
          [=, from = x.address(), to = y.address(), a = kA]() mutable {
            std::array<void*, 3> parameters = {&from, &to, &a};
            for (int i = 0; i < kDispatches; ++i) {
              launch(function, 1, 1, 1, kThreads, 1, 1, 0, stream, parameters.data(), nullptr);
            }
          },
          [=, synchronize = driver_call<void*>("cuStreamSynchronize")] { synchronize(stream); }};
}

void print(const am::Device& device, const std::vector<Way>& ways, const Way* peer) {
  std::printf("\n%s: %s; microseconds a dispatch, median of %d runs of %d\n\n",
              device.name().c_str(), device.info().description.c_str(), kRounds, kDispatches);
  std::printf("| Way | Encode and submit | Until finished |%s\n|---|--:|--:|%s\n",
              peer != nullptr ? " Submit / raw | Finished / raw |" : "",
              peer != nullptr ? "--:|--:|" : "");
  for (const Way& way : ways) {
    std::printf("| %s | %.3f | %.3f |", way.name, median(way.submitted), median(way.finished));
    if (peer != nullptr) {
      std::printf(" %.2fx | %.2fx |", median(way.submitted) / median(peer->submitted),
                  median(way.finished) / median(peer->finished));
    }
    std::printf("\n");
  }
}

void measure(const am::Device& device) {
  const am::Kernel kernel = device.compile(kSource).kernel("add");
  const std::vector<std::uint32_t> xs(kThreads, kX);
  const am::Buffer x = device.buffer(std::span(xs), am::Storage::Private);
  const am::Buffer y = device.buffer(x.length(), am::Storage::Private);
  const am::Queue queue = device.queue();
  const auto encoded = [&](int count) {
    am::CommandBuffer commands = queue.commands();
    for (int i = 0; i < count; ++i) {
      commands.dispatch(kernel, {.grid = {kThreads}, .threadgroup = {kThreads}},
                        {{"x", x}, {"y", y}, {"a", kA}});
    }
    return commands;
  };
  const auto batches_of = [&](int count) {
    return [&, count] {
      for (int done = 0; done < kDispatches; done += count) {
        encoded(count).commit();
      }
    };
  };
  const am::Plan plan = encoded(kDispatches).record();
  const auto wait = [&] { queue.wait(); };
  std::vector<Way> ways = {
      {"1,000 in a command buffer", batches_of(kDispatches), wait},
      {"20 in a command buffer", batches_of(20), wait},
      {"1 in a command buffer", batches_of(1), wait},
      {"a plan of 1,000, replayed", [&] { queue.commands().replay(plan).commit(); }, wait}};
  const bool has_peer = device.name() == "cuda";
  if (has_peer) {
    ways.push_back(raw_launches(x, y));
  }

  std::ranges::for_each(ways, &Way::time);
  const am::Counters before = am::counters();
  for (int round = 1; round < kRounds; ++round) {
    std::ranges::for_each(ways, &Way::time);
  }
  const am::Counters after = am::counters();
  if (after.allocations != before.allocations || after.pipelines != before.pipelines ||
      after.compilations != before.compilations || after.parses != before.parses) {
    throw am::Error("the steady loop allocated or compiled");
  }
  const std::uint32_t sum = ways.size() * kRounds * kDispatches * (kX + kA);
  if (y.read<std::uint32_t>() != std::vector(kThreads, sum)) {
    throw am::Error("the result is wrong");
  }
  print(device, ways, has_peer ? &ways.back() : nullptr);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) {
    names = am::devices();
    std::erase(names, "sanitize");
  }
  for (const std::string& name : names) {
    measure(am::Device::open(name));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "dispatch_cost: %s\n", error.what());
  return 1;
}
