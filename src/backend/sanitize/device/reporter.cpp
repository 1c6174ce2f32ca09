#include "backend/sanitize/device/reporter.h"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <array>

#include "support/files/files.h"
#include "support/text.h"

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
    {"assert", kError, ""},
    {"timeout", kError, ""},
}};

constexpr std::size_t kLongestLine = 160;

/// Only as many axes as the extent has.
std::string describe_position(const Shape::Axes& position, const Shape::Axes& extent) {
  if (extent[2] > 1) {
    return fmt::format("({}, {}, {})", position[0], position[1], position[2]);
  }
  return extent[1] > 1 ? fmt::format("({}, {})", position[0], position[1])
                       : fmt::to_string(position[0]);
}

/// The last line of the file's text that has this location, once `#line` is honoured.
std::optional<llvm::StringRef> find_line(llvm::StringRef text, llvm::StringRef file,
                                         const SourceLocation& location) {
  std::optional<llvm::StringRef> found;
  for (std::uint32_t number = 1; !text.empty();) {
    llvm::StringRef line;
    std::tie(line, text) = text.split('\n');
    llvm::StringRef directive = line.ltrim();
    if (directive.consume_front("#line ") && !directive.consumeInteger(10, number)) {
      file = directive.contains('"') ? directive.split('"').second.rsplit('"').first : file;
    } else if (number++ == location.line && file == location.file) {
      found = line;
    }
  }
  return found;
}

SourceLocation location_of(const Plan& plan, std::uint32_t index) {
  const Place& place = plan.places[index];
  return {plan.strings[place.file], place.line, place.column};
}

}  // namespace

// What was compiled, if the program has kept it; else what is on the disk now.
static std::string included_text(const frontend::Source* source, const std::string& path) {
  if (source != nullptr && source->files) {
    const auto file = std::ranges::find(*source->files, path, &frontend::Dependency::path);
    if (file != source->files->end() && file->exists) {
      return file->text;
    }
  }
  return try_read_file(path).value_or("");
}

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
  const auto [entry, is_new] = seen_.try_emplace(
      {std::min(first, second), std::max(first, second), variable << 8 | static_cast<int>(problem)},
      entries_.size());
  if (is_new) {
    entries_.push_back({problem});
  }
  ++entries_[entry->second].count;
  return is_new;
}

std::string Reporter::text_of(const SanitizePipeline& pipeline, const SourceLocation& location) {
  const std::string main = pipeline.source != nullptr ? decode_text(pipeline.source->text) : "";
  std::optional<llvm::StringRef> found;
  if (pipeline.source != nullptr) {
    found = find_line(main, pipeline.source->name, location);
  }
  if (!found) {
    const auto [file, is_new] = files_.try_emplace(location.file);
    if (is_new) {
      file->second = decode_text(included_text(pipeline.source.get(), location.file));
    }
    found = find_line(file->second, location.file, location);
  }
  return found.value_or("").trim().take_front(kLongestLine).str();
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
  text += fmt::format("\n    {}:{}:{}: {}", at.file, at.line, at.column, text_of(*pipeline, at));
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
  if (is_lane) {
    const bool is_fragment = user.invocation.kind >= Invocation::Kind::Fragment;
    problem = is_fragment ? Problem::DivergentQuad : Problem::InactiveLane;
  }
  // A helper lane may take a branch that no pixel of the primitive takes.
  if ((is_lane && user.invocation.duty == Duty::Helper) ||
      !is_first(problem, user, source.actor, source.object)) {
    return;
  }
  std::string cause;
  if (is_null) {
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
  add(fmt::format("{} {}", is_lane ? "a value from an inactive lane" : "an uninitialized value",
                  effect),
      {{"used by", user}, {cause, source.actor, false}});
}

std::vector<Finding> Reporter::finish() const {
  std::vector<Finding> findings;
  for (const Severity severity : {kError, kWarning}) {
    for (const Entry& entry : entries_) {
      if (entry.finding.severity == severity) {
        findings.push_back(entry.finding);
        findings.back().message +=
            entry.count > 1 ? fmt::format("\n  seen {} times", entry.count) : "";
      }
    }
  }
  return findings;
}

}  // namespace anymetal::backend::sanitize
