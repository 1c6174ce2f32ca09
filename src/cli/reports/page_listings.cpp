#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <sstream>

#include "cli/reports/html.h"
#include "cli/reports/page.h"
#include "support/files/files.h"
#include "support/text.h"

namespace anymetal::cli {
namespace {

/// A longer file is shown only around the lines that have something to say.
constexpr std::size_t kLongestWhole = 200;
constexpr std::uint32_t kContext = 3;

struct Row {
  std::optional<LineCost> cost;  ///< Of all kernels together.
  double weight = 0;
  std::set<std::size_t> findings;  ///< Those that are first reported here.
  std::set<std::size_t> mentions;  ///< Those that name it later.
};

/// One file. Sources that were given as strings may share a name, so where the text is not to be
/// had there is one for each kernel, with only the lines that its costs bring.
struct Listing {
  std::string file;
  std::string kernel;
  std::vector<std::string> text;
  std::map<std::uint32_t, Row> rows;
  double weight = 0;
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r")));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

void add_up(std::optional<LineCost>& sum, const LineCost& line) {
  if (!sum) {
    sum = line;
    return;
  }
  for (const auto count :
       {&LineCost::executions, &LineCost::lanes, &LineCost::device_accesses,
        &LineCost::device_bytes, &LineCost::cache_lines, &LineCost::threadgroup_accesses,
        &LineCost::threadgroup_bytes, &LineCost::bank_conflicts}) {
    (*sum).*count += line.*count;
  }
}

class Listings {
 public:
  explicit Listings(const Page& page) : page_(page) {
    std::map<std::pair<std::string, std::string>, std::vector<const LineCost*>> parts;
    std::map<std::string, double> totals;
    for (const LineCost& line : page.lines) {
      parts[{line.file, line.kernel}].push_back(&line);
      totals[line.kernel] += static_cast<double>(line.cost());
    }
    for (const auto& [key, lines] : parts) {
      const auto& [file, kernel] = key;
      const auto weight = page.weights.find(kernel);
      add(file, kernel, lines,
          weight != page.weights.end() ? weight->second / std::max(totals[kernel], 1.0) : 1);
    }
  }

  /// Returns the id of the row, which is empty if the text is not known.
  std::string place(std::size_t index, const SourceLocation& at, bool is_first) {
    const auto& [finding, count, is_suppressed, directory] = page_.findings[index];
    auto listing = std::ranges::find_if(all_, [&](const Listing& each) {
      return each.file == at.file && !each.kernel.empty() &&
             finding.message.find("'" + each.kernel + "'") != std::string::npos;
    });
    if (listing == all_.end()) {
      listing = whole(at.file, directory);
    }
    if (at.line == 0 || (at.line > listing->text.size() && !listing->rows.contains(at.line))) {
      return "";
    }
    Row& row = listing->rows[at.line];
    (is_first ? row.findings : row.mentions).insert(index);
    return id_of(listing - all_.begin(), at.line);
  }

  Html html() const {
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < all_.size(); ++i) {
      if (!all_[i].rows.empty()) {
        order.push_back(i);
      }
    }
    std::ranges::sort(order, std::greater(), [&](std::size_t i) { return all_[i].weight; });
    Html html;
    for (const std::size_t i : order) {
      html.add("{}", listing(i));
    }
    if (order.empty()) {
      html.add("<p class=dim>No line has a cost or a finding.</p>\n");
    }
    return html;
  }

 private:
  static std::string id_of(std::size_t listing, std::uint32_t line) {
    return fmt::format("s{}-{}", listing, line);
  }

  std::deque<Listing>::iterator whole(const std::string& file,
                                      const std::filesystem::path& directory = {}) {
    const auto known = std::ranges::find_if(
        all_, [&](const Listing& each) { return each.file == file && each.kernel.empty(); });
    if (known != all_.end()) {
      return known;
    }
    const auto kept = page_.sources.find(file);
    std::istringstream text(decode_text(
        kept != page_.sources.end() ? kept->second : try_read_file(directory / file).value_or("")));
    Listing& listing = all_.emplace_back(Listing{file});
    for (std::string line; std::getline(text, line);) {
      listing.text.push_back(line.substr(0, line.find_last_not_of('\r') + 1));
    }
    return all_.end() - 1;
  }

