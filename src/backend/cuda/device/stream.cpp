#include "backend/cuda/device/stream.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "backend/cuda/device/coherence.h"
#include "backend/cuda/device/driver.h"
#include "backend/cuda/device/exchange.h"
#include "backend/cuda/device/memory.h"
#include "backend/cuda/device/pins.h"
#include "backend/cuda/device/pipeline.h"
#include "support/fail.h"

namespace anymetal::backend::cuda {
namespace {

constexpr unsigned kOrderedWithDefaultStream = 0;
constexpr unsigned kIndependentStream = 1;
constexpr int kRelaxedCapture = 2;

// Waiting for the context while one of its streams is captured is an error that ends the capture.
std::shared_mutex capture_mutex;

Address address_of(const View& view) { return view.memory->address() + view.offset; }

// Puts commands on a stream. The context must be current.
class Encoder {
 public:
  explicit Encoder(unsigned flags) {
    const ContextScope scope;
    driver().create_stream(stream_.out(), flags);
  }

  StreamHandle stream() const { return stream_.get(); }

  void encode(std::span<const Command> commands) {
    follows_kernel_ = false;
    for (const Command& command : commands) {
      std::visit([this](const auto& one) { encode(one); }, command);
      if (!std::holds_alternative<Barrier>(command)) {
        follows_kernel_ = std::holds_alternative<Dispatch>(command);
      }
    }
  }

 private:
  void encode(const Dispatch& dispatch) {
    Grid grid = dispatch.grid;
    if (dispatch.indirect.memory != nullptr) {
      grid.threads = read_grid(dispatch.indirect, grid.threadgroup);
      if (grid.threads.x == 0 || grid.threads.y == 0 || grid.threads.z == 0) {
        return;
      }
    }
    const Pipeline& pipeline = pipeline_of(dispatch);
    pipeline.launch(stream(), grid, dispatch.arguments,
                    staging(pipeline.staging_length(dispatch.arguments)), follows_kernel_);
  }

  void encode(const Copy& copy) {
    driver().copy(address_of(copy.to), address_of(copy.from), copy.from.length, stream());
  }

  void encode(const Fill& fill) {
    driver().fill(address_of(fill.to), fill.value, fill.to.length, stream());
  }

  void encode(const Synchronize& synchronize) {
    const View& view = synchronize.view;
    if (!view.memory->is_across_bus()) {
      return;
    }
    const Address device = address_of(view);
    const Address host = reinterpret_cast<Address>(view.memory->contents()) + view.offset;
    if (view.memory->contents() != nullptr && host != device) {
      driver().copy(synchronize.to_host ? host : device, synchronize.to_host ? device : host,
                    view.length, stream());
    }
  }

  // A stream runs its commands in order.
  void encode(const Barrier& /*barrier*/) {}

  void encode(const GraphicsCommand& /*command*/) {}

  // CUDA has no launch whose size the device decides, so this waits for the commands so far.
  Size read_grid(const View& counts, const Size& threadgroup) const {
    LaunchHeader::Axes count{};
    driver().copy(reinterpret_cast<Address>(count.data()), address_of(counts), sizeof count,
                  stream());
    driver().wait_for_stream(stream());
    const Size threads{count[0] * threadgroup.x, count[1] * threadgroup.y,
                       count[2] * threadgroup.z};
    constexpr std::uint64_t kMost = std::numeric_limits<std::uint32_t>::max();
    if (std::max({threads.x, threads.y, threads.z}) > kMost) {
      fail<LimitError>(
          "an indirect dispatch asks for {} x {} x {} threads; the limit is {} an axis", threads.x,
          threads.y, threads.z, kMost);
    }
    return threads;
  }

  // One block serves every dispatch, because each upload waits for the kernel before it.
  Address staging(std::size_t length) {
    if (length > staging_length_) {
      driver().wait_for_stream(stream());
      staging_ = allocate_on_device(std::bit_ceil(length));
      staging_length_ = std::bit_ceil(length);
    }
    return staging_ != nullptr ? staging_->address() : 0;
  }

  Owned<StreamHandle, &Driver::destroy_stream> stream_;
  std::unique_ptr<backend::Memory> staging_;
  std::size_t staging_length_ = 0;
  bool follows_kernel_ = false;
};

// The events around a submission.
struct Stopwatch {
  Owned<EventHandle, &Driver::destroy_event> start;
  Owned<EventHandle, &Driver::destroy_event> stop;
};

class StopwatchPool {
 public:
  std::unique_ptr<Stopwatch> take() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      std::unique_ptr<Stopwatch> watch = std::move(idle_.back());
      idle_.pop_back();
      return watch;
    }
    auto watch = std::make_unique<Stopwatch>();
    driver().create_event(watch->start.out(), 0);
    driver().create_event(watch->stop.out(), 0);
    return watch;
  }

