#include "backend/sanitize/device/reporter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "backend/sanitize/debug/follower.h"

namespace anymetal::backend::sanitize {
namespace {

struct Description {
  const char* kind;
  Severity severity;
  const char* advice;
};

constexpr Severity kError = Severity::Error;
constexpr Severity kWarning = Severity::Warning;

/// In the order of `Problem`.
constexpr std::array<Description, static_cast<int>(Problem::Timeout) + 1> kDescriptions = {{
    {"race", kError, "put a threadgroup_barrier between the two, or use atomics"},
    {"race", kError, "add this memory to the barrier's mem_flags"},
    {"race", kError, "no barrier orders threadgroups: use atomics, or a second dispatch"},
    {"race", kError, "use atomics or, if they are of one pixel, a raster_order_group"},
    {"race", kError, "use atomics, or give each vertex bytes of its own"},
    {"race", kError, "let one lane write, or use atomics"},
    {"race", kWarning, "this works on Apple GPUs; a simdgroup_barrier would make it certain"},
    {"race", kWarning, "this works on Apple GPUs; name the memory in the barrier's mem_flags"},
    {"race", kWarning, "this works on Apple GPUs, as long as the values stay equal"},
    {"hazard", kError, "put a barrier between the commands, or encode them serially"},
    {"hazard", kWarning, "this works as long as the values stay equal"},
    {"out-of-bounds", kError, ""},
    {"out-of-bounds", kError, ""},
    {"misaligned", kError, "use a packed type, or align the data"},
    {"uninitialized", kError, ""},
    {"uninitialized", kWarning,
     "it is zero here, which Metal does not promise: write it, or generate mipmaps"},
    {"discarded", kError, "store that attachment, and clear it or draw all of it"},
    {"discarded", kWarning, "store all of it there, or do not load or copy it here"},
    {"feedback", kError, "read it as a [[color(n)]] input, or render to another texture"},
    {"out-of-bounds", kWarning, "compare the coordinates with the texture's size first"},
    {"non-finite", kWarning, "which texel that gives is not defined"},
    {"validation", kWarning, "an Apple GPU may have rejected the fragment early: use depth(any)"},
    {"hazard", kError, "call the texture's fence() after the write"},
    {"inactive-lane", kError, "move the operation out of the branch, or mask its result"},
    {"inactive-lane", kWarning, "this works on Apple GPUs, where an inactive lane gives zeros too"},
    {"inactive-lane", kWarning, "sample or take derivatives before the branch, or give a level"},
    {"inactive-lane", kError, "all 32 lanes must run a simdgroup_matrix operation together"},
    {"inactive-lane", kError, "give the threadgroup 32 threads for each of execution_simdgroups"},
    {"divergent-barrier", kError, "every thread that has not ended must enter the same barrier"},
    {"divergent-barrier", kWarning, "this works on Apple GPUs, which count SIMD groups"},
    {"non-finite", kError, ""},
    {"overflow", kWarning, "it wraps here, but an optimiser may rule it out: use an unsigned type"},
    {"race", kWarning, "store through a pointer to a scalar, or give each vector to one thread"},
    {"alias", kWarning,
     "Apple's compiler takes arguments not to overlap, and may reorder the two: use one argument"},
    {"coherence", kWarning, "fences do not stop a stale read: declare it coherent(device)"},
    {"misaligned", kWarning,
     "this works only while the variable is in registers: use a packed type"},
    {"uninitialized", kWarning, "on a Mac it holds what the memory held before: write it first"},
    {"division-by-zero", kWarning, "an Apple GPU gives any value, and may drop what depends on it"},
    {"divergent-shuffle", kWarning, "only simd_shuffle and quad_shuffle may differ between lanes"},
    {"non-finite", kWarning, "exchange the bits as an atomic_uint, or test for NaN first"},
    {"fast-math", kWarning,
     "use select, or compile this part with `#pragma METAL fp math_mode(safe)`"},
    {"assert", kError, ""},
    {"timeout", kError, ""},
}};

constexpr std::size_t kLongestLine = 160;
constexpr std::size_t kMostRepeats = 16;

/// Only as many axes as the extent has.
std::string describe_position(const Shape::Axes& position, const Shape::Axes& extent) {
  if (extent[2] > 1) {
    return fmt::format("({}, {}, {})", position[0], position[1], position[2]);
  }
  return extent[1] > 1 ? fmt::format("({}, {})", position[0], position[1])
                       : fmt::to_string(position[0]);
}

SourceLocation location_of(const Plan& plan, std::uint32_t index) {
  const Place& place = plan.places[index];
  return {plan.strings[place.file], place.line, place.column};
}

}  // namespace

std::string describe_bytes(const Object& object, std::int64_t offset, std::uint64_t size) {
  const std::int64_t first = offset - object.begin;
  return size == 1 ? fmt::format("byte {} of {}", first, object.name)
                   : fmt::format("bytes {} to {} of {}", first,
                                 static_cast<std::int64_t>(first + size - 1), object.name);
}

void Reporter::enter(const Launch& launch) {
  launch_ = &launch;
  origins_.clear();
  origin_ids_.clear();
}

bool Reporter::is_first(Problem problem, const Actor& a, const Actor& b, const Object* object) {
  const auto where = [](const Actor& actor) {
    return Where(actor.launch->pipeline, actor.site != nullptr ? actor.site->place : 0);
  };
  const Where first = where(a);
  const Where second = where(b);
  // Buffers differ from one dispatch to the next, but the lines say which parameter is meant.
  const std::uint64_t variable = object != nullptr && object->id < kFirstBuffer ? object->id : 0;
  // The thread under a debugger stops at a finding even if others had it first.
  const std::uint64_t followed = debug::is_followed(a) ? 1 << 7 : 0;
  const auto [entry, is_new] =
      seen_.try_emplace({std::min(first, second), std::max(first, second),
                         variable << 8 | followed | static_cast<int>(problem)});
  if (is_new) {
    const std::string one = likeness_of(a);
    const std::string other = likeness_of(b);
    const std::string defect = fmt::format("{} {}\n{}\n{}", followed | static_cast<int>(problem),
                                           object != nullptr ? object->name : "",
                                           std::min(one, other), std::max(one, other));
    entry->second = defects_.try_emplace(defect, entries_.size()).first->second;
    if (entry->second == entries_.size()) {
      entries_.push_back({problem});
    } else if (first.second != 0) {
      entries_[entry->second].repeats.insert(a.launch->pipeline->plan.places[first.second].line);
    }
  }
  return ++entries_[entry->second].count == 1;
}

/// What the copies of an unrolled statement have in common: their text without its digits.
std::string Reporter::likeness_of(const Actor& actor) {
  const SanitizePipeline* pipeline = actor.launch->pipeline;
  if (pipeline == nullptr || actor.site == nullptr) {
    return fmt::format("{}", fmt::ptr(pipeline));
  }
  const Place& place = pipeline->plan.places[actor.site->place];
  std::string text = place.line != 0 ? text_of(*pipeline, place).str() : "";
  std::erase_if(text, llvm::isDigit);
  return fmt::format("{} {} {}", fmt::ptr(pipeline), place.file,
                     text.empty() ? fmt::to_string(place.line) : text);
}

llvm::StringRef Reporter::text_of(const SanitizePipeline& pipeline, const Place& place) {
  SourceLines& lines = sources_.try_emplace(pipeline.source.get(), pipeline.source).first->second;
  return lines.at(pipeline.plan.strings[place.file], place.line).trim();
}

std::string Reporter::describe_thread(const Actor& actor) const {
  if (const auto& [kind, command, number, place, duty] = actor.invocation;
      kind == Invocation::Kind::Vertex) {
    return fmt::format("vertex {} of instance {}, in command {}", number, place, command);
  } else if (kind != Invocation::Kind::None) {
    return fmt::format("{}pixel ({}, {}) of primitive {}, in command {}",
                       duty == Duty::Helper ? "a helper lane at " : "", place & 0xffff, place >> 16,
                       number, command);
  }
  const Shape shape = actor.launch->shape_of(actor.threadgroup);
  return fmt::format("thread {} (SIMD group {}, lane {}) of threadgroup {}",
                     describe_position(position_in(shape.threadgroup_size, actor.thread),
                                       shape.dispatch_threadgroup_size),
                     actor.thread / simd_width_, actor.thread % simd_width_,
                     describe_position(shape.threadgroup_position, shape.threadgroup_count));
}

std::string Reporter::describe(const Event& event, Finding& finding) {
  const Actor& actor = event.actor;
  const SanitizePipeline* pipeline = actor.launch->pipeline;
  if (pipeline == nullptr) {
    return fmt::format("\n  {} {}", event.what, actor.launch->name);
  }
  std::string text = "\n  " + event.what;
  if (event.names_thread) {
    text += " " + describe_thread(actor);
  }
  if (actor.launch != launch_) {
    text += " in an earlier dispatch of " + actor.launch->name;
  }
  if (actor.site == nullptr || actor.site->place == 0) {
    return text;
  }
  const SourceLocation at = location_of(pipeline->plan, actor.site->place);
  if (std::ranges::find(finding.locations, at) == finding.locations.end()) {
    finding.locations.push_back(at);
  }
  const llvm::StringRef line = text_of(*pipeline, pipeline->plan.places[actor.site->place]);
  text += fmt::format("\n    {}:{}:{}: {}", at.file, at.line, at.column,
                      line.take_front(kLongestLine).str());
  if (actor.site->caller != actor.site->place) {
    const SourceLocation caller = location_of(pipeline->plan, actor.site->caller);
    text += fmt::format("\n    called from {}:{}:{}", caller.file, caller.line, caller.column);
  }
  return text;
}

void Reporter::add(std::string_view summary, std::span<const Event> events) {
  Entry& entry = entries_.back();
  const Description& description = kDescriptions[static_cast<int>(entry.problem)];
  Finding& finding = entry.finding;
  finding.kind = description.kind;
  finding.severity = description.severity;
  finding.message = fmt::format("in {}, {}", launch_->name, summary);
  for (const Event& event : events) {
    finding.message += describe(event, finding);
  }
  if (*description.advice != '\0') {
    finding.message += fmt::format("\n  note: {}", description.advice);
  }
  if (!llvm::json::isUTF8(finding.message)) {
    finding.message = llvm::json::fixUTF8(finding.message);
  }
  if (!events.empty()) {
    debug::stop_at(finding, events.front().actor);
  }
}

std::uint32_t Reporter::intern(const Origin& origin) {
  const auto [entry, is_new] = origin_ids_.try_emplace(
      {origin.actor.site, origin.object, origin.offset},
      origin_of_site(launch_->pipeline->plan.sites.size()) + origins_.size());
  if (is_new) {
    origins_.push_back(origin);
  }
  return entry->second;
}

std::uint32_t Reporter::unwritten(const Site& site, std::uint32_t thread, const Object& object,
                                  std::int64_t offset) {
  return intern({actor(site, thread), &object, offset});
}

std::uint32_t Reporter::inactive(const Site& site, std::uint32_t thread, std::uint32_t lane) {
  return intern({actor(site, thread), nullptr, lane});
}

void Reporter::misuse(std::uint32_t origin, const Site& site, std::uint32_t thread,
                      std::string_view use, const Object* object) {
  const Plan& plan = launch_->pipeline->plan;
  const std::uint32_t index = origin - origin_of_site(0);
  const bool is_variable = index < plan.sites.size();
  const Origin source =
      is_variable ? Origin{actor(plan.sites[index], thread)} : origins_[index - plan.sites.size()];
  const bool is_lane = !is_variable && source.object == nullptr;
  const Actor user = actor(site, thread);
  const bool is_null = source.object != nullptr && source.object->id == 0;
  Problem problem = is_null ? Problem::OutOfBounds : Problem::Uninitialized;
  const bool is_quotient = is_variable && source.actor.site->code == kQuotient;
  if (is_quotient) {
    problem = Problem::DivisionByZero;
  } else if (is_lane) {
    const bool is_fragment = user.invocation.kind >= Invocation::Kind::Fragment;
    problem = is_fragment ? Problem::DivergentQuad : Problem::InactiveLane;
  }
  // A helper lane may take a branch that no pixel of the primitive takes.
  if (((is_lane || is_quotient) && user.invocation.duty == Duty::Helper) ||
      !is_first(problem, is_quotient ? source.actor : user, source.actor, source.object)) {
    return;
  }
  std::string cause;
  const char* what = is_lane ? "a value from an inactive lane" : "an uninitialized value";
  if (is_quotient) {
    what = "the result of an integer division by zero";
    cause = "it comes from the division, or the constant that one defines, at";
  } else if (is_null) {
    cause = "it was read through a null pointer, or an argument that is turned off, at";
  } else if (is_lane) {
    cause = fmt::format("it comes from lane {}, which was not active at", source.offset);
  } else if (!is_variable) {
    cause = fmt::format("it comes from {}, which nothing had written before the read at",
                        describe_bytes(*source.object, source.offset, 1));
  } else if (const std::string& name = plan.strings[source.actor.site->code]; name.empty()) {
    cause = "it comes from a temporary that was given no value at";
  } else {
    cause = fmt::format("it comes from variable '{}', which was given no value after", name);
  }
  std::string effect(use);
  if (object != nullptr) {
    effect += " " + (user.invocation.duty == Duty::Renderer ? "an attachment" : object->name);
  }
  add(fmt::format("{} {}", what, effect), {{"used by", user}, {cause, source.actor, false}});
}

std::vector<Finding> Reporter::finish() const {
  // Threads that race for a whole vector also rewrite each other's components.
  const auto follows_from_error = [&](const Entry& entry) {
    return entry.problem == Problem::Component &&
           std::ranges::any_of(entries_, [&](const Entry& other) {
             return other.finding.severity == kError &&
                    std::ranges::is_permutation(other.finding.locations, entry.finding.locations);
           });
  };
  std::vector<Finding> findings;
  for (const Severity severity : {kError, kWarning}) {
    for (const Entry& entry : entries_) {
      if (entry.finding.severity != severity || follows_from_error(entry)) {
        continue;
      }
      Finding& finding = findings.emplace_back(entry.finding);
      std::set<std::uint32_t> others = entry.repeats;
      for (const SourceLocation& at : finding.locations) {
        others.erase(at.line);
      }
      if (!others.empty()) {
        finding.message += fmt::format("\n  also at {} {}{}", others.size() == 1 ? "line" : "lines",
                                       fmt::join(others | std::views::take(kMostRepeats), ", "),
                                       others.size() > kMostRepeats ? " and more" : "");
      }
      finding.message += entry.count > 1 ? fmt::format("\n  seen {} times", entry.count) : "";
    }
  }
  return findings;
}

}  // namespace anymetal::backend::sanitize
