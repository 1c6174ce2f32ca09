#include "binding/runtime/buffer.h"
#include "binding/threads.h"
#include "binding/values/arguments.h"
#include "binding/values/dlpack.h"
#include "binding/values/records.h"

namespace anymetal::python {
namespace {

constexpr Spellings<Ordering, 2> kOrdering = {"ordering", {"serial", "concurrent"}};
constexpr Spellings<Status, 4> kStatus = {"status",
                                          {"encoding", "committed", "completed", "failed"}};

using Commands = CommandBuffer&;
using Timeout = std::optional<double>;

// Returns the Python object that was called, so that calls chain.
constexpr auto kChain = nb::rv_policy::none;

Commands dispatch(Commands commands, const Kernel& kernel, nb::handle arguments, nb::handle grid,
                  nb::handle groups, nb::handle indirect, nb::handle threadgroup,
                  nb::handle threadgroup_memory) {
  const Launch launch = launch_from(grid, groups, indirect, threadgroup);
  Converter converter(kernel.device());
  const std::vector<Argument> bindings = converter.bindings(arguments, threadgroup_memory);
  const WithoutGil released;
  return commands.dispatch(kernel, launch, bindings);
}

Commands commit(Commands commands) {
  order_after_producers();
  unlocked([&] { commands.commit(); });
  return commands;
}

Commands on_completed(Commands commands, nb::callable handler) {
  return commands.on_completed([held = hold(std::move(handler))](const CommandBuffer& completed) {
    call_from_any_thread(
        [&] { nb::handle(static_cast<PyObject*>(held.get()))(CommandBuffer(completed)); });
  });
}

nb::object wait(Commands commands, Timeout timeout) {
  try {
    if (!wait_interruptibly([&](double seconds) { return commands.wait_for(seconds); }, timeout)) {
      PyErr_SetString(PyExc_TimeoutError, "the command buffer has not completed yet");
      throw nb::python_error();
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TimeoutError)) {
      unlocked([&] { commands.cancel(); });
    }
    throw;
  }
  return to_python(unlocked([&] { return commands.wait(); }));
}

nb::object error_of(Commands commands) {
  try {
    if (const std::exception_ptr error = commands.error()) {
      std::rethrow_exception(error);
    }
  } catch (const Error& error) {
    return to_python(error);
  }
  return nb::none();
}

void bind_command_buffer(nb::module_& module) {
  using Memory = const ShapedBuffer&;
  nb::class_<CommandBuffer>(module, "CommandBuffer")
      .def("dispatch", dispatch, "kernel"_a, "arguments"_a = nb::none(), nb::kw_only(),
           "grid"_a = nb::none(), "groups"_a = nb::none(), "indirect"_a = nb::none(),
           "threadgroup"_a, "threadgroup_memory"_a = nb::none(), kChain)
      .def(
          "copy",
          [](Commands self, Memory from, Memory to) -> Commands {
            return self.copy(from.buffer, to.buffer);
          },
          "source"_a, "destination"_a, kChain)
      .def(
          "fill",
          [](Commands self, Memory to, std::uint8_t value) -> Commands {
            return self.fill(to.buffer, value);
          },
          "buffer"_a, "value"_a = 0, kChain)
      .def(
          "synchronize",
          [](Commands self, Memory memory) -> Commands { return self.synchronize(memory.buffer); },
          "buffer"_a, kChain)
      .def(
          "use", [](Commands self, Memory memory) -> Commands { return self.use(memory.buffer); },
          "buffer"_a, kChain)
      .def("use", nb::overload_cast<const Texture&>(&CommandBuffer::use), "texture"_a, kChain)
      .def("generate_mipmaps", &CommandBuffer::generate_mipmaps, "texture"_a, kChain, Unlocked())
      .def(
          "set_ordering",
          [](Commands self, std::string_view ordering) -> Commands {
            return self.set_ordering(kOrdering(ordering));
          },
          "ordering"_a, kChain)
      .def("barrier", &CommandBuffer::barrier, kChain)
      .def("update", &CommandBuffer::update, "fence"_a, kChain)
      .def("signal", &CommandBuffer::signal, "event"_a, "value"_a, kChain)
      .def("wait_for", nb::overload_cast<const Fence&>(&CommandBuffer::wait_for), "fence"_a, kChain)
      .def("wait_for", nb::overload_cast<const Event&, std::uint64_t>(&CommandBuffer::wait_for),
           "event"_a, "value"_a, kChain)
      .def("replay", &CommandBuffer::replay, "plan"_a, kChain, Unlocked())
      .def("on_completed", on_completed, "handler"_a, kChain)
      .def("set_label", &CommandBuffer::set_label, "label"_a, kChain)
      .def("record", &CommandBuffer::record, Unlocked())
      .def("enqueue", &CommandBuffer::enqueue, kChain, Unlocked())
      .def("commit", commit, kChain)
      .def("wait", wait, "timeout"_a = nb::none())
      .def("cancel", &CommandBuffer::cancel, Unlocked())
      .def_prop_ro("status", [](Commands self) { return kStatus(self.status()); })
      .def_prop_ro("error", error_of);
}

}  // namespace

void bind_queues(nb::module_& module) {
  const nb::class_<Fence> fence(module, "Fence");
  nb::class_<Plan>(module, "Plan").def_prop_ro("dispatch_count", &Plan::dispatch_count);

  nb::class_<Event>(module, "Event")
      .def_prop_ro("value", &Event::value)
      .def("signal", &Event::signal, "value"_a, Unlocked())
      .def(
          "wait",
          [](const Event& event, std::uint64_t value, Timeout timeout) {
            return wait_interruptibly(
                [&](double seconds) { return event.wait_for(value, seconds); }, timeout);
          },
          "value"_a, "timeout"_a = nb::none());

  bind_command_buffer(module);

  nb::class_<Queue>(module, "Queue")
      .def(
          "commands",
          [](const Queue& queue, std::string_view ordering) {
            return queue.commands(kOrdering(ordering));
          },
          "ordering"_a = "serial", Unlocked())
      .def(
          "wait",
          [](const Queue& queue, Timeout timeout) {
            return wait_interruptibly([&](double seconds) { return queue.wait_for(seconds); },
                                      timeout);
          },
          "timeout"_a = nb::none());
}

}  // namespace anymetal::python
