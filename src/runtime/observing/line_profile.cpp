#include "anymetal/line_profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/observing/line_totals.h"
#include "support/fail.h"
#include "support/process/mutex.h"

namespace anymetal {
namespace {

using Json = nlohmann::ordered_json;
using backend::line_counts::kCounts;

constexpr std::size_t kLongestText = 70;

std::string mean(std::uint64_t total, std::uint64_t count) {
  return count == 0
             ? "-"
             : fmt::format("{:.1f}", static_cast<double>(total) / static_cast<double>(count));
}

/// A name in a format whose records are lines.
std::string on_one_line(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return name;
}

}  // namespace

struct LineProfile::State {
  Mutex mutex;
  runtime::LineTotals totals;
  std::shared_ptr<void> subscription;
};

LineProfile::LineProfile() : state_(std::make_unique<State>()) {
  state_->subscription =
      backend::line_counts::listen([state = state_.get()](std::span<const LineCost> lines) {
        const std::scoped_lock lock(state->mutex);
        state->totals.add(lines);
      });
}

LineProfile::~LineProfile() = default;

void LineProfile::stop() { state_->subscription.reset(); }

std::vector<LineCost> LineProfile::lines() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->totals.lines();
}

std::vector<LineCost> merge_lines(std::span<const LineCost> lines) {
  runtime::LineTotals totals;
  totals.add(lines);
  return totals.lines();
}

std::string to_lcov(std::span<const LineCost> lines) {
  std::map<std::string, std::map<std::uint32_t, std::uint64_t>> files;
  for (const LineCost& line : lines) {
    files[line.file][line.line] += line.lanes;
  }
  std::string text;
  for (const auto& [file, counts] : files) {
    text += fmt::format("TN:\nSF:{}\n", on_one_line(file));
    std::size_t reached = 0;
    for (const auto& [line, count] : counts) {
      text += fmt::format("DA:{},{}\n", line, count);
      reached += count != 0 ? 1 : 0;
    }
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", counts.size(), reached);
  }
  return text;
}

std::string line_table(std::span<const LineCost> lines, std::size_t most) {
  std::vector<const LineCost*> ranked;
  std::uint64_t total = 0;
  for (const LineCost& line : lines) {
    total += line.cost();
    if (line.cost() != 0) {
      ranked.push_back(&line);
    }
  }
  if (ranked.empty()) {
    return "no line was counted: only kernels that run on the sanitize device are\n";
  }
  std::ranges::sort(ranked, [](const LineCost* a, const LineCost* b) {
    return std::pair(b->cost(), a) < std::pair(a->cost(), b);
  });
  const auto row = [](const auto&... cells) {
    return fmt::format("{:>6} {:>11} {:>6} {:>12} {:>12} {:>10}  {}\n", cells...);
  };
  std::string text =
      row("cost", "executions", "lanes", "bytes", "lines/access", "conflicts", "line");
  for (const LineCost* line : std::span(ranked).first(std::min(most, ranked.size()))) {
    std::string_view code = line->text;
    code.remove_prefix(std::min(code.find_first_not_of(" \t"), code.size()));
    text += row(mean(100 * line->cost(), total) + "%", line->executions,
                mean(line->lanes, line->executions), line->device_bytes + line->threadgroup_bytes,
                mean(line->cache_lines, line->device_accesses), line->bank_conflicts,
                fmt::format("{}:{} ({}): {:.{}}", line->file, line->line, line->kernel, code,
                            kLongestText));
  }
  return text;
}

std::string to_json(std::span<const LineCost> lines) {
  Json all = Json::array();
  for (const LineCost& line : lines) {
    Json entry = {
        {"kernel", line.kernel}, {"file", line.file}, {"line", line.line}, {"text", line.text}};
    for (const auto& [name, count] : kCounts) {
      entry[name] = line.*count;
    }
    entry["cost"] = line.cost();
    all.push_back(std::move(entry));
  }
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::vector<LineCost> lines_from_json(std::string_view text) try {
  std::vector<LineCost> lines;
  for (const Json& entry : Json::parse(text).get<Json::array_t>()) {
    LineCost& line = lines.emplace_back(LineCost{.kernel = entry.at("kernel"),
                                                 .file = entry.at("file"),
                                                 .line = entry.at("line"),
                                                 .text = entry.at("text")});
    for (const auto& [name, count] : kCounts) {
      line.*count = entry.at(name);
    }
  }
  return lines;
} catch (const Json::exception& error) {
  fail("this is no JSON array of costs by line: {}", error.what());
}

}  // namespace anymetal
