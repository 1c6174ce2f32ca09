#include "cli/reports/page.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cli/reports/html.h"
#include "support/files/files.h"

namespace anymetal::cli {
namespace {

constexpr const char* kStyle = R"(
:root {{ color-scheme: light dark; --rule: #8884; --faint: #8881; --dim: #778;
  --error: #d32f2f; --warning: #b26a00 }}
body {{ font: 14px/1.45 system-ui, sans-serif; max-width: 1280px; margin: 24px auto; padding: 0 20px }}
h1 {{ font-size: 22px; margin: 0 }}
h2 {{ font-size: 17px; margin: 28px 0 8px; border-bottom: 1px solid var(--rule) }}
h3 {{ font-size: 14px; margin: 18px 0 6px }}
code, pre, h3, .listing {{ font-family: ui-monospace, monospace; overflow-wrap: anywhere }}
pre {{ margin: 4px 0 0; white-space: pre-wrap; font-size: 12px }}
.dim, th {{ color: var(--dim); font-weight: normal; overflow-wrap: normal }}
table {{ border-collapse: collapse }}
td, th {{ padding: 0 8px; text-align: right; vertical-align: top }}
td {{ white-space: nowrap; font-variant-numeric: tabular-nums }}
.text {{ text-align: left; white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 4 }}
.listing {{ width: 100%; font-size: 12px; border: 1px solid var(--rule) }}
.listing th {{ font-family: system-ui, sans-serif; vertical-align: bottom; background: var(--faint) }}
.listing .text {{ width: 100% }}
.listing tr {{ background: rgb(255 110 20 / var(--heat, 0)) }}
.listing tr:target {{ outline: 2px solid #1976d2 }}
.unreached {{ color: var(--dim); font-style: italic }}
.finding {{ border-left: 3px solid var(--warning); background: var(--faint); padding: 4px 10px;
  margin: 6px 0; font-family: system-ui, sans-serif }}
.finding b {{ color: var(--warning) }}
.finding.error {{ border-color: var(--error) }}
.finding.error b {{ color: var(--error) }}
.scroll {{ overflow-x: auto; border: 1px solid var(--rule); margin-top: 6px }}
.chart {{ font-size: 11px; overflow: clip }}
#x8:checked ~ .scroll .chart {{ width: 800% }}
#x64:checked ~ .scroll .chart {{ width: 6400% }}
#x512:checked ~ .scroll .chart {{ width: 51200% }}
.track {{ position: relative; height: calc(var(--rows, 1) * 19px) }}
.name {{ position: sticky; left: 0; width: max-content; padding: 3px 4px 0; color: var(--dim) }}
.track > * {{ position: absolute; top: calc(var(--row, 0) * 19px); height: 18px; line-height: 18px;
  min-width: 1px; white-space: nowrap; overflow: hidden; text-indent: 3px }}
.span {{ background: hsl(var(--hue) 60% 72%); color: #111 }}
.tick {{ border-left: 1px solid var(--rule); color: var(--dim) }}
)";

Html kernels_of(const Page& page) {
  std::map<std::pair<std::string, std::string>, std::pair<double, std::size_t>> totals;
  double all = 0;
  for (const TraceEvent& span : page.spans) {
    if (span.category == "dispatch") {
      auto& [seconds, calls] = totals[{span.name, span.device}];
      seconds += span.seconds;
      all += span.seconds;
      ++calls;
    }
  }
  std::vector<const decltype(totals)::value_type*> order;
  order.reserve(totals.size());
  for (const auto& row : totals) {
    order.push_back(&row);
  }
  std::ranges::sort(order, std::greater(), [](const auto* row) { return row->second.first; });
  Html html;
  html.add("<table id=kernels><tr><th class=text>kernel<th>device<th>calls<th>time<th>share\n");
  for (const auto* row : order) {
    const auto& [seconds, calls] = row->second;
    html.add("<tr><td class=text><code>{}</code><td>{}<td>{}<td>{}<td>{:.0f}%\n", row->first.first,
             row->first.second, calls, format_seconds(seconds), all > 0 ? 100 * seconds / all : 0);
  }
  html.add("</table>\n");
  return html;
}

Html findings_of(const Page& page, const Anchors& anchors) {
  Html html;
  for (std::size_t i = 0; i < page.findings.size(); ++i) {
    const Finding& finding = page.findings[i].finding;
    const char* severity = finding.severity == Severity::Error ? "error" : "warning";
    html.add(R"(<div class="finding {0}"><b>{0}: {1}</b>)", severity, finding.kind);
    for (std::size_t j = 0; j < finding.locations.size(); ++j) {
      const SourceLocation& at = finding.locations[j];
      html.add(anchors[i][j].empty() ? " {1}:{2}" : R"( <a href="#{0}">{1}:{2}</a>)", anchors[i][j],
               at.file, at.line);
    }
    // One that stands at a line is given in full there.
    const bool is_placed = !anchors[i].empty() && !anchors[i].front().empty();
    html.add("<pre>{}</pre></div>\n",
             finding.message.substr(0, is_placed ? finding.message.find('\n') : std::string::npos));
  }
  if (page.findings.empty()) {
    html.add("<p class=dim>None.</p>\n");
  }
  return html;
}

}  // namespace

void Page::see(const TraceEvent& event) {
  if (event.seconds > 0 && event.category != "pass") {
    spans.push_back(event);
    spans.back().details = nullptr;
  }
}

void write_page(const std::filesystem::path& path, const Page& page) {
  Anchors anchors;
  const Html listings = listings_of(page, anchors);
  const std::string program = fmt::format("{}", fmt::join(page.program, " "));
  Html html;
  html.add(R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<meta name=viewport content="width=device-width">
<title>anymetal {}: {}</title>
<style>)",
           page.command, program);
  html.add(kStyle);
  html.add("</style>\n<h1>anymetal {}</h1>\n<code id=program>{}</code>\n", page.command, program);
  for (const std::string& note : page.notes) {
    html.add("<div class=dim>{}</div>\n", note);
  }
  html.add("<h2>Findings</h2>\n<div id=findings>{}</div>\n", findings_of(page, anchors));
  html.add("<h2>Timeline</h2>\n{}<h2>Kernels</h2>\n{}<h2>Source</h2>\n{}</html>\n",
           timeline_of(page), kernels_of(page), listings);
  replace_file(path, std::array<std::string_view, 1>{html.text()});
}

}  // namespace anymetal::cli
