#include <algorithm>
#include <limits>

#include "cli/reports/html.h"
#include "cli/reports/page.h"

namespace anymetal::cli {
namespace {

/// Browsers grow slow with more.
constexpr std::size_t kMostSpans = 10'000;
constexpr int kTicks = 8;

using Spans = std::vector<const TraceEvent*>;

bool is_on_device(const TraceEvent& span) {
  return span.category == "dispatch" || span.category == "blit" || span.category == "replay";
}

/// A span that lies within another goes in the row below it.
Html track_of(Spans spans, double start, double length) {
  std::ranges::sort(spans, {},
                    [](const auto* span) { return std::pair(span->start, -span->seconds); });
  Html bars;
  std::vector<double> ends;
  std::size_t rows = 1;
  for (const TraceEvent* span : spans) {
    while (!ends.empty() && ends.back() <= span->start) {
      ends.pop_back();
    }
    const bool is_named = is_on_device(*span) || span->name == span->category;
    const std::string name = is_named ? span->name : span->category + " " + span->name;
    bars.add(R"(<div class=span style="left:{:.5f}%;width:{:.5f}%;--row:{};--hue:{}" )"
             R"(title="{}: {} at {}">{}</div>)"
             "\n",
             100 * (span->start - start) / length, 100 * span->seconds / length, ends.size(),
             std::hash<std::string>()(is_on_device(*span) ? span->name : span->category) % 360,
             name, format_seconds(span->seconds), format_seconds(span->start - start), name);
    ends.push_back(span->start + span->seconds);
    rows = std::max(rows, ends.size());
  }
  Html html;
  html.add("<div class=track style=\"--rows:{}\">\n{}</div>\n", rows, bars);
  return html;
}

}  // namespace

Html timeline_of(const Page& page) {
  Html html;
  if (page.spans.empty()) {
    html.add("<p class=dim>No work was done.</p>\n");
    return html;
  }
  Spans spans;
  double start = std::numeric_limits<double>::max();
  double end = 0;
  for (const TraceEvent& span : page.spans) {
    spans.push_back(&span);
    start = std::min(start, span.start);
    end = std::max(end, span.start + span.seconds);
  }
  if (spans.size() > kMostSpans) {
    html.add(
        "<p class=dim>The longest {} of {} spans. <code>profile --trace</code> saves all.</p>\n",
        kMostSpans, spans.size());
    std::ranges::nth_element(spans, spans.begin() + kMostSpans, std::greater(),
                             &TraceEvent::seconds);
    spans.resize(kMostSpans);
  }
  std::map<std::pair<std::int64_t, std::int64_t>, Spans> tracks;
  for (const TraceEvent* span : spans) {
    tracks[{span->process, span->thread}].push_back(span);
  }
  html.add("<div id=timeline><span class=dim>Zoom</span>\n");
  for (const int zoom : {1, 8, 64, 512}) {
    html.add("<input type=radio name=zoom id=x{0}{1}><label for=x{0}>{0}x</label>\n", zoom,
             zoom == 1 ? " checked" : "");
  }
  html.add("<div class=scroll><div class=chart><div class=track>\n");
  for (int i = 0; i < kTicks; ++i) {
    html.add("<div class=tick style=\"left:{}%\">{}</div>\n", 100.0 * i / kTicks,
             i == 0 ? "0" : format_seconds((end - start) * i / kTicks));
  }
  html.add("</div>\n");
  for (const auto& [key, track] : tracks) {
    const TraceEvent& first = *track.front();
    html.add("<div class=name>{}, process {}</div>\n{}",
             is_on_device(first) ? "device " + first.device : "host thread", first.process,
             track_of(track, start, end - start));
  }
  html.add("</div></div></div>\n");
  return html;
}

}  // namespace anymetal::cli
