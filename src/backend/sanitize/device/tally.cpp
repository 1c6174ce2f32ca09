#include "backend/sanitize/device/tally.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MathExtras.h>

#include <map>

#include "backend/line_counts.h"
#include "backend/sanitize/device/source_lines.h"

namespace anymetal::backend::sanitize {
namespace {

constexpr std::uint64_t kCacheLine = 128;
constexpr std::uint64_t kWord = 4;
constexpr std::uint64_t kBanks = 32;

bool is_same_line(const LineMark& a, const LineMark& b) {
  return a.file == b.file && a.line == b.line;
}

/// The passes that distinct words take, less those that they would take if spread evenly.
std::uint64_t conflicts_among(llvm::ArrayRef<std::uint64_t> words) {
  std::array<std::uint64_t, kBanks> counts{};
  for (const std::uint64_t word : words) {
    ++counts[word % kBanks];
  }
  return std::ranges::max(counts) - llvm::divideCeil(words.size(), kBanks);
}

std::string as_utf8(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

void list_lines(const SanitizePipeline& pipeline) {
  SourceLines source(pipeline.source);
  const LineMark* previous = nullptr;
  for (const LineMark& mark : pipeline.plan.marks) {
    if (previous == nullptr || !is_same_line(*previous, mark)) {
      const std::string& file = pipeline.plan.strings[mark.file];
      pipeline.lines.push_back({.kernel = as_utf8(pipeline.signature.name),
                                .file = as_utf8(file),
                                .line = mark.line,
                                .text = as_utf8(source.at(file, mark.line))});
    }
    previous = &mark;
  }
}

}  // namespace

Tally::Tally(const SanitizePipeline& pipeline)
    : pipeline_(pipeline),
      blocks_(std::ranges::max(pipeline.plan.marks, {}, &LineMark::block).block + 1),
      places_(pipeline.plan.places.size()) {}

void Tally::enter(const Site& site, Lanes lanes) {
  ++blocks_[site.code].executions;
  blocks_[site.code].lanes += std::popcount(lanes.mask);
}

void Tally::note(const Object& object, std::int64_t offset, std::uint64_t size, bool writes) {
  const bool is_local = object.space == AddressSpace::Threadgroup;
  if (!is_local && object.space != AddressSpace::Device) {
    return;
  }
  Request& request = requests_[is_local ? 1 : 0][writes ? 1 : 0];
  request.bytes += size;
  const std::uint64_t unit = is_local ? kWord : kCacheLine;
  const Pointer first = pointer_to(object.id, offset);
  for (std::uint64_t at = first / unit; at <= (first + size - 1) / unit; ++at) {
    if (request.units.empty() || request.units.back() != at) {
      request.units.push_back(at);
    }
  }
}

void Tally::settle(const Site& site) {
  LineCost& cost = places_[site.place];
  for (const bool is_local : {false, true}) {
    for (auto& [units, bytes] : requests_[is_local ? 1 : 0]) {
      if (units.empty()) {
        continue;
      }
      llvm::sort(units);
      units.erase(llvm::unique(units), units.end());
      if (is_local) {
        ++cost.threadgroup_accesses;
        cost.threadgroup_bytes += bytes;
        cost.bank_conflicts += conflicts_among(units);
      } else {
        ++cost.device_accesses;
        cost.device_bytes += bytes;
        cost.cache_lines += units.size();
      }
      units.clear();
      bytes = 0;
    }
  }
}

std::vector<LineCost> Tally::lines() const {
  std::call_once(pipeline_.has_lines, list_lines, pipeline_);
  std::vector<LineCost> lines = pipeline_.lines;
  const Plan& plan = pipeline_.plan;
  std::map<std::pair<std::uint32_t, std::uint32_t>, LineCost*> by_place;
  auto mark = plan.marks.begin();
  for (LineCost& line : lines) {
    const LineMark first = *mark;
    by_place[{first.file, first.line}] = &line;
    // In each function, a line runs as often as its busiest block.
    std::map<std::uint32_t, Runs> functions;
    for (; mark != plan.marks.end() && is_same_line(*mark, first); ++mark) {
      Runs& most = functions[mark->function];
      most = std::max(most, blocks_[mark->block]);
    }
    for (const auto& [function, runs] : functions) {
      line.executions += runs.executions;
      line.lanes += runs.lanes;
    }
  }
  for (const auto& [place, cost] : llvm::zip_equal(plan.places, places_)) {
    if (const auto line = by_place.find({place.file, place.line}); line != by_place.end()) {
      line_counts::add(*line->second, cost);
    }
  }
  return lines;
}

}  // namespace anymetal::backend::sanitize
