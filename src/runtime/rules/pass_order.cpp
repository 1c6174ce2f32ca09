#include "runtime/rules/pass_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>

#include "runtime/programs/kernel.h"
#include "runtime/rules/pass.h"
#include "runtime/submission/recording.h"

namespace anymetal::runtime::rules {
namespace {

using Run = backend::ByteSet::Run;
using Way = Trace::Way;

bool share_a_fence(const Pass& earlier, const Pass& later) {
  return std::ranges::any_of(later.waits,
                             [&](const auto& fence) { return earlier.updates.contains(fence); });
}

bool are_tracked_apart(const Pass& earlier, const Pass& later) {
  return std::ranges::any_of(later.given, [&](const auto& item) {
    const auto& [resource, writes] = item;
    const auto other = resource->is_tracked ? earlier.given.find(resource) : earlier.given.end();
    return other != earlier.given.end() && (writes || other->second);
  });
}

std::optional<Run> first_shared(std::span<const Run> a, std::span<const Run> b) {
  if (a.back().end <= b.front().begin || b.back().end <= a.front().begin) {
    return std::nullopt;
  }
  while (!a.empty() && !b.empty()) {
    const Run shared = {std::max(a[0].begin, b[0].begin), std::min(a[0].end, b[0].end)};
    if (shared.begin < shared.end) {
      return shared;
    }
    std::span<const Run>& behind = a[0].end < b[0].end ? a : b;
    behind = behind.subspan(1);
  }
  return std::nullopt;
}

std::string_view verb(Way way) { return way == Way::Read ? "read" : "write"; }

/// Of the parameter that it went through, else of its kernel.
SourceLocation location_of(const backend::Touch& touch, std::span<const Use> uses) {
  SourceLocation found;
  for (const Use& use : uses) {
    if (use.parameter == nullptr ||
        touch.command != fmt::format("kernel '{}'", use.kernel->signature().name)) {
      continue;
    }
    if (touch.binding.find(fmt::format("'{}'", use.parameter->name)) != std::string::npos) {
      return use.parameter->location;
    }
    found = use.kernel->signature().location;
  }
  return found;
}

/// One for each way in which the command has touched the memory.
std::vector<Trace> traces_of(const std::shared_ptr<Pass>& pass, const backend::Touch& touch,
                             std::span<const Use> uses) {
  Trace common = {.pass = pass, .command = touch.command};
  if (pass->kind == PassKind::Compute) {
    common.means = touch.is_by_address     ? " through its address"
                   : touch.binding.empty() ? ""
                                           : " through " + touch.binding;
    common.location = location_of(touch, uses);
  } else {  // Their kernels are our own.
    common.command = pass->kind == PassKind::Blit ? "a blit" : "a draw or an attachment";
  }
  std::vector<Trace> traces;
  for (const auto& [way, bytes] :
       {std::pair(Way::Read, &touch.reads), std::pair(Way::Write, &touch.writes),
        std::pair(Way::Update, &touch.updates)}) {
    if (std::vector<Run> runs = bytes->runs(); !runs.empty()) {
      Trace& trace = traces.emplace_back(common);
      trace.way = way;
      trace.runs = std::move(runs);
    }
  }
  return traces;
}

std::vector<SourceLocation> known(std::vector<SourceLocation> locations) {
  std::erase_if(locations, [](const SourceLocation& at) { return at.line == 0; });
  return locations;
}

/// The passes of both must be alive.
Finding hazard(const Resource& resource, const Trace& earlier, const Trace& later, Run bytes) {
  const auto line = [](const Trace& trace) {
    return fmt::format("{}{} in {}", verb(trace.way), trace.means, trace.pass.lock()->name);
  };
  return {.kind = "hazard",
          .message = fmt::format(
              "{} {}s {} that {} {}s in an earlier pass, with no fence or event between them\n"
              "  {}\n  {}\n  first at bytes {} to {} of its buffer, texture or heap\n  note: {}",
              later.command, verb(later.way),
              resource.is_tracked ? resource.name : "an untracked resource", earlier.command,
              verb(earlier.way), line(later), line(earlier), bytes.begin, bytes.end - 1,
              resource.is_tracked
                  ? "a residency set tracks nothing; call useResource with the usage in both "
                    "passes, or use a fence"
                  : "call updateFence in the earlier pass and waitForFence in the later, or make "
                    "the resource tracked"),
          .locations = known({later.location, earlier.location})};
}

/// `subject` reaches the resource, which the pass was not given.
std::optional<Finding> absence(const Pass& pass, const std::shared_ptr<Resource>& resource,
                               std::string_view subject) {
  if (pass.resident.contains(resource) || pass.scope->in_sets.contains(resource)) {
    return std::nullopt;
  }
  // A Mac makes resources resident for a whole command buffer, although it does not promise that.
  const bool is_near = pass.scope->of_some_pass.contains(resource);
  return Finding{
      .kind = "residency",
      .severity = is_near ? Severity::Warning : Severity::Error,
      .message = fmt::format(
          "{}, which {}\n  in {}\n  note: call useResource or useHeap in this pass, or "
          "commit it to a residency set of the command buffer or the queue",
          subject, is_near ? "only another pass makes resident" : "is not resident", pass.name)};
}

std::optional<Finding> check_residency(const Pass& pass, const std::shared_ptr<Resource>& resource,
                                       const Trace& trace) {
  const auto given = pass.given.find(resource);
  if (given != pass.given.end() && (given->second || trace.way == Way::Read)) {
    return std::nullopt;
  }
  const std::string subject =
      fmt::format("{} {}s {} through its address", trace.command, verb(trace.way), resource->name);
  std::optional<Finding> finding = absence(pass, resource, subject);
  if (finding && given != pass.given.end()) {
    finding = {
        .kind = "residency",
        .message = fmt::format("{}, which is declared for reading only\n  in {}\n  note: add "
                               "MTLResourceUsageWrite to useResource",
                               subject, pass.name)};
  }
  if (finding) {
    finding->locations = known({trace.location});
  }
  return finding;
}

/// Tracking orders what is bound, so a tracked resource matters only once it has an address.
bool can_go_wrong(const backend::Memory* memory) {
  const std::scoped_lock lock(resource_mutex());
  const std::shared_ptr<Resource> resource = resource_in(memory);
  return resource != nullptr && (!resource->is_tracked || !resource->name.empty());
}

backend::Touches touches_of(backend::Stream& stream, const std::function<void()>& submit) {
  backend::Touches touches = {.is_wanted = can_go_wrong};
  const auto stop = [](backend::TracedStream* traced) { traced->touches = nullptr; };
  const std::unique_ptr<backend::TracedStream, decltype(stop)> traced(
      dynamic_cast<backend::TracedStream*>(&stream));
  if (traced != nullptr) {
    traced->touches = &touches;
  }
  submit();
  return touches;
}

void add_once(std::vector<Finding>& findings, std::optional<Finding> finding) {
  const auto summary = [](const Finding& one) {
    return std::string_view(one.message).substr(0, one.message.find('\n'));
  };
  if (finding && std::ranges::count(findings, summary(*finding), summary) == 0) {
    findings.push_back(std::move(*finding));
  }
}

}  // namespace

void PassOrder::learn(std::uint64_t tick) { known_ = std::max(known_, tick); }

std::vector<Finding> PassOrder::start(const std::shared_ptr<Pass>& pass, std::uint64_t tick) {
  const std::scoped_lock lock(resource_mutex());
  if (pass == nullptr) {
    running_.clear();
    return {};
  }
  learn(pass->scope->known);
  while (!running_.empty() && running_.front() != pass && running_.front()->last_tick <= known_) {
    running_.pop_front();
  }
  pass->last_tick = tick;
  std::vector<Finding> findings;
  if (pass->number == 0) {
    enter(pass);
    for (const std::shared_ptr<Resource>& resource : pass->lacking) {
      add_once(findings, absence(*pass, resource, "an indirect command names a buffer"));
    }
  }
  return findings;
}

void PassOrder::enter(const std::shared_ptr<Pass>& pass) {
  if (running_.size() == Pass::kMostOverlapping) {
    running_.pop_front();
  }
  pass->queue = queue_;
  pass->number = ++passes_;
  pass->follows.set(0);
  for (const std::shared_ptr<Pass>& earlier : running_ | std::views::reverse) {
    if (!is_ordered(*earlier, *pass) && (pass->follows_queue || share_a_fence(*earlier, *pass) ||
                                         are_tracked_apart(*earlier, *pass))) {
      pass->follows |= earlier->follows << (pass->number - earlier->number);
    }
  }
  running_.push_back(pass);
}

bool PassOrder::is_ordered(const Pass& earlier, const Pass& later) const {
  const std::uint64_t distance = later.number - earlier.number;
  return earlier.number < running_.front()->number || distance >= Pass::kMostOverlapping ||
         later.follows[distance];
}

std::vector<Finding> PassOrder::check(const std::shared_ptr<Pass>& pass, backend::Stream& stream,
                                      const std::function<void()>& submit,
                                      std::span<const Use> uses) const {
  const backend::Touches touches = touches_of(stream, submit);
  std::vector<Finding> findings;
  for (const backend::Touch& touch : touches.all) {
    std::vector<Trace> traces = traces_of(pass, touch, uses);
    const std::scoped_lock lock(resource_mutex());
    const std::shared_ptr<Resource> resource = resource_in(touch.memory);
    if (resource == nullptr) {
      continue;
    }
    std::erase_if(resource->traces, [](const Trace& trace) { return trace.pass.expired(); });
    for (const Trace& later : traces) {
      if (touch.is_by_address && !resource->name.empty()) {
        add_once(findings, check_residency(*pass, resource, later));
      }
      for (const Trace& earlier : resource->traces) {
        const std::shared_ptr<const Pass> other = earlier.pass.lock();
        if ((earlier.way == later.way && later.way != Way::Write) || other == nullptr ||
            other->queue != queue_ || is_ordered(*other, *pass)) {
          continue;
        }
        if (const std::optional<Run> bytes = first_shared(earlier.runs, later.runs)) {
          add_once(findings, hazard(*resource, earlier, later, *bytes));
        }
      }
    }
    std::ranges::move(traces, std::back_inserter(resource->traces));
  }
  return findings;
}

}  // namespace anymetal::runtime::rules
