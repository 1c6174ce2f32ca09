#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "backend/line_counts.h"

namespace anymetal::runtime {

/// Adds up costs by line. Sources that share a name stay apart where their text differs.
class LineTotals {
 public:
  void add(std::span<const LineCost> lines) {
    for (const LineCost& line : lines) {
      const auto [entry, is_new] =
          totals_.try_emplace({line.kernel, line.file, line.line, line.text}, line);
      if (!is_new) {
        backend::line_counts::add(entry->second, line);
      }
    }
  }

  std::vector<LineCost> lines() const {
    std::vector<LineCost> all;
    all.reserve(totals_.size());
    for (const auto& [key, line] : totals_) {
      all.push_back(line);
    }
    return all;
  }

 private:
  std::map<std::tuple<std::string, std::string, std::uint32_t, std::string>, LineCost> totals_;
};

}  // namespace anymetal::runtime
