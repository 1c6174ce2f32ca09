#include "cli/reports/render_profile.h"

#include <algorithm>

namespace anymetal::cli {
namespace {

constexpr std::array kTraffic = {"loaded", "stored", "resolved", "saved"};

std::string name_of(const Json& attachment) {
  const std::string label = attachment.at("label");
  return attachment.at("name").get<std::string>() + (label.empty() ? "" : " '" + label + "'");
}

std::vector<std::string> shape_of(const Json& pass) {
  std::vector<std::string> shape;
  for (const Json& attachment : pass.at("attachments")) {
    shape.push_back(name_of(attachment) + attachment.at("format").get<std::string>());
  }
  return shape;
}

void add(Json& sums, const char* key, std::uint64_t amount) {
  sums[key] = sums.value(key, std::uint64_t{0}) + amount;
}

/// Whether the second loads all that the first has stored, and has no other attachments.
bool continues(const Json& first, const Json& second) {
  return !first.empty() && std::ranges::equal(first, second, [](const Json& a, const Json& b) {
    return a.at("memory") == b.at("memory") && a.at("part") == b.at("part") &&
           a.at("stored") != 0 && b.at("loaded") != 0;
  });
}

}  // namespace

void RenderProfile::see(const TraceEvent& event) {
  if (event.category == "render") {
    see_pass(event);
  } else if (event.category == "rendered") {
    const auto pass = std::find_if(passes_.rbegin(), passes_.rend(),
                                   [&](const Json& each) { return each.at("name") == event.name; });
    for (const auto& [key, value] : event.details.items()) {
      if (pass != passes_.rend() && value.is_number()) {
        add((*pass)["counts"], key.c_str(), value);
      }
    }
  } else if (event.category == "read") {
    see_reader(event.process, event.details.at("memory"));
    last_passes_.erase(event.thread);
  } else if (event.category == "encode" || event.category == "commit") {
    last_passes_.erase(event.thread);
  }
}

void RenderProfile::see_reader(std::int64_t process, std::uint64_t memory) {
  for (auto use = uses_.lower_bound({process, memory, ""});
       use != uses_.end() && use->first < Part{process, memory + 1, ""}; ++use) {
    use->second.is_pending = false;
    use->second.was_read = true;
  }
}

void RenderProfile::see_pass(const TraceEvent& event) {
  const Json& given = event.details;
  auto pass = std::ranges::find_if(passes_, [&](const Json& each) {
    return each.at("name") == event.name && shape_of(each) == shape_of(given);
  });
  if (pass == passes_.end()) {
    pass = passes_.insert(
        pass,
        Json{{"name", event.name}, {"attachments", Json::array()}, {"counts", Json::object()}});
    for (const char* key : {"samples", "tile", "sample_bytes", "tile_bytes"}) {
      (*pass)[key] = given.at(key);
    }
  }
  add(*pass, "calls", 1);
  add(*pass, "commands", given.at("commands"));
  std::size_t index = 0;
  for (const Json& attachment : given.at("attachments")) {
    Json& sums = (*pass)["attachments"][index++];
    for (const char* key : {"name", "label", "format"}) {
      sums[key] = attachment.at(key);
    }
    for (const char* key : kTraffic) {
      add(sums, key, attachment.at(key));
    }
    if (const std::uint64_t memory = attachment.at("memory"); memory != 0) {
      Use& use = uses_[{event.process, memory, attachment.at("part")}];
      use = {.where = fmt::format("{} of {}", name_of(attachment), event.name),
             .stored = attachment.at("stored"),
             .is_pending = attachment.at("stored") != 0,
             .was_read = use.was_read || attachment.at("loaded") != 0,
             .may_be_shown = attachment.at("may_be_shown")};
    }
  }
  const auto last = last_passes_.find(event.thread);
  if (last != last_passes_.end() &&
      continues(last->second.details.at("attachments"), given.at("attachments"))) {
    advice_.emplace("passes-could-merge",
                    fmt::format("{} loads just what {} has stored before it; as one pass, neither "
                                "would leave the tile",
                                event.name, last->second.name));
  }
  last_passes_[event.thread] = event;
  for (const Json& interruption : given.at("interruptions")) {
    advice_.emplace(
        "opaque-after-ordered",
        fmt::format("in {}, command {} ('{}') blends, discards or has effects, so what is "
                    "under it is shaded before the opaque command {} can hide it; draw "
                    "opaque things first",
                    event.name, interruption.at("command").get<std::size_t>(),
                    interruption.at("function").get<std::string>(),
                    interruption.at("opaque").get<std::size_t>()));
  }
}

void RenderProfile::report(Output& output) const {
  for (const Json& pass : passes_) {
    output.line("\n{}, {}: {} in tiles of {}x{}, {} B a sample, {} a tile",
                pass.at("name").get<std::string>(), count_of(pass.at("calls"), "time"),
                count_of(pass.at("commands"), "command"), pass.at("tile")[0].get<int>(),
                pass.at("tile")[1].get<int>(), pass.at("sample_bytes").get<std::size_t>(),
                format_bytes(pass.at("tile_bytes")));
    const auto line = [&](const auto&... cells) {
      output.line("  {:<32} {:<22} {:>10} {:>10} {:>10} {:>10}", cells...);
    };
    line("attachment", "format", kTraffic[0], kTraffic[1], kTraffic[2], kTraffic[3]);
    for (const Json& each : pass.at("attachments")) {
      const auto bytes = [&](std::size_t i) { return format_bytes(each.at(kTraffic[i])); };
      line(name_of(each), each.at("format").get<std::string>(), bytes(0), bytes(1), bytes(2),
           bytes(3));
    }
    const auto count = [&](const char* key) {
      return pass.at("counts").value(key, std::uint64_t{0});
    };
    output.line("  vertices: {} shaded, {} of outputs", count("vertices"),
                format_bytes(4 * count("vertex_words")));
    output.line("  primitives: {} given, {} culled, {} binned, of which {} clipped",
                count("primitives"), count("primitives") - count("binned"), count("binned"),
                count("clipped"));
    output.line("  fragments: {} covered, {} shaded, with {} helper lanes", count("covered"),
                count("shaded"), count("helpers"));
  }
  output["render_passes"] = passes_;
}

std::vector<Finding> RenderProfile::findings() const {
  std::map<std::string, std::string> advice = advice_;
  for (const auto& [part, use] : uses_) {
    if (use.was_read || use.may_be_shown) {
      continue;
    }
    if (use.is_pending) {
      advice.emplace("needless-store",
                     fmt::format("{} stores {} that nothing reads; use the store action "
                                 "dontCare, and a memoryless texture",
                                 use.where, format_bytes(use.stored)));
    } else {
      advice.emplace(
          "could-be-memoryless",
          fmt::format("{} is neither loaded nor stored, so it needs no memory; make it memoryless",
                      use.where));
    }
  }
  for (const Json& pass : passes_) {
    for (const Json& each : pass.at("attachments")) {
      if (pass.at("counts").value("needs " + each.at("name").get<std::string>(), 1) == 0) {
        advice.emplace("needless-load",
                       fmt::format("{} of {} is loaded, and then drawn over everywhere; use the "
                                   "load action dontCare",
                                   name_of(each), pass.at("name").get<std::string>()));
      }
    }
  }
  std::vector<Finding> findings;
  findings.reserve(advice.size());
  for (const auto& [kind, message] : advice) {
    findings.push_back({kind, Severity::Warning, message});
  }
  return findings;
}

}  // namespace anymetal::cli