  void add(const std::string& file, const std::string& kernel,
           const std::vector<const LineCost*>& lines, double scale) {
    Listing* listing = &*whole(file);
    if (!std::ranges::all_of(lines, [&](const LineCost* line) {
          return line->line - 1 < listing->text.size() &&
                 trimmed(listing->text[line->line - 1]).starts_with(trimmed(line->text));
        })) {
      listing = &all_.emplace_back(Listing{file, kernel});
    }
    for (const LineCost* line : lines) {
      Row& row = listing->rows[line->line];
      add_up(row.cost, *line);
      const double weight = scale * static_cast<double>(line->cost());
      row.weight += weight;
      listing->weight += weight;
      total_ += weight;
      heaviest_ = std::max(heaviest_, row.weight);
    }
  }

  Html costs(const Row& row) const {
    Html html;
    if (!row.cost || row.cost->executions == 0) {
      html.add("<td colspan=7>{}", row.cost ? "never ran" : "");
      return html;
    }
    const LineCost& cost = *row.cost;
    const auto ratio = [](std::uint64_t part, std::uint64_t whole) {
      return whole == 0 ? "" : fmt::format("{:.3g}", static_cast<double>(part) / whole);
    };
    const auto bytes = [](std::uint64_t count) { return count == 0 ? "" : format_bytes(count); };
    html.add("<td>{:.1f}%<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}",
             total_ > 0 ? 100 * row.weight / total_ : 0, cost.executions,
             ratio(cost.lanes, cost.executions), bytes(cost.device_bytes),
             ratio(cost.cache_lines, cost.device_accesses), bytes(cost.threadgroup_bytes),
             cost.threadgroup_accesses == 0 ? "" : std::to_string(cost.bank_conflicts));
    return html;
  }

  Html remarks(const Row& row) const {
    Html html;
    std::set<std::size_t> all = row.mentions;
    all.insert(row.findings.begin(), row.findings.end());
    for (const std::size_t index : all) {
      const Finding& finding = page_.findings[index].finding;
      const std::size_t shown =
          row.findings.contains(index) ? std::string::npos : finding.message.find('\n');
      html.add(R"(<tr><td><td class=text colspan=8><div class="finding {0}"><b>{0}: {1}</b>)"
               "<pre>{2}</pre></div>\n",
               finding.severity == Severity::Error ? "error" : "warning", finding.kind,
               finding.message.substr(0, shown));
    }
    return html;
  }

  Html listing(std::size_t index) const {
    const auto& [file, kernel, text, rows, weight] = all_[index];
    std::set<std::uint32_t> shown;
    const auto context =
        static_cast<std::uint32_t>(text.size() > kLongestWhole ? kContext : kLongestWhole);
    for (const auto& [number, row] : rows) {
      shown.insert(number);
      for (std::uint32_t near = number - std::min(context, number - 1);
           near <= text.size() && near <= number + context; ++near) {
        shown.insert(near);
      }
    }
    Html html;
    html.add(
        "<h3>{} <span class=dim>{}</span></h3>\n<table class=listing><tr><th>line<th "
        "class=text>source<th>cost<th>runs<th>active lanes<th>device bytes<th>cache lines each"
        "<th>threadgroup bytes<th>bank conflicts\n",
        file, kernel);
    for (std::uint32_t last = 0; const std::uint32_t number : shown) {
      if (std::exchange(last, number) + 1 != number) {
        html.add("<tr><td class=dim>&vellip;<td colspan=8>\n");
      }
      const Row row = rows.contains(number) ? rows.at(number) : Row();
      constexpr double kHottest = 0.6;
      html.add(R"(<tr id={} class="{}" style="--heat:{:.3f}"><td class=dim>{}<td class=text>{}{})"
               "\n{}",
               id_of(index, number), row.cost && row.cost->executions == 0 ? "unreached" : "",
               heaviest_ > 0 ? kHottest * row.weight / heaviest_ : 0, number,
               number - 1 < text.size() ? text[number - 1] : row.cost.value_or(LineCost()).text,
               costs(row), remarks(row));
    }
    html.add("</table>\n");
    return html;
  }

  const Page& page_;
  std::deque<Listing> all_;
  double total_ = 0;
  double heaviest_ = 0;
};

}  // namespace

Html listings_of(const Page& page, Anchors& anchors) {
  Listings listings(page);
  for (std::size_t i = 0; i < page.findings.size(); ++i) {
    std::vector<std::string>& ids = anchors.emplace_back();
    for (const SourceLocation& at : page.findings[i].finding.locations) {
      ids.push_back(listings.place(i, at, ids.empty()));
    }
  }
  return listings.html();
}

}  // namespace anymetal::cli
