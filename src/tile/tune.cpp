#include "anymetal/tile/tune.h"

#include <algorithm>
#include <optional>
#include <sstream>

#include "support/fail.h"
#include "support/files/disk_cache.h"

namespace anymetal::tile {
namespace {

// A candidate is timed until it has had this long, or this many runs, or is clearly beaten.
constexpr double kSecondsPerCandidate = 0.25;
constexpr int kMostRuns = 10;
constexpr double kClearlySlower = 2;

std::string describe(const Integers& values) {
  std::string text;
  for (const auto& [name, value] : values) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

std::string first_line(const Error& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

struct Candidate {
  Integers parameters;
  std::optional<Program> program;
  std::string refusal;
};

class Trials {
 public:
  Trials(const Device& device, const Tuning& tuning)
      : device_(device), tuning_(tuning), arguments_(tuning.arguments) {
    for (const auto& [name, value] : tuning.sizes) {
      arguments_.push_back({name, value});
    }
  }

  void prepare(const Integers& parameters) {
    if (tuning_.trial) {
      Trial trial = tuning_.trial(parameters);
      launch_ = trial.launch;
      arguments_ = std::move(trial.arguments);
    }
  }

  // The seconds of the fastest run, unless the result is wrong.
  std::optional<double> time(const Program& program, double to_beat) {
    const Launch launch = tuning_.trial ? launch_ : program.launch(arguments_);
    const std::vector<Argument> bindings = program.bindings(arguments_);
    const Kernel kernel = program.kernel(device_);
    kernel.run(launch, bindings);
    if (!tuning_.check()) {
      return std::nullopt;
    }
    double best = kernel.run(launch, bindings).seconds;
    for (int runs = 1;
         runs < kMostRuns && runs * best < kSecondsPerCandidate && best < kClearlySlower * to_beat;
         ++runs) {
      best = std::min(best, kernel.run(launch, bindings).seconds);
    }
    return best;
  }

  // Otherwise a candidate that writes nothing would pass on the result of the one before it.
  void save_outputs(const Program& program) {
    for (const std::string& name : program.outputs()) {
      const auto found = std::ranges::find_if(
          arguments_, [&](const Argument& argument) { return argument.key.name == name; });
      const Buffer* output =
          found == arguments_.end() ? nullptr : std::get_if<Buffer>(&found->value.held);
      if (output == nullptr) {
        fail<BindingError>("tuning '{}' needs a Buffer, passed by name, for its output '{}'",
                           program.name(), name);
      }
      if (std::ranges::count(saved_, *output, &Saved::output) == 0) {
        saved_.push_back({*output, device_.buffer(output->length(), Storage::Private)});
        device_.queue().commands().copy(*output, saved_.back().copy).commit().wait();
      }
    }
  }

  void restore_outputs() const {
    for (const Saved& saved : saved_) {
      device_.queue().commands().copy(saved.copy, saved.output).commit().wait();
    }
  }

 private:
  struct Saved {
    Buffer output;
    Buffer copy;
  };

  const Device& device_;
  const Tuning& tuning_;
  std::vector<Argument> arguments_;
  Launch launch_;
  std::vector<Saved> saved_;
};

std::vector<Candidate> generate(const Tuning& tuning) {
  std::vector<Candidate> candidates;
  for (const Integers& parameters : tuning.candidates) {
    Candidate& candidate = candidates.emplace_back(Candidate{parameters});
    try {
      candidate.program = tuning.build(parameters);
    } catch (const Error& error) {
      candidate.refusal = first_line(error);
    }
  }
  return candidates;
}

Digest key_of(const DeviceInfo& device, const Integers& sizes,
              const std::vector<Candidate>& candidates) {
  std::string sources;
  for (const Candidate& candidate : candidates) {
    sources += hash(candidate.program ? candidate.program->source() : "").hex();
  }
  return hash_parts({"tile::tune", version(), device.name, device.description,
                     std::to_string(device.compute_units), describe(sizes), sources});
}

}  // namespace

std::vector<Integers> combinations(
    const std::vector<std::pair<std::string, std::vector<std::int64_t>>>& choices) {
  std::vector<Integers> all(1);
  for (const auto& [name, values] : choices) {
    std::vector<Integers> longer;
    for (const Integers& start : all) {
      for (const std::int64_t value : values) {
        longer.emplace_back(start)[name] = value;
      }
    }
    all = std::move(longer);
  }
  return all;
}

Tuned tune(const Device& device, const Tuning& tuning) {
  if (!tuning.build || !tuning.check || tuning.candidates.empty()) {
    fail("tune() needs candidates, a function that builds one and a function that checks it");
  }
  const std::vector<Candidate> candidates = generate(tuning);
  const DiskCache cache = DiskCache::from_environment();
  const Digest key = key_of(device.info(), tuning.sizes, candidates);
  std::size_t winner = candidates.size();
  double fastest = 0;
  if (std::istringstream(cache.load(key).value_or("")) >> winner >> fastest &&
      winner < candidates.size() && candidates[winner].program) {
    return {candidates[winner].parameters, *candidates[winner].program, fastest, true};
  }

  Trials trials(device, tuning);
  winner = candidates.size();
  fastest = std::numeric_limits<double>::infinity();
  std::string outcome;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    outcome = candidates[i].refusal;
    if (const auto& program = candidates[i].program) {
      trials.prepare(candidates[i].parameters);
      trials.save_outputs(*program);
      try {
        const std::optional<double> seconds = trials.time(*program, fastest);
        outcome = seconds ? fmt::format("{:.4g} ms", *seconds * 1e3) : "wrong result";
        if (seconds && *seconds < fastest) {
          winner = i;
          fastest = *seconds;
          outcome += ", best so far";
        }
      } catch (const Error& error) {
        outcome = first_line(error);
      }
      trials.restore_outputs();
    }
    if (tuning.progress != nullptr) {
      *tuning.progress << fmt::format("[{}/{}] {}: {}\n", i + 1, candidates.size(),
                                      describe(candidates[i].parameters), outcome)
                       << std::flush;
    }
  }
  if (winner == candidates.size()) {
    fail("none of the {} candidates works on {}; the last gave: {}", candidates.size(),
         device.name(), outcome);
  }
  cache.store(key, fmt::format("{} {}", winner, fastest));
  return {candidates[winner].parameters, *candidates[winner].program, fastest};
}

}  // namespace anymetal::tile
