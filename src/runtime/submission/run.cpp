#include <algorithm>

#include "runtime/access.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/memory/host_copy.h"
#include "runtime/programs/binding.h"
#include "runtime/submission/queue.h"
#include "support/process/interruption.h"

/// \file
/// `Kernel::run`: lends the caller's arrays to the device for one dispatch.

namespace anymetal {
namespace runtime {
namespace {

// A shorter array is copied even where the device could reach it. That costs microseconds, and a
// kernel that reads past its end then finds zeros.
constexpr std::size_t kShortestInPlace = std::size_t{256} << 10;
// Kernels cast buffers to wider vectors, since a buffer on a Mac starts on a page.
constexpr std::size_t kVectorAlignment = 16;

struct Loan {
  const HostArray* array = nullptr;
  const Parameter* parameter = nullptr;
  std::size_t argument = 0;

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(array->data), array->length};
  }
};

/// Arrays that overlap, and so share one buffer.
struct Group {
  std::span<const Loan> loans;
  std::span<std::byte> whole;
  Buffer in_place;
  std::optional<HostCopy> copy;
};

std::vector<Loan> loans_of(const Signature& signature, Arguments arguments) {
  std::vector<Loan> loans;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* array = std::get_if<HostArray>(&arguments[i].value.held);
    if (array != nullptr && arguments[i].key.name.find('.') == std::string::npos) {
      const Parameter& parameter = *find_parameter(signature, arguments[i]);
      check_array(signature, parameter, *array);
      loans.push_back({array, &parameter, i});
    }
  }
  std::ranges::sort(loans, {}, [](const Loan& loan) { return loan.bytes().data(); });
  return loans;
}

std::vector<Group> groups_of(std::span<const Loan> loans) {
  std::vector<Group> groups;
  while (!loans.empty()) {
    std::byte* const begin = loans[0].bytes().data();
    std::byte* end = begin + loans[0].bytes().size();
    std::size_t count = 1;
    for (; count < loans.size() && loans[count].bytes().data() < end; ++count) {
      end = std::max(end, loans[count].bytes().data() + loans[count].bytes().size());
    }
    groups.push_back({loans.first(count), {begin, end}});
    loans = loans.subspan(count);
  }
  return groups;
}

bool is_worth_lending_in_place(const Group& group) {
  return group.whole.size() >= kShortestInPlace &&
         std::ranges::all_of(group.loans, [&](const Loan& loan) {
           const std::size_t alignment = std::max(loan.parameter->type.alignment, kVectorAlignment);
           return reinterpret_cast<std::uintptr_t>(group.whole.data()) % alignment == 0;
         });
}

/// Lends arrays to a device for as long as it lives.
class Lending {
 public:
  Lending(const Device& device, const Signature& signature, Arguments arguments)
      : loans_(loans_of(signature, arguments)),
        groups_(groups_of(loans_)),
        is_unified_(device.info().unified_memory) {
    if (loans_.empty()) {
      return;
    }
    std::vector<HostTurn::Range> ranges;
    for (Group& group : groups_) {
      if (is_worth_lending_in_place(group)) {
        group.in_place = wrap_unified(device, group.whole);
      }
      for (const Loan& loan : group.loans) {
        ranges.push_back({loan.bytes(), loan.parameter->is_writable, !group.in_place});
      }
    }
    turn_.emplace(std::move(ranges));
    arguments_.assign(arguments.begin(), arguments.end());
    for (Group& group : groups_) {
      bind(device, group);
    }
  }

  /// With buffers in the places of arrays; empty if there were none.
  const std::vector<Argument>& arguments() const { return arguments_; }

  bool has_any_in_place() const {
    return std::ranges::any_of(groups_, [](const Group& group) { return !!group.in_place; });
  }

  void write_back() const {
    for (const Group& group : groups_) {
      for (const Loan& loan : group.loans) {
        if (group.copy && may_change(loan)) {
          group.copy->write_back(loan.bytes(), loan.array->type ? size_of(*loan.array->type) : 1,
                                 loan.parameter->is_writable);
        }
      }
    }
  }

 private:
  /// A kernel may cast `const` away. A device that would let that reach a longer array, lent in
  /// place, does the same for a copy.
  bool may_change(const Loan& loan) const {
    return loan.array->is_writable && (loan.parameter->is_writable || is_unified_);
  }

  void bind(const Device& device, Group& group) {
    if (!group.in_place) {
      group.copy.emplace(
          device, group.whole,
          std::ranges::any_of(group.loans, [this](const Loan& loan) { return may_change(loan); }));
    }
    const Buffer& buffer = group.copy ? group.copy->buffer() : group.in_place;
    for (const Loan& loan : group.loans) {
      const Buffer view =
          buffer.view(loan.bytes().data() - group.whole.data(), loan.bytes().size());
      arguments_[loan.argument].value = loan.array->is_writable ? view : view.read_only();
    }
  }

  std::vector<Loan> loans_;
  std::vector<Group> groups_;
  bool is_unified_;
  std::optional<HostTurn> turn_;
  std::vector<Argument> arguments_;
};

Report run(const Kernel& kernel, const Launch& launch, Arguments arguments) {
  const Device device = kernel.device();
  const Lending lending(device, kernel.signature(), arguments);
  CommandBuffer commands = device.queue().commands();
  commands.dispatch(kernel, launch,
                    lending.arguments().empty() ? arguments : Arguments(lending.arguments()));
  Report report = run_now(commands, lending.has_any_in_place());
  // The kernel has run, so all of its results must arrive.
  const Interruption none({});
  lending.write_back();
  return report;
}

}  // namespace
}  // namespace runtime

Report Kernel::run(const Launch& launch, Arguments arguments,
                   const std::function<bool()>& interrupted) const {
  if (!interrupted) {
    return runtime::run(*this, launch, arguments);
  }
  // The caller may free its arrays as soon as we return, so its exception waits for the kernel.
  std::exception_ptr thrown;
  const Interruption interruption([&] {
    try {
      return interrupted();
    } catch (...) {
      thrown = std::current_exception();
      return true;
    }
  });
  Report report;
  try {
    report = runtime::run(*this, launch, arguments);
  } catch (const Error&) {
    thrown = thrown ? thrown : std::current_exception();
  }
  if (thrown) {
    std::rethrow_exception(thrown);
  }
  return report;
}

}  // namespace anymetal
