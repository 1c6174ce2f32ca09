#include "runtime/submission/outcome.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/graphics.h"
#include "runtime/device.h"
#include "runtime/memory/allocation.h"
#include "runtime/observing/activity.h"
#include "runtime/observing/sanitizer_session.h"
#include "runtime/observing/trace.h"
#include "runtime/programs/kernel.h"
#include "support/fail.h"
#include "support/process/interruption.h"

namespace anymetal::runtime {
namespace {

bool is_error(const Finding& finding) { return finding.severity == Severity::Error; }

std::string describe(const Finding& finding) {
  std::string text = fmt::format("{}: {}", finding.kind, finding.message);
  for (const SourceLocation& at : finding.locations) {
    const std::string line = fmt::format("{}:{}", at.file, at.line);
    if (finding.message.find(line) == std::string::npos) {
      text += fmt::format("\n  at {}:{}", line, at.column);
    }
  }
  return text;
}

std::size_t bound_bytes(const backend::Dispatch& dispatch) {
  std::size_t total = 0;
  for (const backend::Argument& argument : dispatch.arguments) {
    if (const auto* view = std::get_if<backend::View>(&argument)) {
      total += view->length;
    }
  }
  return total;
}

Activity describe(const Recording& recording, const backend::Command& command) {
  if (const auto* dispatch = std::get_if<backend::Dispatch>(&command)) {
    return {.kind = Activity::Kind::Dispatch,
            .name = recording.kernels[&command - recording.commands.data()]->signature().name,
            .bytes = bound_bytes(*dispatch),
            .grid = dispatch->grid.threads,
            .threadgroup = dispatch->grid.threadgroup};
  }
  if (const auto* copy = std::get_if<backend::Copy>(&command)) {
    return {.kind = Activity::Kind::Blit, .name = "copy", .bytes = copy->from.length};
  }
  if (const auto* fill = std::get_if<backend::Fill>(&command)) {
    return {.kind = Activity::Kind::Blit, .name = "fill", .bytes = fill->to.length};
  }
  if (const auto* graphics = std::get_if<backend::GraphicsCommand>(&command)) {
    if (std::holds_alternative<backend::Pass>(graphics->work->what)) {
      return {.kind = Activity::Kind::Dispatch, .name = "render pass"};
    }
    return {.kind = Activity::Kind::Blit, .name = "texels"};
  }
  return {.kind = Activity::Kind::Blit,
          .name = "synchronize",
          .bytes = std::get<backend::Synchronize>(command).view.length};
}

std::atomic<bool> is_anything_spoiled;

void spoil_writes(const Submission& submission, const char* cause, bool only_marked) {
  is_anything_spoiled = true;
  for (const Step& step : submission.recording->steps) {
    for (const Use& use : submission.recording->uses_of(step)) {
      if (use.effect == Effect::Write && use.allocation->spoiled_by() == nullptr &&
          (use.allocation->is_result || !only_marked)) {
        use.allocation->spoil(cause);
      }
    }
  }
}

}  // namespace

void keep_first(Submission& submission, std::exception_ptr error) {
  if (submission.error == nullptr) {
    submission.error = std::move(error);
  }
}

void add_findings(Submission& submission, std::vector<Finding> findings) {
  std::erase_if(findings, sanitizer_session::takes);
  std::ranges::move(findings, std::back_inserter(submission.report.findings));
}

void conclude(Submission& submission) {
  submission.status = submission.error != nullptr ? Status::Failed : Status::Completed;
  // Whoever cancels expects no results.
  if (!submission.cancelled) {
    submission.unheard.keep(submission.error);
  }
}

bool has_failed(const Submission& submission) {
  return submission.error != nullptr || submission.cancelled ||
         std::ranges::any_of(submission.report.findings, is_error);
}

std::exception_ptr fault_of(const Submission& submission) {
  if (!has_failed(submission) || submission.error != nullptr) {
    return nullptr;
  }
  std::vector<Finding> findings = submission.report.findings;
  if (std::ranges::none_of(findings, is_error)) {
    findings.push_back({.kind = "cancelled", .message = "the command buffer was cancelled"});
  }
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    if (is_error(finding)) {
      lines.push_back(describe(finding));
    }
  }
  if (!submission.label.empty()) {
    lines.push_back(fmt::format("  in command buffer '{}'", submission.label));
  }
  return std::make_exception_ptr(
      KernelFault(fmt::format("{}", fmt::join(lines, "\n")), std::move(findings)));
}

void spoil_results(const Submission& submission, const char* cause) {
  spoil_writes(submission, cause, false);
}

void spoil_if_failed(const Submission& submission, std::span<const Finding> assertions) {
  if (submission.spoils_on_failure && (has_failed(submission) || !assertions.empty())) {
    spoil_writes(submission, "the batch of work that writes it failed", true);
  }
}

void pass_on_spoilage(Submission& submission, const Step& step) {
  if (!is_anything_spoiled.load(std::memory_order_relaxed) || has_failed(submission)) {
    return;
  }
  for (const Use& use : submission.recording->uses_of(step)) {
    if (const char* cause = use.allocation->spoiled_by()) {
      submission.error = std::make_exception_ptr(CutShort(fmt::format(
          "a command buffer uses a buffer or array that has no complete contents, since {}",
          cause)));
      spoil_results(submission, cause);
      return;
    }
  }
}

void publish_work(const Submission& submission, const Step& step,
                  std::span<const backend::Command> commands, double start, double seconds) {
  const auto publish_at = [&](Activity activity, double share) {
    activity.device = submission.queue->device.info.name;
    activity.start = std::exchange(start, start + share);
    activity.seconds = share;
    publish(activity);
  };
  if (step.plan != nullptr && !trace::is_on()) {
    publish_at({.kind = Activity::Kind::Replay, .name = submission.label}, seconds);
    return;
  }
  const auto is_work = [](const backend::Command& command) {
    return !std::holds_alternative<backend::Barrier>(command);
  };
  const double share = seconds / static_cast<double>(std::ranges::count_if(commands, is_work));
  for (const backend::Command& command : commands) {
    if (is_work(command)) {
      publish_at(
          describe(*(step.plan != nullptr ? step.plan->recording : submission.recording), command),
          share);
    }
  }
}

}  // namespace anymetal::runtime