  void give_back(std::unique_ptr<Stopwatch> watch) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(watch));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stopwatch>> idle_;
};

class Work final : public backend::Work {
 public:
  Work(std::shared_ptr<StopwatchPool> pool, std::unique_ptr<Stopwatch> watch)
      : pool_(std::move(pool)), watch_(std::move(watch)) {}

  ~Work() override { pool_->give_back(std::move(watch_)); }

  Outcome wait() override {
    const Driver& api = driver();
    const ContextScope scope;
    if (const Result result = api.wait_for_event.attempt(watch_->stop.get()); result != kSuccess) {
      return {.findings = {finding_for(result, "cuEventSynchronize")}};
    }
    float milliseconds = 0;
    api.milliseconds_between.attempt(&milliseconds, watch_->start.get(), watch_->stop.get());
    return {.seconds = milliseconds / 1000.0};
  }

 private:
  std::shared_ptr<StopwatchPool> pool_;
  std::unique_ptr<Stopwatch> watch_;
};

struct Graph final : backend::Graph {
  Owned<ExecutableHandle, &Driver::destroy_executable> executable;
  std::span<const Command> commands;
};

class Stream final : public backend::Stream {
 public:
  std::unique_ptr<backend::Work> submit(std::span<const Command> commands,
                                        const std::atomic<bool>& /*cancelled*/) override {
    return involve_loans(commands) ? submit_with_loans(commands)
                                   : timed(commands, [&] { encoder_.encode(commands); });
  }

  std::unique_ptr<backend::Work> replay(const backend::Graph& graph) override {
    const auto& recorded = static_cast<const Graph&>(graph);
    if (involve_loans(recorded.commands)) {
      return submit_with_loans(recorded.commands);
    }
    return timed(recorded.commands,
                 [&] { driver().launch_graph(recorded.executable.get(), encoder_.stream()); });
  }

 private:
  std::unique_ptr<backend::Work> submit_with_loans(std::span<const Command> commands) {
    return timed(commands, [&] {
      encode_with_loans(commands, encoder_.stream(),
                        [this](std::span<const Command> some) { encoder_.encode(some); });
    });
  }

  std::unique_ptr<backend::Work> timed(std::span<const Command> commands, const auto& start_work) {
    const Driver& api = driver();
    const ContextScope scope;
    const std::shared_lock pins = keep_pins();
    std::unique_ptr<Stopwatch> watch = pool_->take();
    try {
      api.record_event(watch->start.get(), encoder_.stream());
      Coherence coherence(commands, encoder_.stream());
      try {
        start_work();
      } catch (const Error&) {
        coherence.finish(false);
        throw;
      }
      coherence.finish(true);
      api.record_event(watch->stop.get(), encoder_.stream());
    } catch (const Error&) {
      // The caller is about to release what the commands so far refer to.
      api.wait_for_stream.attempt(encoder_.stream());
      throw;
    }
    return std::make_unique<Work>(pool_, std::move(watch));
  }

  Encoder encoder_{kOrderedWithDefaultStream};
  std::shared_ptr<StopwatchPool> pool_ = std::make_shared<StopwatchPool>();
};

bool needs_host(const Command& command) {
  const auto* dispatch = std::get_if<Dispatch>(&command);
  return dispatch != nullptr && (dispatch->indirect.memory != nullptr ||
                                 pipeline_of(*dispatch).staging_length(dispatch->arguments) > 0);
}

}  // namespace

std::unique_ptr<backend::Stream> make_stream() { return std::make_unique<Stream>(); }

void wait_for_all_streams() {
  const ContextScope scope;
  const std::shared_lock lock(capture_mutex);
  driver().wait_for_context();
}

std::unique_ptr<backend::Graph> record(std::span<const Command> commands) {
  if (std::ranges::any_of(commands, needs_host)) {
    return nullptr;
  }
  const Driver& api = driver();
  const ContextScope scope;
  Encoder encoder(kIndependentStream);
  Owned<GraphHandle, &Driver::destroy_graph> captured;
  const std::scoped_lock lock(capture_mutex);
  api.begin_capture(encoder.stream(), kRelaxedCapture);
  try {
    encoder.encode(commands);
  } catch (const Error&) {
    api.end_capture.attempt(encoder.stream(), captured.out());
    throw;
  }
  api.end_capture(encoder.stream(), captured.out());
  auto graph = std::make_unique<Graph>();
  graph->commands = commands;
  api.instantiate(graph->executable.out(), captured.get(), 0);
  return graph;
}

}  // namespace anymetal::backend::cuda
