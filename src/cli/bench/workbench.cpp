#include "cli/bench/workbench.h"

#include <unistd.h>

#include <chrono>

#include "cli/images/texture_source.h"

namespace anymetal::cli {
namespace {

bool may_write(const Kernel& kernel, const std::string& name) {
  // An array in a field is reached through a pointer, of which the signature says too little.
  return std::ranges::none_of(kernel.signature().parameters, [&](const Parameter& parameter) {
    return parameter.name == name && !is_written(parameter);
  });
}

/// Tells of a run that has lasted a while: in place on a terminal, and else in occasional lines.
class Progress {
 public:
  explicit Progress(bool is_wanted) : is_wanted_(is_wanted) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (has_shown_ && is_terminal_) {
      std::fputs("\r\033[K", stderr);
    }
  }

  double elapsed() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  void show(std::size_t runs, double done) {
    if (is_wanted_ && elapsed() >= next_) {
      fmt::print(stderr, "{}anymetal: {}, {:.0f}% done after {:.0f} s{}", is_terminal_ ? "\r" : "",
                 count_of(runs, "run"), 100 * std::min(done, 1.0), elapsed(),
                 is_terminal_ ? "" : "\n");
      has_shown_ = true;
      next_ = elapsed() + (is_terminal_ ? 0.2 : 5);
    }
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_wanted_;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool has_shown_ = false;
  double next_ = 2;
};

}  // namespace

Workbench::Workbench(const PreparedLaunch& prepared, const std::vector<Kernel>& kernels)
    : prepared_(prepared) {
  const Device device = prepared.kernel().device();
  CommandBuffer commands = device.queue().commands();
  for (const auto& entry : prepared.arrays()) {
    if (std::ranges::any_of(kernels, [&](const Kernel& k) { return may_write(k, entry.first); })) {
      const Buffer& buffer = entry.second.fetch();
      outputs_.push_back(
          {entry.first, buffer, device.uninitialized_buffer(buffer.length(), Storage::Private)});
      commands.copy(buffer, outputs_.back().original);
    }
  }
  commands.commit().wait();
}

Report Workbench::run(const Contender& contender) const {
  CommandBuffer restore = contender.kernel.device().queue().commands();
  for (const Written& output : outputs_) {
    restore.copy(output.original, output.buffer);
  }
  restore.commit().wait();
  for (const Written& output : outputs_) {
    prepared_.arrays().at(output.name).store();
  }
  return contender.kernel.run(contender.launch, prepared_.arguments());
}

Report Workbench::set_expected(const Contender& contender) {
  Report report = run(contender);
  for (Written& output : outputs_) {
    output.expected = prepared_.arrays().at(output.name).fetch().read<std::byte>();
  }
  return report;
}

std::string Workbench::differences(const Contender& contender, const Tolerance& tolerance) const {
  run(contender);
  std::string text;
  for (const Written& output : outputs_) {
    const std::vector<std::byte> bytes =
        prepared_.arrays().at(output.name).fetch().read<std::byte>();
    HostArray actual = HostArray::of(std::span(bytes));
    HostArray expected = HostArray::of(std::span(output.expected));
    actual.type = expected.type = output.buffer.type();
    Comparison comparison = compare(actual, expected, tolerance);
    comparison.name = output.name;
    if (comparison.mismatches != 0) {
      text += (text.empty() ? "" : "\n") + comparison.report();
    }
  }
  return text;
}

void Workbench::measure(std::vector<Contender>& contenders, const Schedule& schedule) const {
  constexpr std::size_t kUsualRounds = 10;
  constexpr std::size_t kMostRounds = 100'000;
  const std::size_t count = contenders.size();
  const std::size_t least = schedule.warm_up + schedule.rounds.value_or(kUsualRounds);
  const double seconds = schedule.rounds ? 0 : schedule.seconds;
  Progress progress(schedule.shows_progress);
  std::size_t runs = 0;
  for (std::size_t round = 0;
       round < least || (progress.elapsed() < seconds && round < kMostRounds); ++round) {
    for (std::size_t turn = 0; turn < 2 * count; ++turn) {
      Contender& contender = contenders[std::min(turn, 2 * count - 1 - turn)];
      const double taken = run(contender).seconds;
      if (round >= schedule.warm_up) {
        contender.seconds.push_back(taken);
      }
      const double by_count = static_cast<double>(++runs) / (2.0 * count * least);
      progress.show(runs,
                    seconds > 0 ? std::min(by_count, progress.elapsed() / seconds) : by_count);
    }
  }
}

}  // namespace anymetal::cli
