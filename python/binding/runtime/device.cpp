#include "anymetal/activity.h"
#include "anymetal/archive.h"
#include "anymetal/device_index.h"
#include "binding/runtime/buffer.h"
#include "binding/values/arguments.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

constexpr Spellings<bool, 2> kNativeLimits = {"limits", {"apple", "native"}};
constexpr Spellings<Addresses, 3> kAddresses = {"addresses", {"opaque", "host", "cuda"}};

void open_device(Device* self, std::optional<std::string_view> name, std::string_view limits,
                 std::uint32_t threads, std::optional<double> time_limit, std::uint32_t simd_width,
                 std::uint64_t schedule_seed, bool report_non_finite, bool cpu_tilings) {
  const DeviceOptions options = {
      .native_limits = kNativeLimits(limits),
      .threads = threads,
      .time_limit = time_limit.value_or(0),
      .sanitize = {.simd_width = simd_width,
                   .schedule_seed = schedule_seed,
                   .report_non_finite = report_non_finite,
                   .cpu_tilings = cpu_tilings},
  };
  new (self) Device(unlocked([&] { return Device::open(name.value_or(""), options); }));
}

Library compile(const Device& device, nb::handle source, std::string_view name,
                const nb::kwargs& keywords) {
  const std::string_view text = source_from(source);
  const CompileOptions options = compile_options_from(keywords);
  return unlocked([&] { return device.compile(text, options, name); });
}

Library load(const Device& device, const std::filesystem::path& path, const nb::kwargs& keywords) {
  const CompileOptions options = compile_options_from(keywords);
  return unlocked([&] { return device.load(path, options); });
}

nb::object info_of(const Device& device) {
  const DeviceInfo& info = device.info();
  return record(
      "DeviceInfo", info.name, lenient_str(info.description), info.simd_width, info.compute_units,
      info.memory, info.unified_memory,
      record("Limits", info.limits.threads_per_threadgroup, info.limits.threadgroup_memory,
             info.limits.buffers, info.limits.inline_bytes),
      kAddresses(info.addresses), info.wraps_host_memory, info.vector_lanes, info.many_registers,
      info.finds_hazards, info.apple_gpu);
}

nb::object memory_usage(const Device& device) {
  const MemoryUsage usage = device.memory_usage();
  return record("MemoryUsage", usage.allocated, usage.peak, usage.pooled, usage.pool_limit,
                usage.working_set);
}

nb::object totals() {
  const Counters now = counters();
  return record("Counters", now.parses, now.compilations, now.cache_hits, now.pipelines,
                now.allocations, now.command_buffers, now.dispatches, now.commits, now.waits);
}

}  // namespace

void bind_devices(nb::module_& module) {
  module.def("devices", devices, Unlocked());
  module.def("counters", totals);

  handle_class<Device>(module, "Device", &Device::name)
      .def("__init__", open_device, "name"_a = nb::none(), nb::kw_only(), "limits"_a = "apple",
           "threads"_a = 0, "time_limit"_a = nb::none(),
           "simd_width"_a = SanitizeOptions().simd_width, "schedule_seed"_a = 0,
           "report_non_finite"_a = false, "cpu_tilings"_a = false)
      .def_prop_ro("name", &Device::name)
      .def_prop_ro("index", [](const Device& device) { return index_of(device); })
      .def_prop_ro("info", info_of)
      .def(
          "uninitialized_buffer",
          [](const Device& device, nb::handle length, std::string_view storage) {
            return ShapedBuffer{device.uninitialized_buffer(count_from(length, "a buffer's length"),
                                                            kStorage(storage))};
          },
          "length"_a, "storage"_a = "shared")
      .def("compile", compile, "source"_a, "name"_a = kUnnamedSource, "options"_a)
      .def("load", load, "path"_a, "options"_a)
      .def(
          "load_archive_only",
          [](const Device& device, const std::filesystem::path& path,
             const std::optional<std::string>& digest) {
            return digest ? load_archive_only(device, path, *digest)
                          : device.load_archive_only(path);
          },
          "path"_a, "digest"_a = std::nullopt, Unlocked())
      .def("library", &Device::library, "program"_a, Unlocked())
      .def("buffer", make_buffer, "contents"_a, "storage"_a = "shared")
      .def("wrap", wrap_array, "array"_a)
      .def(
          "heap",
          [](const Device& device, std::size_t size, std::string_view storage) {
            return device.heap(size, kStorage(storage));
          },
          "size"_a, "storage"_a = "private", Unlocked())
      .def("memory_usage", memory_usage)
      .def("set_pool_limit", &Device::set_pool_limit, "size"_a, Unlocked())
      .def("queue", &Device::queue)
      .def(
          "new_queue",
          [](const Device& device, std::size_t max_in_flight) {
            return device.new_queue({.max_in_flight = max_in_flight});
          },
          "max_in_flight"_a = QueueOptions().max_in_flight)
      .def("fence", &Device::fence)
      .def("event", &Device::event)
      .def("__repr__", [](const Device& device) {
        const int index = index_of(device);
        return index == 0 ? fmt::format("anymetal.Device('{}')", device.name())
                          : fmt::format("anymetal.Device('{}:{}')", device.name(), index);
      });
}

}  // namespace anymetal::python
